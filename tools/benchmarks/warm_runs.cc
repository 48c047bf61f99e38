// usage: warm_runs TRACE. For each line of input it prints the seconds of one run on GPU 0: for `plain` a replay, for
// `races` a replay that takes each launch's footprint and the search for races among those, and for `check` all that
// `rewarp check` does once the code is loaded and patched.
#include <iostream>

#include "replayer/core/worker.h"
#include "replayer/fuzz/campaign.h"

namespace rewarp {
namespace {

// Even the first run keeps the patches of the check before.
class PatchedRuns final : public RunExecutor {
 public:
  explicit PatchedRuns(RunExecutor& executor) : executor_(executor) {}

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override {
    std::vector<RunRequest> patched = requests;
    for (RunRequest& request : patched) request.watch.all.keepsPatches = true;
    return executor_.runAll(patched);
  }

 private:
  RunExecutor& executor_;
};

void checkOnce(const Program& program, RunExecutor& session, const ReplayOptions& options) {
  PatchedRuns runs(session);
  const Suppressions none;
  Campaign campaign(program, runs, options, optionsOfCheck(defaultChecks()), none);
  campaign.run();
  if (!campaign.report().findings.empty()) fail(Status::Finding, "the check has a finding");
}

void serveLines(const char* path) {
  const TraceReader trace(path);
  const Program program(trace);
  const ReplayOptions options{.patches = true, .timeouts = {}};
  ReplaySession session(program, options, [](OpId) {});
  Judge judge(program, session, options);
  Baseline baseline(program, judge, options, {.checks = {}});
  for (std::string line; std::getline(std::cin, line);) {
    const auto began = std::chrono::steady_clock::now();
    if (line == "races") {
      baseline.watch({{}}, {});
      baseline.operationRaces({});
    }
    if (line == "check") checkOnce(program, session, options);
    if (line == "plain" && session.run({}).hasSymptom()) fail(Status::Finding, "the replay differs from the recording");
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() << '\n' << std::flush;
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
