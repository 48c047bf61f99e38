#pragma once

#include <nlohmann/json_fwd.hpp>

#include "format/model/footprint.h"
#include "replayer/core/memory_timing.h"
#include "replayer/schedule/thread_scheduler.h"

namespace rewarp {

// A demand on the order that, unlike a decision, names no step. So rules can be written by hand and dropped one by one.
struct Rule {
  enum class Kind : std::uint8_t {
    Before,      // `work` runs before `other`
    HoldStream,  // the stream in `value` runs only when nothing else can
    CallBefore,  // these two say the same of the host's calls and threads
    HoldThread,
    Hold,        // some threads of the launch `work`
    Shuffle,     // its threads by the seed in `value`, on the CPU engine
    Delay,       // the same on a GPU, at `sites`
    StartEarly,  // at the trigger of the launch before it
    Overlap,     // with the next step
    Late,        // its copies and products land late, on the CPU engine; see MemoryTiming for the seed in `value`
    Stale,       // its loads get older values, likewise
  };

  Kind kind{};
  WorkKey work{};
  WorkKey other{};
  std::uint64_t value = 0;
  ThreadHold hold{};
  std::optional<Level> level{};
  std::uint64_t sites = UINT64_MAX;  // see probe::Probe
  Agent only{};                      // whose work is late; Thread stands for all

  bool movesCalls() const { return kind == Kind::CallBefore || kind == Kind::HoldThread; }
  bool timesMemory() const { return kind == Kind::Late || kind == Kind::Stale; }
  bool movesKernelThreads() const {
    return kind == Kind::Hold || kind == Kind::Shuffle || kind == Kind::Delay || timesMemory();
  }
  // On a GPU, whether such a rule has its effect is a matter of chance.
  bool dependsOnTiming() const { return movesKernelThreads() || kind == Kind::StartEarly; }
  bool operator==(const Rule&) const = default;
};

// Throws InvalidSchedule.
Rule decodeRule(const nlohmann::json& json, std::string_view engine);
std::string formatRule(const Rule& rule);

}  // namespace rewarp
