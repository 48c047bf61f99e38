// The threads of C11. glibc builds them on pthreads from inside, where no preloaded library sees that.
#include <threads.h>

#include <cstdlib>

#include "recorder/frontends/threads/interpose.h"

namespace rewarp {
namespace {

static_assert(thrd_success == 0);

pthread_mutex_t* asPosix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }

int runC11Thread(void* prepared) {
  const ThreadStart start = beginThread(prepared);
  return reinterpret_cast<thrd_start_t>(start.routine)(start.argument);
}

}  // namespace
}  // namespace rewarp

using namespace rewarp;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): they are libc's
extern "C" {

int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  ThreadStart* start = prepareThread(reinterpret_cast<void*>(routine), argument, CALLER);
  if (start == nullptr) return thrd_nomem;
  const int result = NEXT(thrd_create)(thread, runC11Thread, start);
  if (result != thrd_success) std::free(start);
  return result;
}

int thrd_join(thrd_t thread, int* value) { return acquired(NEXT(thrd_join)(thread, value), thread, CALLER); }

int mtx_lock(mtx_t* mutex) { return acquired(NEXT(mtx_lock)(mutex), asPosix(mutex), CALLER); }

int mtx_trylock(mtx_t* mutex) { return acquired(NEXT(mtx_trylock)(mutex), asPosix(mutex), CALLER); }

int mtx_unlock(mtx_t* mutex) {
  release(asPosix(mutex), CALLER);
  return NEXT(mtx_unlock)(mutex);
}

int mtx_timedlock(mtx_t* mutex, const timespec* limit) {
  return acquired(NEXT(mtx_timedlock)(mutex, limit), asPosix(mutex), CALLER);
}

SIGNALS(cnd_signal, cnd_t, )
SIGNALS(cnd_broadcast, cnd_t, )

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return waitFor(condition, asPosix(mutex), CALLER, [&] { return NEXT(cnd_wait)(condition, mutex); });
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* limit) {
  return waitFor(condition, asPosix(mutex), CALLER, [&] { return NEXT(cnd_timedwait)(condition, mutex, limit); });
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
