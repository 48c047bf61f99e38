// usage: warm_runs TRACE. For each line of input it prints the seconds of one run on GPU 0: for `plain` a replay, and
// for `races` a replay that takes each launch's footprint, and the search for races among those.
#include <iostream>

#include "replayer/core/worker.h"
#include "replayer/fuzz/baseline.h"

namespace rewarp {
namespace {

void serveLines(const char* path) {
  const TraceReader trace(path);
  const Program program(trace);
  const ReplayOptions options{.patches = true, .timeouts = {}};
  ReplaySession session(program, options, [](OpId) {});
  Judge judge(program, session, options);
  Baseline baseline(program, judge, options, {});
  for (std::string line; std::getline(std::cin, line);) {
    const auto began = std::chrono::steady_clock::now();
    if (line == "races") {
      baseline.watch({{}}, {});
      baseline.operationRaces({});
    }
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
