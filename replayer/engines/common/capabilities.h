// What each engine can do. Code asks this table, and names an engine only where the user picks one or a backend is
// made.
#pragma once

#include <optional>
#include <string_view>

#include "format/container/trace_reader.h"

namespace rewarp {

enum class EngineKind : std::uint8_t {
  Gpu,
  Cpu,
  Footprints,  // nothing runs: the trace's saved footprints stand in for what a GPU would show
  HandOver,    // a GPU runs the trace, and the CPU engine the launches that the schedule hands over
};

struct Capabilities {
  const char* name = "";   // in traces, schedules and reports
  const char* title = "";  // in sentences

  // It computes outputs, so a run can show a symptom.
  bool runsKernels = false;
  // The same schedule gives the same run. Otherwise the threads of a kernel are ordered by timing.
  bool isRepeatable = false;
  // It can shuffle a kernel's threads, and hold them at any instruction. Otherwise it can at best delay them.
  bool schedulesThreads = false;
  // It can stop at any instruction, and show a thread's registers: see `Backend::simulatorOf`.
  bool stepsThreads = false;
  // It finds races between the threads of one launch.
  bool seesThreadRaces = false;
  // It knows who makes each access, whether that is volatile, and which bytes are the device's heap.
  bool seesEveryAccess = false;
  // Exact footprints are slow, so it rounds them outwards unless it is told otherwise.
  bool roundsFootprints = false;
  // It can watch or delay a kernel, and locate a hang or fault in one, only through patches.
  bool needsPatches = false;
  // It finds a hang by waiting for a timeout, so each run that hangs is slow.
  bool waitsOutHangs = false;
  // The process can make more runs after a hang or a fault.
  bool survivesFailures = false;
  // All its state is in the process, so a fork is a checkpoint.
  bool canFork = false;
  // Only some launches count, and their outputs are the bytes that they write: see `Outcome::handOvers`.
  bool comparesInPlace = false;
  // A worker takes a GPU. Otherwise it takes a core.
  bool usesGpu = false;
};

const Capabilities& capabilitiesOf(EngineKind engine);

// Of the two that a user, a trace or a schedule can name.
std::optional<EngineKind> engineNamed(std::string_view name);
// What ran the program when it was recorded.
EngineKind recordingEngineOf(const TraceReader& trace);

}  // namespace rewarp
