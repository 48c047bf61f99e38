// What a process tidies when SIGINT, SIGTERM or SIGHUP ends it.
//
// No destructor runs then, and the process may be deep in the driver or in a long loop. So a handler does the work: it
// ends the workers, which might still be writing, removes the temporary paths, and dies of the signal, as the shell
// expects. It is set only for a signal that would have ended the process. One that is ignored, as under nohup, stays
// so, and a verb with a handler of its own tidies by returning.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace rewarp {

// A file, or a folder with all that it holds, which is removed with this object or by a stop. It need not exist yet.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath&) = delete;
  ~TemporaryPath();

  // A new one in $TMPDIR. Throws std::system_error.
  static std::string makeFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

enum class WorkerStop : std::uint8_t {
  Kill,
  Signal,  // it has paths or workers of its own, so it gets the signal, and is killed only if it does not end
};

// A second call for a worker replaces the first.
void stopWithThisProcess(pid_t worker, WorkerStop how);
// Once it has been reaped.
void forgetWorker(pid_t worker);

// The handler. It may be called from another.
[[noreturn]] void tidyAndDieOf(int signal);

}  // namespace rewarp
