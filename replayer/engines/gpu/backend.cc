#include "replayer/engines/gpu/backend.h"

#include "replayer/engines/common/ptx_code.h"
#include "replayer/engines/gpu/gpu_engine.h"

namespace rewarp {
namespace {

class GpuBackend final : public Backend {
 public:
  GpuBackend(const Program& program, int device, bool patches)
      : program_(program),
        sanitizer_(patches ? std::make_unique<Sanitizer>() : nullptr),
        gpu_(program, device),
        cache_(gpu_, program) {
    if (patches) probes_ = std::make_unique<ProbePool>(gpu_, *sanitizer_);
  }

  std::string description() const override {
    return fmt::format("GPU {} ({})", gpu_.device(), text(gpu_.description().getName()));
  }

  std::unique_ptr<Engine> makeEngine(const RunContext& context) override {
    return std::make_unique<GpuEngine>(gpu_, cache_, context, probes_.get());
  }

  void retire(Engine& engine, bool whole) override {
    usable_ = whole;
    if (whole) static_cast<GpuEngine&>(engine).releaseAll();
  }

  bool isUsable() const override { return usable_; }

  void releaseMemory() override {
    if (usable_) GpuMemory(gpu_, cache_.memory, nullptr).releaseSpares({0, UINT64_MAX});
  }

  std::optional<CardRoom> room() const override { return CardRoom{gpu_.needs().deviceBytes, gpu_.freeBytes()}; }

  std::optional<VertexId> firstInexact(const Program& program, const Run& run) override {
    if (recordingEngineOf(program.trace()) == EngineKind::Gpu) return std::nullopt;
    if (!ptx_) ptx_.emplace(program.trace());
    return ptx_->firstInexact(program, run);
  }

  std::vector<std::string> notes(bool outputsDiffer) const override {
    if (!outputsDiffer) return {};
    const auto recordedOn = recordedDevice(program_.trace());
    if (!recordedOn.hasName() || recordedOn.getName() == gpu_.description().getName()) return {};
    return {fmt::format("the trace was recorded on another kind of GPU ({}), which may round otherwise",
                        text(recordedOn.getName()))};
  }

 private:
  const Program& program_;
  std::unique_ptr<Sanitizer> sanitizer_;  // it must be there before CUDA starts
  GpuDevice gpu_;
  GpuCache cache_;
  std::unique_ptr<ProbePool> probes_;
  std::optional<PtxCode> ptx_;
  bool usable_ = true;
};

}  // namespace

std::unique_ptr<Backend> gpuBackend(const Program& program, int device, bool patches) {
  return std::make_unique<GpuBackend>(program, device, patches);
}

}  // namespace rewarp
