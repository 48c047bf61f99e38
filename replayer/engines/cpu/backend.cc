#include "replayer/engines/cpu/backend.h"

#include <cstdio>

#include "format/model/names.h"
#include "replayer/engines/cpu/cpu_engine.h"

namespace rewarp {
namespace {

// The text comes from a trace, so only its line ends and tabs may steer the terminal.
void printFromKernel(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    std::fputs((printable(text.substr(0, end)) + std::string(text.substr(end, 1))).c_str(), stderr);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const TraceReader& trace, std::uint64_t residentBlocks) : plain_(trace), residentBlocks_(residentBlocks) {
    if (!plain_.refusal().empty()) throw Error(Status::CannotRun, plain_.refusal());
  }

  // Saved decisions count instructions, so those that only rules and observers need are decoded apart.
  std::unique_ptr<Engine> makeEngine(const RunContext& context) override {
    const TraceReader& trace = context.program.trace();
    const PtxCode& code = context.decoding == Decoding::Plain
                              ? plain_
                              : watched_.try_emplace(context.decoding, trace, context.decoding).first->second;
    if (!code.refusal().empty()) throw Error(Status::CannotRun, code.refusal());
    cpu::Device::Options options{Owned<schema::Device>(recordedDevice(trace)), residentBlocks_, false, nullptr};
    options.traced = context.traced;
    if (!context.quiet) options.print = printFromKernel;
    return std::make_unique<CpuEngine>(context, code, std::move(options));
  }

  std::optional<Simulator> simulatorOf(Engine& engine) const override {
    auto& own = static_cast<CpuEngine&>(engine);
    return Simulator{&own.device(), &own.code()};
  }

  std::optional<VertexId> firstInexact(const Program& program, const Run& run) override {
    return recordingEngineOf(program.trace()) == EngineKind::Cpu ? std::nullopt : plain_.firstInexact(program, run);
  }

 private:
  PtxCode plain_;
  std::map<Decoding, PtxCode> watched_;
  std::uint64_t residentBlocks_;
};

}  // namespace

std::unique_ptr<Backend> cpuBackend(const TraceReader& trace, std::uint64_t residentBlocks) {
  return std::make_unique<CpuBackend>(trace, residentBlocks);
}

}  // namespace rewarp
