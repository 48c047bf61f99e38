// Programs that depend on how signals reach them. Each runs on the fake driver and on the emulator.
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

using Action = struct sigaction;

constexpr unsigned long kOldSmallestSignalStack = 2048;  // Linux tells its own only from 5.14 on

void say(const char* words) {
  if (write(STDOUT_FILENO, words, std::strlen(words)) < 0) _exit(1);
}

void handle(int signal, void (*handler)(int), unsigned flags = 0, Action* old = nullptr) {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  sigaddset(&action.sa_mask, SIGUSR2);
  sigaction(signal, &action, old);
}

void useSignalStack(std::size_t size) {
  const stack_t stack{std::malloc(size), 0, size};
  sigaltstack(&stack, nullptr);
}

// With --host-reads on, the recorder needs SIGSEGV for this, and takes a fault of its own.
void readDownloadEarly(CUdeviceptr values) {
  static unsigned* const pinned = pinnedRamp();
  check(cuMemcpyAsync(addressOf(pinned), values, kBytes, nullptr));
  [[maybe_unused]] const volatile unsigned early = pinned[0];
  check(cuCtxSynchronize());
  flip(values);
}

void crash() { *pointerTo<volatile int>(16) = 1; }

[[gnu::noinline]] int recurse(unsigned depth) {  // NOLINT(misc-no-recursion)
  std::array<volatile char, 2000> frame{};
  return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

// The second fault must end it.
void handlesOnce(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  handle(SIGSEGV, [](int) { say("logged\n"); }, SA_RESETHAND);
  readDownloadEarly(values);
  crash();
}

// The signal stack is too small for the recorder's work.
void overflows(unsigned reports) {
  const CUdeviceptr values = startFlipping();
  const auto report = [](int) {
    say("overflow\n");
    _exit(42);
  };
  if (reports != 0) {
    useSignalStack(std::max(getauxval(AT_MINSIGSTKSZ), kOldSmallestSignalStack) + 8 * rewarp::kKiB);
    handle(SIGSEGV, report, SA_ONSTACK);
  }
  readDownloadEarly(values);
  readDownloadEarly(values);
  recurse(UINT32_MAX);
}

// As a crash reporter does: it puts back the action that it found, and raises the signal again.
void chains(unsigned /*unused*/) {
  static Action found;
  const CUdeviceptr values = startFlipping();
  readDownloadEarly(values);
  const auto report = [](int signal) {
    say(found.sa_handler == SIG_DFL ? "found the default\n" : "found a handler\n");
    sigaction(signal, &found, nullptr);
    raise(signal);
  };
  handle(SIGSEGV, report, 0, &found);
  readDownloadEarly(values);
  crash();
}

// As a garbage collector does.
void repairsFaults(unsigned /*unused*/) {
  static void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const CUdeviceptr values = startFlipping();
  readDownloadEarly(values);
  handle(SIGSEGV, [](int) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    say(sigismember(&mask, SIGSEGV) + sigismember(&mask, SIGUSR2) == 2 ? "repaired under its mask\n" : "repaired\n");
    mprotect(page, 1, PROT_READ | PROT_WRITE);
  });
  readDownloadEarly(values);
  *static_cast<volatile char*>(page) = 1;
  flip(values);
}

// Prints what it inherited and what it finds once CUDA has started.
void showsActions(unsigned /*unused*/) {
  readDownloadEarly(startFlipping());
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  for (int signal = 1; signal < SIGSYS; ++signal) {
    Action action{};
    sigaction(signal, nullptr, &action);
    std::printf("%d: %p %d\n", signal, reinterpret_cast<void*>(action.sa_handler), sigismember(&mask, signal));
  }
  std::printf("%d\n", std::signal(SIGTERM, SIG_IGN) == SIG_DFL);
  raise(SIGTERM);
}

// Says each signal's number as it comes, until its input ends.
void counts(unsigned /*unused*/) {
  const CUdeviceptr values = startFlipping();
  const auto count = [](int signal) {
    const std::array<char, 4> line = {static_cast<char>('0' + signal / 10), static_cast<char>('0' + signal % 10), '\n'};
    say(line.data());
  };
  for (const int signal : {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGTERM, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGRTMIN})
    handle(signal, count, SA_RESTART);
  flip(values);
  std::getchar();
}

void waits(unsigned /*unused*/) {
  flip(startFlipping());
  std::getchar();
}

// The interrupted calls must not fail.
void ticks(unsigned /*unused*/) {
  handle(SIGALRM, [](int) {});
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  flip(startFlipping(), 3001);
}

// A signal that every thread of the program blocks must wait for it, and not go to a thread of ours.
void takesItsSignal(unsigned /*unused*/) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  flip(startFlipping());
  kill(getpid(), SIGTERM);
  std::printf("%d\n", sigwaitinfo(&set, nullptr));
}

}  // namespace

Scenarios signalScenarios() {
  return {{"handles-once", handlesOnce},
          {"overflows", overflows},
          {"chains", chains},
          {"repairs-faults", repairsFaults},
          {"shows-actions", showsActions},
          {"counts", counts},
          {"waits", waits},
          {"ticks", ticks},
          {"takes-its-signal", takesItsSignal}};
}

}  // namespace scenario
