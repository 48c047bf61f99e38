#pragma once

#include "replayer/analysis/report.h"
#include "replayer/engines/common/backend.h"
#include "replayer/run/hand_over.h"
#include "replayer/run/inspection.h"
#include "replayer/schedule/run_observer.h"

namespace rewarp {

class HandOverCode;
class Peers;

// One run to make. The order is that of the seed if there is one, else the schedule's.
struct RunRequest {
  Schedule schedule;
  WatchList watch{};
  std::optional<std::uint64_t> seed{};
  bool quiet = true;
  std::optional<WorkKey> stopsBefore{};
  std::vector<Control> controls{};  // if there are any, the run ends behind the last
  std::set<OpId> drifting{};        // see `Outputs`
  HandOverUse handOverUse{};        // on a GPU, which then watches nothing
  Duration longestTrial{};          // of one launch, in real time; 0 for no limit
  std::vector<Inspection> inspections{};

  bool isRecordedOrder() const { return schedule.rules.empty() && schedule.decisions.empty() && !seed; }
};

// Why rewarp could not make a run. A hang or fault of the program is no error, but a finding.
struct RunError {
  Status status{};
  std::string message;
};

// What one run showed.
struct Outcome {
  Report report;
  std::vector<WorkSpan> spans;  // of what began, by rising key
  Observations seen;
  Footprints footprints{};
  std::optional<RunError> error{};
  std::vector<UnequalOutput> unequal{};
  std::vector<ControlResult> controls{};
  std::vector<HandOverResult> handOvers{};  // of trials
  std::vector<InspectionResult> inspected{};

  // A symptom is what the program's user would notice: a wrong output, a hang or a fault.
  bool hasSymptom() const { return !report.findings.empty(); }
  bool hungOrFaulted() const { return hasSymptom() && report.findings.back().isHangOrFault(); }
  // The first was over before the second began, or the run never got to the second.
  bool ranBefore(WorkKey first, WorkKey second) const;
};

// Whatever makes runs: a session in this process, or a pool of workers. Outcomes come in the order of the requests.
class RunExecutor {
 public:
  virtual ~RunExecutor() = default;
  virtual std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) = 0;
  // One run. An error is left in the outcome.
  Outcome tryRun(const RunRequest& request) { return std::move(runAll({request}).front()); }
  // The same, but it throws the error.
  Outcome run(const RunRequest& request);
};

struct ReplayOptions {
  EngineKind engine{};
  int device = 0;
  bool patches = false;  // a GPU will be asked to watch or delay kernels
  std::uint64_t residentBlocks = 0;
  Timeouts timeouts;
  bool patchesOnDemand = false;             // a pool may start a worker with patches for a run that needs them
  std::vector<std::string> replacements{};  // for a worker to apply to the trace; see `replaceKernels`
  TraceStart start = TraceStart::First;     // for a worker to open the trace at

  const Capabilities& capabilities() const { return capabilitiesOf(engine); }
  // Whether kernels can be watched, and their threads held or delayed.
  bool seesInsideKernels() const { return patches || !capabilities().needsPatches; }
};

// Runs one trace on one engine, in this process, as often as asked. Each run starts from a fresh state, and what is
// slow to set up, such as loaded modules and mapped memory, is kept in the backend between runs.
//
// One request may take several runs, of which only the first is reported. A run starts over when `HostSignals` learns
// that a host write must come sooner. After a proven hang it is run again, to trace who last wrote each polled word.
// And if outputs differ from those of another engine, the recorded order is run to tell rounding from divergence.
//
// A hang or fault leaves a GPU unusable for the rest of the process. Whoever needs runs after one uses a `WorkerPool`,
// whose workers each hold a session.
class ReplaySession final : public RunExecutor {
 public:
  // Throws Status::CannotRun, with the reason, if the engine cannot run the program; AddressClash if this process
  // cannot.
  ReplaySession(const Program& program, const ReplayOptions& options, std::function<void(OpId)> onProgress);

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;
  // Runs the recorded order, and shows the memory that it leaves. Throws Status::CannotRun unless it gets to its end.
  void inspect(const std::function<void(MemoryView&)>& visit);
  const Backend& backend() const { return *backend_; }
  void releaseMemory() { backend_->releaseMemory(); }
  // The observer follows every run from now on.
  void setObserver(RunObserver& observer) { observer_ = &observer; }
  // The next run meets the other ranks of its job there. They do not come twice, so it cannot be repeated.
  void setPeers(Peers& peers) { peers_ = &peers; }

 private:
  struct Extras {
    std::optional<WorkKey> stopsBefore{};
    std::span<const Control> controls{};
    std::vector<ControlResult>* results = nullptr;
    std::function<void(MemoryView&)> visit{};  // at the end of a run that finishes
    const RunRequest* handsOver = nullptr;
    std::vector<HandOverResult>* trials = nullptr;
    RunObserver* inspector = nullptr;
  };

  Outcome execute(const RunRequest& request);
  Run runOnce(const RunContext& context, const MakeScheduler& makeScheduler, const Extras& extras);
  // Repeats a run whose hang was proven, this time tracing the writes to the words that its threads poll.
  void findLastWriters(Run& run, RunContext context, const MakeScheduler& makeScheduler);

  const Program& program_;
  ReplayOptions options_;
  std::function<void(OpId)> onProgress_;
  std::unique_ptr<Backend> backend_;
  HostSignals signals_;
  std::shared_ptr<HandOverCode> handOverCode_;  // once a run has needed it
  RunObserver* observer_ = nullptr;
  Peers* peers_ = nullptr;
};

}  // namespace rewarp
