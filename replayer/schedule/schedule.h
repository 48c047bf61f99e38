// A saved order of one trace's work. docs/replay.md describes the file.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "replayer/schedule/rule.h"

namespace rewarp {

constexpr std::uint32_t kScheduleVersion = 4;
// From this version on a schedule may have rules and analyses, and a stream-ordered free waits for older work.
constexpr std::uint32_t kRuleVersion = 3;
// From this one on, rules may time a launch's memory, and fences between proxies count as instructions.
constexpr std::uint32_t kProxyVersion = 4;
// From this one on it may hand launches over.
constexpr std::uint32_t kHandOverVersion = 4;
constexpr std::uint64_t kMaxScheduleBytes = 256 * kMiB;

// One departure from running the recorded order, one piece of work at a time.
struct Decision {
  enum class Action : std::uint8_t {
    Run,      // this step runs the work, though other work came first in the recording
    Overlap,  // the work of this step is left running
    Join,     // after this step, wait for work that was left running
    // These two are for the CPU engine.
    Shuffle,  // the threads of this launch run in the order that the seed in `value` draws
    Advance,  // after this step, all that runs gets `value` rounds, or until this work ends
  };

  std::uint64_t step = 0;  // counts from 1
  Action action{};
  OpId operation = 0;
  std::int32_t node = kNoNode;
  std::uint64_t value = 0;

  bool operator==(const Decision&) const = default;
};

// What a replay looks for, besides outputs that differ.
enum class Analysis : std::uint8_t {
  Operations,  // races between them
  Kernels,     // races inside them
  Status,      // the recorded program failed
  Timeout,     // or did not end in time
  Atomics,     // outputs that only follow the order of integer atomics
  Undefined,   // uses that PTX leaves undefined; this and the next need Kernels
  Volatile,    // volatile data races as if it were plain
  // The checks of values; see replayer/values/check.h.
  Uninitialised,
  Bounds,
  Lifetime,
  Nan,
};

constexpr bool checksValues(Analysis analysis) { return analysis >= Analysis::Uninitialised; }
// As schedules and `--checks` spell it.
std::string_view nameOf(Analysis analysis);

// A launch that the CPU engine runs, while a GPU runs the rest of the trace.
struct HandOver {
  WorkKey launch;
  std::vector<std::uint64_t> blocks{};  // if there are any, only these run, each with its cluster
  std::uint64_t rounds = 0;             // if not 0, it is given up after so many

  bool operator==(const HandOver&) const = default;
};

struct Schedule {
  std::string traceId;
  std::string engine;
  std::vector<Decision> decisions;
  std::uint64_t residentBlocks = 0;  // 0 follows the recorded GPU
  std::uint32_t version = kScheduleVersion;
  std::vector<Rule> rules{};
  std::set<Analysis> analyses{};
  std::vector<HandOver> handOvers{};
  std::string finding{};  // where the order may show several: the `hashOfKey` of the one that it was saved for
};

// Of a `Finding::key`.
std::string hashOfKey(const std::string& key);

inline Schedule scheduleOf(std::vector<Rule> rules) { return {{}, {}, {}, 0, kScheduleVersion, std::move(rules)}; }

// Throws Status::BadFile, naming the fault, for anything but a schedule.
Schedule readSchedule(const std::string& path);
Schedule parseSchedule(ByteView text, const std::string& name);
std::string formatSchedule(const Schedule& schedule);

}  // namespace rewarp
