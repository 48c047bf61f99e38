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
  struct Wait {
    VertexId vertex = 0;
    std::optional<std::uint64_t> rounds;  // or until it ends
  };
  struct Plan {
    bool leaveRunning = false;
    std::optional<std::uint64_t> threadSeed;
    // After the step. Nothing leaves it to the runner, which overlaps work only if it does not end alone.
    std::optional<std::vector<Wait>> waits;
  };

  virtual ~Scheduler() = default;
  // `runnable` is never empty. Steps count from 1.
  virtual VertexId pick(std::uint64_t /*step*/, const Runnable& runnable) { return runnable.begin()->vertex; }
  // How to run what was picked. `others` could have run instead.
  virtual Plan plan(std::uint64_t /*step*/, VertexId /*picked*/, const Runnable& /*others*/) { return {}; }
};

using MakeScheduler = std::function<std::unique_ptr<Scheduler>()>;

inline std::unique_ptr<Scheduler> recordedOrder() { return std::make_unique<Scheduler>(); }

// For an exact engine, `inKernels` also shuffles their threads and lets them overlap.
std::unique_ptr<Scheduler> seededScheduler(const Program& program, std::uint64_t seed, bool inKernels = false);

// Throws Status::BadFile, now or when it gets there, for a decision that the program does not allow.
std::unique_ptr<Scheduler> scriptedScheduler(const Program& program, const std::vector<Decision>& decisions);

}  // namespace rewarp
