// What a run is asked to do with the launches that its schedule hands to the CPU engine, and what became of them.
#pragma once

#include <array>

#include "replayer/core/program.h"
#include "replayer/run/control.h"

namespace rewarp {

enum class HandOverUse : std::uint8_t {
  None,
  // What the launch writes goes back to the GPU, in place of its run there.
  Effect,
  // It is only watched, and compared with its control. The GPU then runs it too, and the run ends behind the last.
  Trial,
};

struct HandOverResult {
  WorkKey launch;
  std::array<std::uint32_t, 3> grid{};  // in blocks, whatever the call counted
  std::array<std::uint32_t, 3> cluster{};
  std::uint64_t blocksRun = 0;  // or that would have, had it gone on; 0 if it did not start
  std::uint64_t rounds = 0;
  Duration took{};
  std::string shortfall{};   // why it did not get to its end, or empty. What was seen until then holds
  std::uint64_t hash = 0;    // of the memory that it used, as it left it
  ControlResult compared{};  // with the default order, if rules steered it and both got to their end
};

}  // namespace rewarp
