#include "format/base/stop_signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <list>

#include "format/base/file.h"

namespace rewarp {
namespace {

constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGHUP};
// A worker's own wait must fit in its parent's, and both in a second. A driver may hold a killed process longer, but
// that writes nothing more.
constexpr int kMsForSignalledWorkers = 600;
constexpr int kMsForKilledWorkers = 300;
constexpr int kMsBetweenLooks = 5;

struct Cleanup {
  pid_t owner = getpid();  // a fork inherits the list, but not the duty
  const char* path = nullptr;
  pid_t worker = 0;
  WorkerStop how{};
};

// The handler may run on any thread, and takes this lock. So nothing allocates under it, or lets the handler in.
std::atomic<pid_t> holderOfCleanups;
std::list<Cleanup>* cleanups = nullptr;

void lockCleanups() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : kStopSignals) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  // If another process is named, it held the lock when it forked this one.
  while (holderOfCleanups.exchange(getpid()) == getpid()) sched_yield();
}

void changeCleanups(const std::function<void(std::list<Cleanup>&)>& change) {
  static auto* const list = new std::list<Cleanup>;
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, nullptr, &before);
  lockCleanups();
  cleanups = list;
  change(*list);
  holderOfCleanups = 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void addCleanup(const Cleanup& cleanup) {
  std::list<Cleanup> added = {cleanup};
  changeCleanups([&](std::list<Cleanup>& list) { list.splice(list.end(), added); });
  for (const int signal : kStopSignals) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action = {};
    action.sa_handler = tidyAndDieOf;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }
}

void dropCleanup(const std::function<bool(const Cleanup&)>& isIt) {
  std::list<Cleanup> dropped;
  changeCleanups([&](std::list<Cleanup>& list) {
    const auto found = std::ranges::find_if(list, isIt);
    if (found != list.end()) dropped.splice(dropped.end(), list, found);
  });
}

// With system calls only, since std::filesystem and readdir allocate. It follows no link.
void removeTree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const Descriptor folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  alignas(dirent64) std::array<char, 2048> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder.get(), entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const std::string_view member = entry->d_name;
      if (member != "." && member != "..") removeTree(folder.get(), entry->d_name);
      offset += entry->d_reclen;
    }
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

// Reaps it if it has ended. A process that is not our child does not count, so a reused id is never signalled.
bool hasRunningWorker(const Cleanup& cleanup) {
  return cleanup.worker != 0 && waitpid(cleanup.worker, nullptr, WNOHANG) == 0;
}

void endWorkers(int signal, int patienceMs) {
  for (const Cleanup& cleanup : *cleanups) {
    if (hasRunningWorker(cleanup)) kill(cleanup.worker, cleanup.how == WorkerStop::Signal ? signal : SIGKILL);
  }
  for (int waited = 0; waited < patienceMs && std::ranges::any_of(*cleanups, hasRunningWorker);
       waited += kMsBetweenLooks)
    poll(nullptr, 0, kMsBetweenLooks);
}

}  // namespace

TemporaryPath::TemporaryPath(std::string path) : path_(std::move(path)) { addCleanup({.path = path_.c_str()}); }

TemporaryPath::~TemporaryPath() {
  removeTree(AT_FDCWD, path_.c_str());
  dropCleanup([this](const Cleanup& cleanup) { return cleanup.path == path_.c_str(); });
}

std::string TemporaryPath::makeFolder() {
  std::string folder = std::filesystem::temp_directory_path() / "rewarp-XXXXXX";
  checkErrno(mkdtemp(folder.data()) != nullptr, "cannot create " + folder);
  return folder;
}

void stopWithThisProcess(pid_t worker, WorkerStop how) {
  forgetWorker(worker);
  addCleanup({.worker = worker, .how = how});
}

void forgetWorker(pid_t worker) {
  dropCleanup([&](const Cleanup& cleanup) { return cleanup.path == nullptr && cleanup.worker == worker; });
}

void tidyAndDieOf(int signal) {
  lockCleanups();
  if (cleanups != nullptr) {
    const auto getsSignal = [](const Cleanup& cleanup) { return cleanup.how == WorkerStop::Signal; };
    if (std::ranges::any_of(*cleanups, getsSignal)) endWorkers(signal, kMsForSignalledWorkers);
    endWorkers(SIGKILL, kMsForKilledWorkers);
    for (const Cleanup& cleanup : *cleanups) {
      if (cleanup.path != nullptr && cleanup.owner == getpid()) removeTree(AT_FDCWD, cleanup.path);
    }
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  _exit(128 + signal);  // the first process of a container is not ended by its own signal
}

}  // namespace rewarp
