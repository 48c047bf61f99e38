#pragma once

#include <string>
#include <vector>

#include "format/base/file.h"

namespace rewarp {

// Tells whether a signal was sent to the supervisor alone, which must then pass it on.
//
// One that went to the whole process group, or to every process of a batch job, has reached the program already.
// Nothing in the signal says so. The witness is a process beside the supervisor that blocks all signals, and is asked
// whether it got the same. Its name has the program's command and not ours, so that `pkill` picks it when it picks the
// program.
class SignalWitness {
 public:
  // All signals must be blocked.
  explicit SignalWitness(const std::vector<std::string>& command);
  SignalWitness(const SignalWitness&) = delete;
  ~SignalWitness();

  pid_t pid() const { return pid_; }
  // It waits a moment for the signal, and then forgets it.
  bool alsoGot(int signal, pid_t sender);

 private:
  Descriptor socket_;
  pid_t pid_ = 0;
  int questions_ = 0;
};

}  // namespace rewarp
