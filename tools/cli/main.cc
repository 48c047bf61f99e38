#include <cstdio>
#include <exception>

#include "format/base/error.h"
#include "replayer/debug/replay_server.h"
#include "replayer/job/rank_protocol.h"
#include "replayer/job/rank_worker.h"
#include "replayer/run/worker_pool.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace {

// Memory may also run out where nothing can catch that: in a thread, or in JSON's destructor, which allocates.
void endCleanlyWithoutMemory(rewarp::Status wanted) {
  static const rewarp::Status status = wanted;
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const auto error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      std::fputs("rewarp: out of memory\n", stderr);
      std::_Exit(static_cast<int>(status));
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace

int main(int count, char** words) {
  using namespace rewarp;
  const bool records = count > 1 && std::string_view(words[1]) == recordVerb().name;
  endCleanlyWithoutMemory(records ? Status::RecorderFailed : Status::CannotRun);
  try {
    if (count == 2 && std::string_view(words[1]) == kPoolWorkerArgument) serveRuns();
    if (count == 2 && std::string_view(words[1]) == kRankWorkerArgument) serveRank();
    if (count == 2 && std::string_view(words[1]) == debug::kReplayServerArgument) debug::serveDebugger();
    Verb* verb = parseCommandLine(
        count, words,
        {recordVerb(), replayVerb(), fuzzVerb(), checkVerb(), diffVerb(), debugVerb(), dapVerb(), infoVerb(),
         dumpVerb(), doctorVerb(), recoverVerb(), trimVerb(), reportVerb(), baselineVerb(), exportVerb()});
    const int status = verb == nullptr ? 0 : verb->run(words);
    flushResults();
    return status;
  } catch (...) {
    const Error error = currentError();
    say(error.what());
    return static_cast<int>(error.status());
  }
}
