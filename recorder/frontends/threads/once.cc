// What the first thread to get there does for all: `call_once` in its three spellings, and a function's static
// variable.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "recorder/frontends/threads/interpose.h"

namespace rewarp {
namespace {

struct OnceCall {
  const void* flag;
  void (*routine)();
  const void* caller;
};

// The routine takes no argument. It is read before that runs, so calls may nest.
[[gnu::tls_model("initial-exec")]] thread_local OnceCall newestOnceCall;

// A flag is released only once, so a thread need not come back to one. Any routine that has run since may have been
// that of another flag at the same address.
constexpr unsigned kRememberedFlags = 32;
[[gnu::tls_model("initial-exec")]] thread_local U64 acquiredFlags[kRememberedFlags];
std::atomic<U64> routinesRun;

U64& memoryOf(const pthread_once_t* flag) { return acquiredFlags[keyOf(flag) * kGoldenRatio >> 59]; }
U64 tokenOf(const pthread_once_t* flag) { return keyOf(flag) ^ routinesRun.load(kRelaxed) << 47; }

// Only the thread that runs the routine releases: the others do not wait for each other.
void runOnceRoutine() {
  const OnceCall call = newestOnceCall;
  call.routine();
  release(keyOf(call.flag), call.caller);
  ++routinesRun;
}

// The guard of a static variable is kept here, bit for bit as libstdc++ keeps it. There may be no next function to
// call: Python loads the C++ library where no other object can look it up.
constexpr int kGuardDone = 1;
constexpr int kGuardTaken = 1 << 8;
constexpr int kGuardAwaited = 1 << 16;

constexpr unsigned kDeepestInitialisers = 16;
[[gnu::tls_model("initial-exec")]] thread_local U64 progressAtGuard[kDeepestInitialisers];
[[gnu::tls_model("initial-exec")]] thread_local unsigned openGuards;

// Grows whenever this thread makes an operation, or learns of one.
U64 progressOfThread() {
  U64 sum = 0;
  for (const U64 id : own.known) sum += id;
  return sum;
}

void futexOfGuard(int* guard, int operation, int value) {
  const int error = errno;
  ++own.muted;
  syscall(SYS_futex, guard, operation, value, nullptr, nullptr, 0);
  --own.muted;
  errno = error;
}

bool takeGuard(int* guard) {
  for (int seen = 0;; seen = 0) {
    const auto swapFor = [&](int value) {
      return __atomic_compare_exchange_n(guard, &seen, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    };
    if (swapFor(kGuardTaken)) return true;
    if ((seen & kGuardDone) != 0) return false;
    if (swapFor(seen | kGuardAwaited)) futexOfGuard(guard, FUTEX_WAIT, seen | kGuardAwaited);
  }
}

// A thread that finds the variable ready makes no call, so nobody can tell which threads rely on it. If the initialiser
// used CUDA, all are taken to.
void leaveGuard(int* guard, int state, const void* caller) {
  const bool isKept = --openGuards < kDeepestInitialisers;
  if (isPrograms(caller) && (!isKept || progressAtGuard[openGuards] != progressOfThread())) releaseToAll();
  if ((__atomic_exchange_n(guard, state, __ATOMIC_ACQ_REL) & kGuardAwaited) != 0)
    futexOfGuard(guard, FUTEX_WAKE, INT_MAX);
}

}  // namespace
}  // namespace rewarp

using namespace rewarp;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): they are libc's
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int pthread_once(pthread_once_t* flag, void (*routine)()) {
  constexpr int kDone = 2;  // as glibc has it
  const bool isDone = __atomic_load_n(flag, __ATOMIC_ACQUIRE) == kDone;
  if (isDone && (own.muted != 0 || memoryOf(flag) == tokenOf(flag))) return 0;
  newestOnceCall = {flag, routine, CALLER};
  const int result = acquired(NEXT(pthread_once)(flag, runOnceRoutine), keyOf(flag), CALLER);
  if (own.muted == 0) memoryOf(flag) = tokenOf(flag);
  return result;
}

void call_once(once_flag* flag, void (*routine)()) {
  newestOnceCall = {flag, routine, CALLER};
  NEXT(call_once)(flag, runOnceRoutine);
  acquire(keyOf(flag), CALLER);
}

int __cxa_guard_acquire(long long* guard) {
  if (!takeGuard(reinterpret_cast<int*>(guard))) return 0;
  if (openGuards < kDeepestInitialisers) progressAtGuard[openGuards] = progressOfThread();
  ++openGuards;
  return 1;
}

void __cxa_guard_release(long long* guard) noexcept { leaveGuard(reinterpret_cast<int*>(guard), kGuardDone, CALLER); }

void __cxa_guard_abort(long long* guard) noexcept { leaveGuard(reinterpret_cast<int*>(guard), 0, CALLER); }
}
// NOLINTEND(bugprone-reserved-identifier)
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
