// usage: warm_runs TRACE. For each line of input it prints the seconds of one run on GPU 0: for `plain` a replay, for
// `races` a replay that takes each launch's footprint and the search for races among those, and for `check` all that
// `rewarp check` does but load and patch the code.
#include <iostream>

#include "replayer/core/worker.h"
#include "replayer/fuzz/campaign.h"

namespace rewarp {
namespace {

using Clock = std::chrono::steady_clock;

// A check changes between patched and plain code. So each run is made twice, and the time of the first is left out.
class WarmedRuns final : public RunExecutor {
 public:
  explicit WarmedRuns(RunExecutor& executor) : executor_(executor) {}

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override {
    const auto began = Clock::now();
    executor_.runAll(requests);
    warming += Clock::now() - began;
    return executor_.runAll(requests);
  }

  Clock::duration warming{};

 private:
  RunExecutor& executor_;
};

// Returns the time to leave out.
Clock::duration checkOnce(const Program& program, RunExecutor& session, const ReplayOptions& options) {
  WarmedRuns runs(session);
  const Suppressions none;
  Campaign campaign(program, runs, options, optionsOfCheck(defaultChecks()), none);
  campaign.run();
  if (!campaign.report().findings.empty()) fail(Status::Finding, "the check has a finding");
  return runs.warming;
}

void serveLines(const char* path) {
  const TraceReader trace(path);
  const Program program(trace);
  const ReplayOptions options{.patches = true, .timeouts = {}};
  ReplaySession session(program, options, [](OpId) {});
  Judge judge(program, session, options);
  Baseline baseline(program, judge, options, {.checks = {}});
  for (std::string line; std::getline(std::cin, line);) {
    auto began = Clock::now();
    if (line == "races") {
      baseline.watch({{}}, {});
      baseline.operationRaces({});
    }
    if (line == "check") began += checkOnce(program, session, options);
    if (line == "plain" && session.run({}).hasSymptom()) fail(Status::Finding, "the replay differs from the recording");
    std::cout << std::chrono::duration<double>(Clock::now() - began).count() << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace rewarp

int main(int count, char** words) try {
  using namespace rewarp;
  if (count != 2) fail(Status::Usage, "usage: warm_runs TRACE");
  Heartbeat heartbeat;
  if (!heartbeat.inWorker()) return runWorker(words, {});
  try {
    serveLines(words[1]);
  } catch (const AddressClash& clash) {
    heartbeat.askForAnotherWorker(clash);
  }
} catch (...) {
  std::cerr << rewarp::currentError().what() << '\n';
  return 1;
}
