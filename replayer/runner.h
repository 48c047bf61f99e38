// Walks a program's graph, one piece of work at a time, in the order that a scheduler picks.
#pragma once

#include <functional>

#include "replayer/engine.h"
#include "replayer/schedule/scheduler.h"

namespace rewarp {

// Each wait also grows with the work's recorded duration.
struct Patience {
  Duration beforeOverlap = std::chrono::milliseconds(250);
  Duration beforeHang = std::chrono::seconds(10);
};

struct Run {
  enum class End : std::uint8_t { Finished, Fault, Hang };

  End end = End::Finished;
  std::string fault;
  std::vector<VertexId> unfinished;             // what ran at the fault or hang
  std::map<VertexId, cpu::ThreadSite> threads;  // of those, where the engine can tell
  std::vector<VertexId> order;                  // the choices, by step
  std::vector<Decision> decisions;
};

// `onProgress` is told the current operation at each step, and often during waits.
Run runProgram(const Program& program, Engine& engine, Scheduler& scheduler, const Patience& patience = {},
               const std::function<void(OpId)>& onProgress = {});

// Throws Status::BadFile unless the program allows every decision. Runs nothing.
void requireLegal(const Program& program, const std::vector<Decision>& decisions);

}  // namespace rewarp
