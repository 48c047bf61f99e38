#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <set>

#include "recorder/supervisor/signal_witness.h"

namespace rewarp {

// From its making on, the supervisor's signals wait in a descriptor. They are blocked, not handled or ignored, so the
// program inherits their actions untouched. That also turns SIGXFSZ and SIGPIPE into errors of the write.
class BlockedSignals {
 public:
  BlockedSignals();

  int descriptor() const { return descriptor_.get(); }
  std::optional<signalfd_siginfo> take() const;
  // In the program's process, before it starts.
  void restore() const;
  // Lets the signal take its default effect on the supervisor.
  static void suffer(int signal);

 private:
  sigset_t mask_{};
  sighandler_t onChild_;
  Descriptor descriptor_;
};

// The program that `record` runs. It gets each signal once, as if the supervisor did not stand in between. The
// processes that it leaves behind become the supervisor's children, so that they can be waited for and looked at.
class Child {
 public:
  // Throws std::system_error if it cannot be run.
  Child(const std::vector<std::string>& command, const BlockedSignals& signals, bool yieldsPipes);

  pid_t pid() const { return pid_; }
  // Whether a signal to the supervisor was meant for the program, and has not reached it.
  bool isUnawareOf(const signalfd_siginfo& signal);
  void send(const signalfd_siginfo& signal) const;
  // Collects all children that have ended. Gives the program's status, once.
  std::optional<int> reap();
  bool hasOrphans() const;
  // The whole process group got SIGINT. A shell then goes on unless its child has died of that.
  bool wasInterrupted() const { return wasInterrupted_; }

 private:
  std::set<pid_t> inherited_;  // children from before an exec, which are none of the job's
  pid_t pid_;
  SignalWitness witness_;
  bool wasInterrupted_ = false;
  bool stopsWithProgram_ = false;
};

}  // namespace rewarp
