#include "replayer/worker.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "format/error.h"

namespace rewarp {
namespace {

constexpr const char* kWorkerVariable = "REWARP_WORKER";
constexpr int kAttempts = 16;

Heartbeat::Shared* mapShared(int fd) {
  void* shared = mmap(nullptr, sizeof(Heartbeat::Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  checkErrno(shared != MAP_FAILED, "cannot share memory with the worker");
  return static_cast<Heartbeat::Shared*>(shared);
}

pid_t spawn(char** arguments) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  const pid_t parent = getpid();
  const pid_t worker = fork();
  checkErrno(worker >= 0, "cannot start the worker");
  if (worker > 0) return worker;
  // An orphan would keep a hung kernel on the card.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) execv(self.c_str(), arguments);
  std::_Exit(static_cast<int>(Status::CannotRun));
}

int watch(pid_t worker, const Heartbeat::Shared& shared, Duration silence) {
  std::uint64_t beats = 0;
  auto lastBeat = std::chrono::steady_clock::now();
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(worker, &status, WNOHANG)) != worker;) {
    checkErrno(ended == 0, "cannot wait for the worker");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(beats, shared.beats) != beats || shared.operation == 0) lastBeat = now;
    if (now - lastBeat < silence) continue;
    kill(worker, SIGKILL);
    waitpid(worker, nullptr, 0);
    fail(Status::CannotRun, "the driver did not return from operation {}, so replay was killed",
         shared.operation.load());
  }
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) return 128 + SIGPIPE;
  if (WIFSIGNALED(status)) {
    fail(Status::CannotRun, "replay ended with \"{}\"{}", strsignal(WTERMSIG(status)),
         shared.operation == 0 ? "" : fmt::format(" at operation {}", shared.operation.load()));
  }
  return WEXITSTATUS(status);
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

int runWorker(char** arguments, Duration silence) {
  const Descriptor memory(memfd_create("rewarp-worker", 0));
  checkErrno(memory.get() >= 0 && ftruncate(memory.get(), sizeof(Heartbeat::Shared)) == 0, "cannot start the worker");
  Heartbeat::Shared& shared = *mapShared(memory.get());
  setenv(kWorkerVariable, std::to_string(memory.get()).c_str(), 1);
  std::signal(SIGCHLD, SIG_DFL);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::ranges::fill(shared.clash, 0);
    const int status = watch(spawn(arguments), shared, silence);
    if (shared.clash[0] == 0) return status;
  }
  fail(Status::CannotRun, "{}, in each of {} processes", shared.clash, kAttempts);
}

}  // namespace rewarp
