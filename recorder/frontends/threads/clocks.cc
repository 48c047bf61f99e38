// The table of clocks, and the hooks through which the recorder reads them.
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "recorder/frontends/threads/interpose.h"

namespace rewarp {
namespace {

constexpr unsigned kSlotBits = 15;
constexpr unsigned kSlots = 1U << kSlotBits;
constexpr unsigned kLongestProbe = 4;
constexpr unsigned kIgnoredRanges = 16;

// A framework takes thousands of locks, which are cold each time. With few threads, half a cache line serves for one.
constexpr unsigned kNearLanes = 3;
constexpr U64 kCudasBit = 1;

struct alignas(32) Slot {
  std::atomic<U64> owner;  // its key, and kCudasBit
  std::atomic<U64> nearLanes[kNearLanes];
};

Slot slots[kSlots];
std::atomic<U64> farLanes[kSlots][kClockLanes - kNearLanes];
std::atomic<unsigned> lanesInUse;
std::atomic<U64> ignored[kIgnoredRanges][2];
std::atomic<unsigned> ignoredCount;
std::atomic<bool> runtimeMayBeStatic;
std::atomic<U64> knownToAll[kClockLanes];

std::atomic<U64>& known(Slot& slot, unsigned lane) {
  return lane < kNearLanes ? slot.nearLanes[lane] : farLanes[&slot - slots][lane - kNearLanes];
}

// Null if the object has none yet and `claim` is false.
Slot* slotOf(U64 key, bool claim) {
  const auto home = static_cast<unsigned>(key * 0x9E3779B97F4A7C15 >> (64 - kSlotBits));
  for (unsigned i = 0; i < kLongestProbe; ++i) {
    Slot& slot = slots[home ^ i];
    U64 owner = slot.owner.load(kRelaxed);
    if (owner == 0 && !claim) return nullptr;
    if ((owner == 0 && slot.owner.compare_exchange_strong(owner, key)) || (owner & ~kCudasBit) == key) return &slot;
  }
  return &slots[home];
}

bool belongsToCuda(const Slot* slot, U64 key) {
  return slot != nullptr && slot->owner.load(kRelaxed) == (key | kCudasBit) && runtimeMayBeStatic.load(kRelaxed);
}

Slot* clockOf(U64 key, const void* caller, bool claim) {
  Slot* slot = isPrograms(caller) ? slotOf(key, claim) : nullptr;
  return belongsToCuda(slot, key) ? nullptr : slot;
}

template <class T>
void raiseTo(std::atomic<T>& value, T least) {
  for (T seen = value.load(kRelaxed); seen < least && !value.compare_exchange_weak(seen, least, kRelaxed);) {
  }
}

pthread_key_t endKey() {
  static pthread_key_t key;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_key_create(&key, [](void*) { release(pthread_self(), nullptr); }); });
  return key;
}

// These runtimes order their threads by atomics and system calls that they make inline.
bool isOfOpenMp(const void* routine) {
  Dl_info found;
  if (dladdr(routine, &found) == 0 || found.dli_fname == nullptr) return false;
  const char* slash = std::strrchr(found.dli_fname, '/');
  const char* file = slash == nullptr ? found.dli_fname : slash + 1;
  for (const char* name : {"libgomp", "libomp", "libiomp", "libnvomp"}) {
    if (std::strncmp(file, name, std::strlen(name)) == 0) return true;
  }
  return false;
}

}  // namespace

bool isPrograms(const void* caller) {
  if (lanesInUse.load(kRelaxed) == 0 || own.muted != 0) return false;
  for (unsigned i = 0, count = ignoredCount.load(kRelaxed); i < count; ++i) {
    if (keyOf(caller) >= ignored[i][0].load(kRelaxed) && keyOf(caller) < ignored[i][1].load(kRelaxed)) return false;
  }
  return true;
}

void release(U64 key, const void* caller) {
  Slot* slot = clockOf(key, caller, true);
  for (unsigned lane = 0; slot != nullptr && lane < lanesInUse.load(kRelaxed); ++lane) {
    raiseTo(known(*slot, lane), own.known[lane]);
  }
}

void acquire(U64 key, const void* caller) {
  Slot* slot = clockOf(key, caller, false);
  for (unsigned lane = 0; slot != nullptr && lane < lanesInUse.load(kRelaxed); ++lane) {
    if (const U64 theirs = known(*slot, lane).load(kRelaxed); theirs > own.known[lane]) own.known[lane] = theirs;
  }
}

int acquired(int result, U64 key, const void* caller) {
  if (result == 0 || result == EOWNERDEAD) acquire(key, caller);
  return result;
}

void releaseToAll() {
  for (unsigned lane = 0; lane < kClockLanes; ++lane) raiseTo(knownToAll[lane], own.known[lane]);
}

void classify(U64 key, bool mayBeCudas) {
  Slot* slot = slotOf(key, mayBeCudas);
  if (slot != nullptr && (slot->owner.load(kRelaxed) & ~kCudasBit) == key)
    slot->owner.store(mayBeCudas ? key | kCudasBit : key, kRelaxed);
}

bool isCudas(U64 key) { return belongsToCuda(slotOf(key, false), key); }

ThreadStart* prepareThread(void* routine, void* argument, const void* caller) {
  auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
  if (start == nullptr) return nullptr;
  *start = {routine, argument, isPrograms(caller) ? own : ThreadClock()};
  start->clock.usesFutexes |= isOfOpenMp(routine);
  return start;
}

ThreadStart beginThread(void* prepared) {
  const ThreadStart start = *static_cast<ThreadStart*>(prepared);
  std::free(prepared);
  own = start.clock;
  pthread_setspecific(endKey(), &own);
  return start;
}

extern "C" const HostSyncHooks rewarpHostSync;
const HostSyncHooks rewarpHostSync = {
    []() -> ThreadClock& { return own; },
    [](unsigned lane) { return knownToAll[lane].load(kRelaxed); },
    [](unsigned lane, U64 id) {
      raiseTo(lanesInUse, lane + 1);
      own.known[lane] = id;
    },
    [](U64 begin, U64 end) {
      if (const unsigned i = ignoredCount; i < kIgnoredRanges) {
        ignored[i][0] = begin;
        ignored[i][1] = end;
        ++ignoredCount;
      }
    },
    [] { runtimeMayBeStatic = true; },
    [](SystemCallWatcher watcher) { systemCallWatcher = watcher; },
};

}  // namespace rewarp
