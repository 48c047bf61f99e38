#include "recorder/supervisor/signal_witness.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

constexpr const char* kWitnessName = "signal-witness";
constexpr int kMillisecondsToAnswer = 1000;

struct Question {
  int number = 0;
  int signal = 0;
  pid_t sender = 0;
  bool answer = false;
};

[[noreturn]] void answerQuestions(int socket) {
  const timespec patience{0, thresholds::kTimeToSignalAll.count()};
  for (Question question; recv(socket, &question, sizeof question, 0) == sizeof question;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, question.signal);
    for (siginfo_t info{}; !question.answer && sigtimedwait(&wanted, &info, &patience) > 0;)
      question.answer = info.si_pid == question.sender;
    send(socket, &question, sizeof question, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness(const std::vector<std::string>& command) {
  int ends[2] = {};
  checkErrno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "cannot watch for signals");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  std::string title = fmt::format("{}: {}", kWitnessName, fmt::join(command, " "));
  std::ifstream ownCommand("/proc/self/cmdline");
  title.resize(std::distance(std::istreambuf_iterator<char>(ownCommand), {}));
  // With no signal at its end, a wait for any child passes over it.
  pid_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, 0));
  checkErrno(pid_ >= 0, "cannot watch for signals");
  if (pid_ != 0) return;
  close(socket_.get());
  prctl(PR_SET_NAME, kWitnessName);
  if (!title.empty()) title.copy(program_invocation_name, title.size() - 1);
  answerQuestions(theirs.get());
}

SignalWitness::~SignalWitness() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, __WCLONE);
}

bool SignalWitness::alsoGot(int signal, pid_t sender) {
  Question question{++questions_, signal, sender};
  send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT);
  for (pollfd watched{socket_.get(), POLLIN, 0}; poll(&watched, 1, kMillisecondsToAnswer) > 0;) {
    if (recv(socket_.get(), &question, sizeof question, 0) != sizeof question) break;
    if (question.number == questions_) return question.answer;
  }
  return false;
}

}  // namespace rewarp
