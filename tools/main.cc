#include <kj/exception.h>

#include <cstring>

#include "format/error.h"
#include "tools/console.h"
#include "tools/verb.h"

namespace rewarp {
namespace {

int refuse(Status status, const std::string& message) {
  say(message);
  return static_cast<int>(status);
}

int run(int count, char** words) {
  try {
    Verb* verb = parseCommandLine(count, words,
                                  {recordVerb(), replayVerb(), infoVerb(), dumpVerb(), doctorVerb(), recoverVerb()});
    const int status = verb == nullptr ? 0 : verb->run(words);
    flushResults();
    return status;
  } catch (const Error& error) {
    return refuse(error.status(), error.what());
  } catch (const kj::Exception& error) {
    return refuse(Status::BadFile, fmt::format("the trace has a malformed message: {}", error.getDescription().cStr()));
  } catch (const std::bad_alloc&) {
    return refuse(Status::CannotRun, "out of memory");
  } catch (const std::exception& error) {
    return refuse(Status::CannotRun, error.what());
  }
}

}  // namespace
}  // namespace rewarp

int main(int count, char** words) { return rewarp::run(count, words); }
