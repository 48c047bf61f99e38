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

  // Unpacking all code takes longer than a run, and the answer is the same for each whole one.
  RoundingCauses roundingCauses(const Program& program, const Run& run) override {
    const bool usual = &program == &program_ && run.end == Run::End::Finished;
    if (usual && causes_) return *causes_;
    RoundingCauses causes{findFirstAtomics(program, run, gpu_.architecture()), std::nullopt};
    if (recordingEngineOf(program.trace()) != EngineKind::Gpu)
      causes.inexact = PtxCode(program.trace()).roundingCauses(program, run).inexact;
    if (usual) causes_ = causes;
    return causes;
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
  std::optional<RoundingCauses> causes_;
  bool usable_ = true;
};

}  // namespace

std::unique_ptr<Backend> gpuBackend(const Program& program, int device, bool patches) {
  return std::make_unique<GpuBackend>(program, device, patches);
}

}  // namespace rewarp
