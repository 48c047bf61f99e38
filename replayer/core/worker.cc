#include "replayer/core/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "format/base/error.h"
#include "format/base/installation.h"
#include "format/base/stop_signals.h"
#include "format/model/thresholds.h"

namespace rewarp {
namespace {

constexpr const char* kWorkerVariable = "REWARP_WORKER";
constexpr int kAttempts = 16;

Heartbeat::Shared* mapShared(int fd) {
  void* shared = mmap(nullptr, sizeof(Heartbeat::Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  checkErrno(shared != MAP_FAILED, "cannot share memory with the worker");
  return static_cast<Heartbeat::Shared*>(shared);
}

}  // namespace

Heartbeat::Heartbeat() {
  if (const char* fd = std::getenv(kWorkerVariable)) shared_ = mapShared(std::stoi(fd));
}

void Heartbeat::beat(OpId operation) {
  if (shared_ == nullptr) return;
  shared_->operation.store(operation, std::memory_order_relaxed);
  shared_->beats.fetch_add(1, std::memory_order_relaxed);
}

void Heartbeat::askForAnotherWorker(const AddressClash& clash) {
  if (shared_ == nullptr) fail(Status::CannotRun, "{}. Try again, with address randomisation on", clash.what());
  std::string_view(clash.what()).copy(shared_->clash, sizeof shared_->clash - 1);
  std::_Exit(static_cast<int>(Status::CannotRun));
}

Worker::Worker(char** arguments) {
  const Descriptor memory(memfd_create("rewarp-worker", 0));
  std::array<int, 2> ends{};
  checkErrno(memory.get() >= 0 && ftruncate(memory.get(), sizeof(Heartbeat::Shared)) == 0 &&
                 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
             "cannot start the worker");
  channel_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  shared_ = mapShared(memory.get());
  shared_->channel = theirs.get();
  std::signal(SIGCHLD, SIG_DFL);
  const std::filesystem::path self = commandPath();
  const pid_t parent = getpid();
  pid_ = fork();
  checkErrno(pid_ >= 0, "cannot start the worker");
  if (pid_ > 0) {
    stopWithThisProcess(pid_, WorkerStop::Kill);
    return;
  }
  setenv(kWorkerVariable, std::to_string(memory.get()).c_str(), 1);
  fcntl(theirs.get(), F_SETFD, 0);
  // An orphan would keep a hung kernel on the GPU.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) execv(self.c_str(), arguments);
  std::_Exit(static_cast<int>(Status::CannotRun));
}

Worker::~Worker() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    forgetWorker(pid_);
  }
  munmap(shared_, sizeof *shared_);
}

void Worker::requireBeats(Duration hangTimeout) {
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(beats_, shared_->beats) != beats_ || shared_->operation == 0) lastBeat_ = now;
  if (now - lastBeat_ < hangTimeout + thresholds::kDriverAllowance) return;
  fail(Status::CannotRun, "the driver did not return from operation {}, so replay was killed",
       shared_->operation.load());
}

int Worker::wait(Duration hangTimeout) {
  int status = 0;
  while (true) {
    const pid_t ended = waitpid(pid_, &status, WNOHANG);
    if (ended == pid_) break;
    checkErrno(ended == 0, "cannot wait for the worker");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    requireBeats(hangTimeout);
  }
  forgetWorker(std::exchange(pid_, 0));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) return 128 + SIGPIPE;
  if (WIFSIGNALED(status)) {
    fail(Status::CannotRun, "replay ended with \"{}\"{}", strsignal(WTERMSIG(status)),
         shared_->operation == 0 ? "" : fmt::format(" at operation {}", shared_->operation.load()));
  }
  return WEXITSTATUS(status);
}

bool Worker::wantsAnother(int attempts) const {
  if (shared_->clash[0] == 0) return false;
  if (attempts >= kAttempts) fail(Status::CannotRun, "{}, in each of {} processes", shared_->clash, kAttempts);
  return true;
}

int runWorker(char** arguments, Duration hangTimeout) {
  for (int attempt = 1;; ++attempt) {
    Worker worker(arguments);
    stopWithThisProcess(worker.pid(), WorkerStop::Signal);
    const int status = worker.wait(hangTimeout);
    if (!worker.wantsAnother(attempt)) return status;
  }
}

}  // namespace rewarp
