// What the files of the preloaded library share. Each stands between the program and one family of functions.
//
// A vector clock is passed along with each lock, signal, start and join. Allocators lock too, so nothing may allocate
// on those paths: clocks lie in a fixed table. Objects that find no room share a clock, which can only add order.
//
// A framework takes a hundred mutexes for each launch, and the table is cold each time. But mostly one operation stands
// for all that a thread knows, since the trace says what that operation follows. So a mutex just gets that stamp, in a
// word of its own that glibc leaves unused. Only a thread that has learnt more since its last operation needs the
// table.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "recorder/transport/thread_clock.h"

#pragma GCC visibility push(hidden)
namespace rewarp {

using U64 = std::uint64_t;
constexpr U64 kGoldenRatio = 0x9E3779B97F4A7C15;      // spreads keys over the high bits of their product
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

// An operation and its lane, or 0 for none. The last is no stamp: it says to look in the table.
constexpr U64 stampOf(unsigned lane, U64 id) { return id * kClockLanes + lane; }
constexpr U64 kInTable = UINT64_MAX;
[[gnu::tls_model("initial-exec")]] inline constinit thread_local U64 ownStamp = 0;

// A CUDA runtime that is linked into the program cannot be told by its addresses, so its locks get this mark.
constexpr U64 kMadeAsCudas = 0xc0da;
inline constinit std::atomic<bool> runtimeMayBeStatic = false;
inline bool isCudas(U64 mark) { return mark == kMadeAsCudas && runtimeMayBeStatic.load(kRelaxed); }

// The two links by which glibc lists robust mutexes. Those have none to spare, and other processes may share some.
inline bool hasSpareWords(const pthread_mutex_t* mutex) {
  constexpr int kRobustOrShared = 16 | 128;
  return (mutex->__data.__kind & kRobustOrShared) == 0;
}
inline U64& stampIn(pthread_mutex_t* mutex) { return reinterpret_cast<U64&>(mutex->__data.__list.__prev); }
inline U64& markIn(pthread_mutex_t* mutex) { return reinterpret_cast<U64&>(mutex->__data.__list.__next); }

void acquireNews(pthread_mutex_t* mutex, const void* caller);
void releaseToTable(pthread_mutex_t* mutex, const void* caller);

// These two while the mutex is held.
inline int acquired(int result, pthread_mutex_t* mutex, const void* caller) {
  if (result != 0 && result != EOWNERDEAD) return result;
  const U64 stamp = stampIn(mutex);
  if (!hasSpareWords(mutex) || own.known[stamp % kClockLanes] < stamp / kClockLanes) acquireNews(mutex, caller);
  return result;
}

inline void release(pthread_mutex_t* mutex, const void* caller) {
  if (own.muted != 0) return;
  if (ownStamp == kInTable || !hasSpareWords(mutex)) return releaseToTable(mutex, caller);
  stampIn(mutex) = ownStamp;
}

// What a new thread starts with. Null if there is no memory.
struct ThreadStart {
  void* routine;
  void* argument;
  ThreadClock clock;
  U64 stamp;
};
ThreadStart* prepareThread(void* routine, void* argument, const void* caller);
// On the new thread. Its end releases its `pthread_t`.
ThreadStart beginThread(void* prepared);

// How many threads wait on the condition variables of one hash. A signal that nobody waits for orders nothing, and
// Python sends one each time that it lets go of its lock.
inline constinit std::atomic<unsigned> waiters[256];
inline std::atomic<unsigned>& waitersOn(const void* condition) {
  return waiters[keyOf(condition) * kGoldenRatio >> 56];
}

inline void signalled(const void* condition, const void* caller) {
  if (waitersOn(condition).load(kRelaxed) != 0) release(keyOf(condition), caller);
}

template <class Wait>
int waitFor(const void* condition, pthread_mutex_t* mutex, const void* caller, Wait wait) {
  ++own.waits;
  release(mutex, caller);
  ++waitersOn(condition);
  const int result = acquired(wait(), keyOf(condition), caller);
  --waitersOn(condition);
  acquired(0, mutex, caller);
  return result;
}

// Without the version, a condition variable would get the functions of 2002.
struct SymbolName {
  const char* name;
  const char* version = nullptr;
};

// `Naming` is a lambda that returns a SymbolName.
template <class Naming>
void* findNext() {
  static std::atomic<void*> found;
  void* function = found.load(kRelaxed);
  if (function == nullptr) [[unlikely]] {
    const auto [name, version] = Naming()();
    function = version == nullptr ? dlsym(RTLD_NEXT, name) : dlvsym(RTLD_NEXT, name, version);
    found.store(function, kRelaxed);
    if (function == nullptr) dlerror();  // the program must not find our failure there
  }
  return function;
}

// Each is looked up when this library is loaded. Later, dlsym would wait for any dlopen in another thread, and a
// constructor in that may be waiting for this thread.
template <class Naming>
inline void* const foundAtLoad = findNext<Naming>();

template <auto& Ours, class Naming>
auto next(Naming) {
  static_cast<void>(&foundAtLoad<Naming>);
  return reinterpret_cast<decltype(&Ours)>(findNext<Naming>());
}

}  // namespace rewarp
#pragma GCC visibility pop

// NOLINTBEGIN(bugprone-macro-parentheses): they define functions
#define CALLER __builtin_return_address(0)
#define NEXT(name, ...) next<name>([] { return SymbolName{#name __VA_OPT__(, ) __VA_ARGS__}; })
#define ACQUIRES(name, Object, throws) \
  int name(Object* object) throws { return acquired(NEXT(name)(object), keyOf(object), CALLER); }
#define RELEASES(name, Object, throws) \
  int name(Object* object) throws {    \
    release(keyOf(object), CALLER);    \
    return NEXT(name)(object);         \
  }
#define SIGNALS(name, Object, throws, ...)  \
  int name(Object* object) throws {         \
    signalled(object, CALLER);              \
    return NEXT(name, __VA_ARGS__)(object); \
  }
// NOLINTEND(bugprone-macro-parentheses)
