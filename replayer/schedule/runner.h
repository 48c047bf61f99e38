// Walks a program's graph, one piece of work at a time, in the order that a scheduler picks.
#pragma once

#include <functional>

#include "format/model/thresholds.h"
#include "replayer/core/engine.h"
#include "replayer/schedule/scheduler.h"

namespace rewarp {

class ObservationLog;
class RunObserver;

// Each wait also grows with the work's recorded duration.
struct Timeouts {
  Duration beforeOverlap = thresholds::kTimeBeforeOverlap;
  Duration beforeHang = thresholds::kTimeBeforeHang;
  bool followsRecording = false;  // a shorter timeout of its watchdog replaces `beforeHang`
  std::uint64_t steps = 0;        // an exact engine's instructions with nothing ending; 0 follows the recorded duration
};

// When work began and ended, on a count of such moments.
struct Span {
  std::uint64_t begin = 0;  // 0 if it never did
  std::uint64_t end = UINT64_MAX;
  bool waited = false;  // it did not end alone
};

struct WorkSpan {
  WorkKey work;
  Span span;
};

struct Run {
  enum class End : std::uint8_t { Finished, Fault, Hang };

  End end = End::Finished;
  std::string fault;
  std::uint64_t faultAddress = 0;
  Stall stall;
  std::string limit;                       // that ran out, where the hang is not proven
  std::vector<bool> finished;              // by vertex, at a hang
  std::vector<VertexId> unfinished;        // what ran at the fault or hang
  std::map<VertexId, ThreadSite> threads;  // of those, where the engine can tell
  std::vector<VertexId> order;             // the choices, by step
  std::vector<Decision> decisions;
  std::vector<Span> spans;  // by vertex, of what touches or frees memory
  bool steered = false;     // it left the recorded order of work or threads
  bool delayedFrees = false;
  std::uint64_t learntPointers = 0;
  std::optional<VertexId> unanswered;  // a collective at which it ended, and counts as finished
};

// Who follows a run.
struct RunObservers {
  std::function<void(OpId)> onProgress{};  // is told the current operation at each step, and often during waits
  RunObserver* observer = nullptr;
  ObservationLog* observations = nullptr;
  std::function<bool(VertexId)> stopsBefore{};  // a step, while nothing runs; the run then counts as finished
};

// Of what began, by rising key.
std::vector<WorkSpan> spansOf(const Program& program, const Run& run);
// Among those. Null for work that did not begin.
const Span* findSpan(std::span<const WorkSpan> spans, WorkKey work);

Run runProgram(const Program& program, Engine& engine, Scheduler& scheduler, const Timeouts& timeouts = {},
               const RunObservers& observers = {});

// The order that the scheduler gives if all work ends at once. Runs nothing.
Run dryRun(const Program& program, Scheduler& scheduler);

// Throws Status::BadFile unless the program allows every decision and rule.
void requireLegal(const Program& program, const Schedule& schedule);
// The same for a file, which must also be of that trace.
Schedule readLegalSchedule(const Program& program, const std::string& path);

}  // namespace rewarp
