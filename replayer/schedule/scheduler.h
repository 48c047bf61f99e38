#pragma once

#include <memory>
#include <set>

#include "replayer/program.h"
#include "replayer/schedule/schedule.h"

namespace rewarp {

struct Choice {
  std::uint64_t recordedTime = 0;
  VertexId vertex = 0;
  auto operator<=>(const Choice&) const = default;
};

// In recorded order.
using Runnable = std::set<Choice>;

// Answers one question: which runnable thing goes next. This one keeps the recorded order.
class Scheduler {
 public:
  struct Overlaps {
    bool leaveRunning = false;
    std::vector<VertexId> joins;
  };

  virtual ~Scheduler() = default;
  // `runnable` is never empty. Steps count from 1.
  virtual VertexId pick(std::uint64_t /*step*/, const Runnable& runnable) { return runnable.begin()->vertex; }
  // Nothing leaves it to the runner, which overlaps work only if it does not end alone.
  virtual std::optional<Overlaps> overlaps(std::uint64_t /*step*/) { return std::nullopt; }
};

using MakeScheduler = std::function<std::unique_ptr<Scheduler>()>;

std::unique_ptr<Scheduler> seededScheduler(const Program& program, std::uint64_t seed);

// Throws Status::BadFile, now or when it gets there, for a decision that the program does not allow.
std::unique_ptr<Scheduler> scriptedScheduler(const Program& program, const std::vector<Decision>& decisions);

}  // namespace rewarp
