#include "format/error.h"
#include "replayer/fuzz/pool.h"
#include "tools/console.h"
#include "tools/debug/replica.h"
#include "tools/verb.h"

int main(int count, char** words) {
  using namespace rewarp;
  try {
    if (count == 2 && std::string_view(words[1]) == kPoolWorkerArgument) serveRuns();
    if (count == 2 && std::string_view(words[1]) == debug::kReplicaArgument) debug::serveDebugger();
    Verb* verb = parseCommandLine(count, words,
                                  {recordVerb(), replayVerb(), fuzzVerb(), debugVerb(), infoVerb(), dumpVerb(),
                                   doctorVerb(), recoverVerb(), trimVerb(), reportVerb(), exportVerb()});
    const int status = verb == nullptr ? 0 : verb->run(words);
    flushResults();
    return status;
  } catch (...) {
    const Error error = currentError();
    say(error.what());
    return static_cast<int>(error.status());
  }
}
