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

struct alignas(32) Slot {
  std::atomic<U64> owner;  // its key
  std::atomic<U64> nearLanes[kNearLanes];
};

Slot slots[kSlots];
std::atomic<U64> farLanes[kSlots][kClockLanes - kNearLanes];
std::atomic<unsigned> lanesInUse;
std::atomic<U64> ignored[kIgnoredRanges][2];
std::atomic<unsigned> ignoredCount;
std::atomic<U64> knownToAll[kClockLanes];

std::atomic<U64>& known(Slot& slot, unsigned lane) {
  return lane < kNearLanes ? slot.nearLanes[lane] : farLanes[&slot - slots][lane - kNearLanes];
}

// Null if the object has none yet and `claim` is false.
Slot* slotOf(U64 key, bool claim) {
  const auto home = static_cast<unsigned>(key * kGoldenRatio >> (64 - kSlotBits));
  for (unsigned i = 0; i < kLongestProbe; ++i) {
    Slot& slot = slots[home ^ i];
    U64 owner = slot.owner.load(kRelaxed);
    if (owner == 0 && !claim) return nullptr;
    if ((owner == 0 && slot.owner.compare_exchange_strong(owner, key)) || owner == key) return &slot;
  }
  return &slots[home];
}

Slot* clockOf(U64 key, const void* caller, bool claim) { return isPrograms(caller) ? slotOf(key, claim) : nullptr; }

// A later operation of the same lane follows the earlier, so it can stand for that too.
void learn(unsigned lane, U64 id) {
  if (id <= own.known[lane]) return;
  own.known[lane] = id;
  const bool hasOther = ownStamp == kInTable || (ownStamp != 0 && ownStamp % kClockLanes != lane);
  ownStamp = hasOther ? kInTable : stampOf(lane, id);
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
    learn(lane, known(*slot, lane).load(kRelaxed));
  }
}

void acquireNews(pthread_mutex_t* mutex, const void* caller) {
  if (!hasSpareWords(mutex)) return acquire(keyOf(mutex), caller);
  if (isCudas(markIn(mutex))) return;
  const U64 stamp = stampIn(mutex);
  if (stamp == kInTable) return acquire(keyOf(mutex), caller);
  if (isPrograms(caller)) learn(stamp % kClockLanes, stamp / kClockLanes);
}

void releaseToTable(pthread_mutex_t* mutex, const void* caller) {
  if (hasSpareWords(mutex) && isCudas(markIn(mutex))) return;
  release(keyOf(mutex), caller);
  if (hasSpareWords(mutex)) stampIn(mutex) = kInTable;
}

int acquired(int result, U64 key, const void* caller) {
  if (result == 0 || result == EOWNERDEAD) acquire(key, caller);
  return result;
}

void releaseToAll() {
  for (unsigned lane = 0; lane < kClockLanes; ++lane) raiseTo(knownToAll[lane], own.known[lane]);
}

ThreadStart* prepareThread(void* routine, void* argument, const void* caller) {
  auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
  if (start == nullptr) return nullptr;
  *start = {routine, argument, {}, 0};
  if (isPrograms(caller)) *start = {routine, argument, own, ownStamp};
  start->clock.usesFutexes |= isOfOpenMp(routine);
  return start;
}

ThreadStart beginThread(void* prepared) {
  const ThreadStart start = *static_cast<ThreadStart*>(prepared);
  std::free(prepared);
  own = start.clock;
  ownStamp = start.stamp;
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
      ownStamp = stampOf(lane, id);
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
