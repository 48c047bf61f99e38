#include "recorder/supervisor/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "recorder/supervisor/process_tree.h"

namespace rewarp {
namespace {

sigset_t setOf(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool hasAnyChild() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Or the other end would not learn that the program has closed one. Standard error must stay, for our own messages.
void letGoOfInheritedPipes() {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::error_code noProc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", noProc)) {
    const int descriptor = std::stoi(entry.path().filename());
    struct stat status{};
    const bool isInherited = descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0;
    if (isInherited && fstat(descriptor, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
      dup2(nothing.get(), descriptor);
  }
}

// posix_spawn could not hand on an ignored SIGCHLD.
pid_t spawn(const std::vector<std::string>& command, const BlockedSignals& signals, bool yieldsPipes) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](auto& word) { return const_cast<char*>(word.c_str()); });
  int ends[2] = {};
  checkErrno(pipe2(ends, O_CLOEXEC) == 0, "cannot run " + command[0]);
  const Descriptor failures(ends[0]);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t child = fork();
  if (child == 0) {
    signals.restore();
    execvp(arguments[0], arguments.data());
    _exit(write(ends[1], &errno, sizeof errno) < 0 ? 126 : 127);
  }
  int error = errno;
  close(ends[1]);
  const bool runs = child > 0 && read(failures.get(), &error, sizeof error) == 0;
  if (!runs && child > 0) waitpid(child, nullptr, 0);
  errno = error;
  checkErrno(runs, "cannot run " + command[0]);
  if (yieldsPipes) letGoOfInheritedPipes();
  return child;
}

}  // namespace

// Ignoring SIGCHLD would discard the program's status. A terminal stops a job in the background as a whole.
BlockedSignals::BlockedSignals() : onChild_(std::signal(SIGCHLD, SIG_DFL)) {
  sigset_t taken;
  sigfillset(&taken);
  sigdelset(&taken, SIGTTIN);
  sigdelset(&taken, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &taken, &mask_);
  descriptor_ = Descriptor(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
}

std::optional<signalfd_siginfo> BlockedSignals::take() const {
  signalfd_siginfo info{};
  return read(descriptor_.get(), &info, sizeof info) == sizeof info ? std::optional(info) : std::nullopt;
}

void BlockedSignals::restore() const {
  std::signal(SIGCHLD, onChild_);
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

void BlockedSignals::suffer(int signal) {
  const sigset_t set = setOf(signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

Child::Child(const std::vector<std::string>& command, const BlockedSignals& signals, bool yieldsPipes)
    : inherited_(hasAnyChild() ? childrenOf(getpid()) : std::set<pid_t>()),
      pid_(spawn(command, signals, yieldsPipes)),
      witness_(command) {}

bool Child::isUnawareOf(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo);
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  const bool isAboutUs = number == SIGCHLD || sender == getpid() || (number == SIGXCPU && signal.ssi_code == SI_KERNEL);
  if (isAboutUs) return false;
  if (number == SIGTSTP || number == SIGCONT) stopsWithProgram_ = number == SIGTSTP;
  const bool reachedGroup = witness_.alsoGot(number, sender);
  if (reachedGroup) {
    wasInterrupted_ |= number == SIGINT;
    // The witness may have taken a second one as part of the first.
    const sigset_t same = setOf(number);
    const timespec now{};
    for (siginfo_t again{}; number < SIGRTMIN && sigtimedwait(&same, &again, &now) > 0;)
      witness_.alsoGot(number, again.si_pid);
  }
  const bool hasLeftGroup = getpgid(pid_) != getpgrp() && signal.ssi_code != SI_KERNEL;
  return sender != pid_ && (!reachedGroup || hasLeftGroup);
}

void Child::send(const signalfd_siginfo& signal) const {
  const auto number = static_cast<int>(signal.ssi_signo);
  if (signal.ssi_code == SI_QUEUE) {
    sigqueue(pid_, number, {.sival_ptr = pointerTo<void>(signal.ssi_ptr)});
  } else {
    kill(pid_, number);
  }
}

// It peeks first: a look at a process's stacks stops it, and waitpid would take that news away too.
std::optional<int> Child::reap() {
  siginfo_t stop{};
  if (stopsWithProgram_ && waitid(P_PID, pid_, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
      stop.si_code == CLD_STOPPED) {
    stopsWithProgram_ = false;
    BlockedSignals::suffer(SIGTSTP);
  }
  std::optional<int> ofProgram;
  for (;;) {
    siginfo_t info{};
    waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
    int status = 0;
    if (info.si_pid == 0 || info.si_code == CLD_TRAPPED || waitpid(info.si_pid, &status, WNOHANG) != info.si_pid)
      return ofProgram;
    if (info.si_pid == pid_) ofProgram = status;
  }
}

bool Child::hasOrphans() const {
  if (!hasAnyChild()) return false;
  return std::ranges::any_of(childrenOf(getpid()),
                             [&](pid_t child) { return child != witness_.pid() && !inherited_.contains(child); });
}

}  // namespace rewarp
