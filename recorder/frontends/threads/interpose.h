// What the files of the preloaded library share. Each stands between the program and one family of functions.
//
// A vector clock is passed along with each lock, signal, start and join. Allocators lock too, so nothing may allocate
// on those paths: clocks lie in a fixed table. Objects that find no room share a clock, which can only add order.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "recorder/transport/thread_clock.h"

#pragma GCC visibility push(hidden)
namespace rewarp {

using U64 = std::uint64_t;
constexpr auto kRelaxed = std::memory_order_relaxed;  // the program's own primitive does the ordering

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadClock own{};
inline constinit std::atomic<SystemCallWatcher> systemCallWatcher = nullptr;

inline U64 keyOf(const volatile void* object) { return reinterpret_cast<U64>(object); }

// False for code of CUDA's or rewarp's, and until the first operation is recorded.
bool isPrograms(const void* caller);
// Whoever acquires the key later comes after all that this thread knows.
void release(U64 key, const void* caller);
void acquire(U64 key, const void* caller);
// Acquires if the result is a success, and returns it.
int acquired(int result, U64 key, const void* caller);
// As if all threads acquired it at once.
void releaseToAll();
// For a lock that is being made or destroyed.
void classify(U64 key, bool mayBeCudas);
bool isCudas(U64 key);

// What a new thread starts with. Null if there is no memory.
struct ThreadStart {
  void* routine;
  void* argument;
  ThreadClock clock;
};
ThreadStart* prepareThread(void* routine, void* argument, const void* caller);
// On the new thread. Its end releases its `pthread_t`.
ThreadStart beginThread(void* prepared);

template <class Wait>
int waitFor(const void* condition, const void* mutex, const void* caller, Wait wait) {
  release(keyOf(mutex), caller);
  const int result = acquired(wait(), keyOf(condition), caller);
  acquire(keyOf(mutex), caller);
  return result;
}

// Without the version, a condition variable would get the functions of 2002.
template <auto& Ours>
auto next(const char* name, const char* version = nullptr) {
  static std::atomic<void*> found;
  if (found.load(kRelaxed) == nullptr) {
    found.store(version == nullptr ? dlsym(RTLD_NEXT, name) : dlvsym(RTLD_NEXT, name, version), kRelaxed);
  }
  return reinterpret_cast<decltype(&Ours)>(found.load(kRelaxed));
}

}  // namespace rewarp
#pragma GCC visibility pop

// NOLINTBEGIN(bugprone-macro-parentheses): they define functions
#define CALLER __builtin_return_address(0)
#define NEXT(name, ...) next<name>(#name __VA_OPT__(, ) __VA_ARGS__)
#define ACQUIRES(name, Object, throws) \
  int name(Object* object) throws { return acquired(NEXT(name)(object), keyOf(object), CALLER); }
#define RELEASES(name, Object, throws, ...) \
  int name(Object* object) throws {         \
    release(keyOf(object), CALLER);         \
    return NEXT(name, __VA_ARGS__)(object); \
  }
// NOLINTEND(bugprone-macro-parentheses)
