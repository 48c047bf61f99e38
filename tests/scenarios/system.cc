// Programs that close descriptors, fork, exec and end in odd ways. Each runs on the fake driver and on the emulator.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

using namespace std::chrono_literals;

void showChild() {
  int status = 0;
  wait(&status);
  std::printf("child %d\n", status);
  std::fflush(stdout);
}

// The descriptors that it then opens must be the lowest, and its own, also in a child.
void closesAll(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  flip(values);
  std::printf("first free %d\n", dup(0));
  for (int descriptor = 3; descriptor < FD_SETSIZE; ++descriptor) close(descriptor);
  const int log = open("/dev/null", O_WRONLY);
  std::this_thread::sleep_for(50ms);
  flip(values, 100);
  if (fork() == 0) _exit(write(log, "x", 1) == 1 ? 0 : 1);
  showChild();
  flip(values);
}

// CUDA starts only after the program that `record` ran has ended. It hands over so often that a list of the processes
// is out of date before it is read.
void becomesDaemon(unsigned milliseconds) {
  if (fork() != 0) return;
  setsid();
  for (int generation = 0; generation < 100; ++generation) {
    if (fork() != 0) _exit(0);
  }
  if (chdir("/") != 0) _exit(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  flip(startFlipping());
}

void leavesChild(unsigned /*unused*/) {
  flip(startFlipping());
  if (fork() != 0) return;
  setsid();
  std::this_thread::sleep_for(200ms);
  std::puts("alone");
}

void leavesSession(unsigned /*unused*/) {
  if (fork() != 0) return showChild();
  const CUdeviceptr values = startFlipping();
  if (setsid() < 0 || chdir("/") != 0) _exit(1);
  flip(values);
}

void forksWorkers(unsigned /*unused*/) {
  for (unsigned worker = 1; worker <= 3; ++worker) {
    if (fork() == 0) return flip(startFlipping(), worker);
    showChild();
  }
}

// The children end in each way, while another thread is in and out of CUDA.
void forksWhileBusy(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) cuCtxSynchronize();
  });
  for (int round = 0; round < 30; ++round) {
    if (fork() == 0) {
      if (round % 3 == 0) raise(SIGTERM);
      round % 3 == 1 ? _exit(round) : std::exit(round);
    }
    showChild();
  }
  busy = {};
  std::printf("%d\n", std::system("exit 3"));  // NOLINT(bugprone-command-processor)
  flip(values);
}

void execs(unsigned again) {
  flip(startFlipping());
  if (again != 0) execl("/proc/self/exe", "scenario", "execs", nullptr);
}

void exitsOnThread(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  std::thread([values] {
    std::this_thread::sleep_for(50ms);
    flip(values);
    std::exit(7);
  }).detach();
  pthread_exit(nullptr);
}

void echoes(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  for (int letter = 0; (letter = std::getchar()) != EOF; flip(values)) std::putchar(letter);
}

[[gnu::noinline]] void holdsLockAndSleeps(std::mutex& mutex) {
  const std::lock_guard lock(mutex);
  std::this_thread::sleep_for(60s);
}

// A thread that never uses CUDA sleeps meanwhile. 0 waits for that thread's lock; else it is how the process ends.
void endsBesideSleeper(unsigned how) {
  static std::mutex mutex;
  flip(startFlipping());
  std::thread(holdsLockAndSleeps, std::ref(mutex)).detach();
  while (mutex.try_lock()) {
    mutex.unlock();
    std::this_thread::sleep_for(1ms);
  }
  if (how == 0) mutex.lock();
  if (how == 1) std::exit(5);
  if (how == 2) _exit(5);
  if (how == 3) std::abort();
  if (how == 4) raise(SIGKILL);
  launch("flip", nullptr, CUdeviceptr{0});
  check(cuCtxSynchronize());
}

}  // namespace

Scenarios systemScenarios() {
  return {{"closes-all", closesAll},
          {"becomes-daemon", becomesDaemon},
          {"leaves-child", leavesChild},
          {"leaves-session", leavesSession},
          {"forks-workers", forksWorkers},
          {"forks-while-busy", forksWhileBusy},
          {"execs", execs},
          {"exits-on-thread", exitsOnThread},
          {"echoes", echoes},
          {"ends-beside-sleeper", endsBesideSleeper}};
}

}  // namespace scenario
