#include "replayer/engines/common/capabilities.h"

#include <array>

namespace rewarp {
namespace {

// By EngineKind.
constexpr std::array kCapabilities = {
    Capabilities{.name = "gpu",
                 .title = "the GPU",
                 .runsKernels = true,
                 .roundsFootprints = true,
                 .needsPatches = true,
                 .waitsOutHangs = true,
                 .usesGpu = true},
    Capabilities{.name = "cpu",
                 .title = "the CPU engine",
                 .runsKernels = true,
                 .isRepeatable = true,
                 .schedulesThreads = true,
                 .stepsThreads = true,
                 .seesThreadRaces = true,
                 .seesEveryAccess = true,
                 .survivesFailures = true,
                 .canFork = true},
    // Its schedules are meant for the GPU that took the footprints.
    Capabilities{.name = "gpu", .title = "saved footprints", .isRepeatable = true, .survivesFailures = true},
    // Its schedules have the CPU engine's rules, and run there too if all kernels have PTX.
    Capabilities{.name = "cpu",
                 .title = "the GPU and the CPU engine",
                 .runsKernels = true,
                 .isRepeatable = true,
                 .schedulesThreads = true,
                 .stepsThreads = true,
                 .seesThreadRaces = true,
                 .comparesInPlace = true,
                 .usesGpu = true},
};

}  // namespace

const Capabilities& capabilitiesOf(EngineKind engine) { return kCapabilities.at(static_cast<std::size_t>(engine)); }

std::optional<EngineKind> engineNamed(std::string_view name) {
  for (const EngineKind engine : {EngineKind::Gpu, EngineKind::Cpu}) {
    if (name == capabilitiesOf(engine).name) return engine;
  }
  return std::nullopt;
}

EngineKind recordingEngineOf(const TraceReader& trace) {
  return engineNamed(text(trace.header().getEngine())).value_or(EngineKind::Gpu);
}

}  // namespace rewarp
