// POSIX threads, and so those of C++ and Python.
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>

#include "recorder/frontends/threads/interpose.h"

namespace rewarp {
namespace {

constexpr long kHighestError = 4095;

// CUDA asks for each of its locks to be private to the process, which others leave to the default, and for each mutex
// to be recursive too.
[[gnu::tls_model("initial-exec")]] thread_local const void* privateAttributes;

bool takePrivate(const void* attributes) {
  const bool isPrivate = attributes != nullptr && attributes == privateAttributes;
  privateAttributes = nullptr;
  return isPrivate;
}

bool isRecursive(const pthread_mutexattr_t* attributes) {
  int type = 0;
  return pthread_mutexattr_gettype(attributes, &type) == 0 && type == PTHREAD_MUTEX_RECURSIVE;
}

// Two readers may hold a lock together, so they release a clock of their own, which only writers acquire.
U64 readersKeyOf(const pthread_rwlock_t* lock) { return keyOf(lock) + 2; }

bool counts(const pthread_rwlock_t* lock) { return own.muted == 0 && !isCudas(lock->__data.__pad2); }

int acquiredToRead(int result, const pthread_rwlock_t* lock, const void* caller) {
  return counts(lock) ? acquired(result, keyOf(lock), caller) : result;
}

int acquiredToWrite(int result, const pthread_rwlock_t* lock, const void* caller) {
  return counts(lock) ? acquired(acquired(result, keyOf(lock), caller), readersKeyOf(lock), caller) : result;
}

void* runThread(void* prepared) {
  const ThreadStart start = beginThread(prepared);
  return reinterpret_cast<void* (*)(void*)>(start.routine)(start.argument);
}

}  // namespace
}  // namespace rewarp

using namespace rewarp;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name): they define functions
#define LOCKS(name, Object, acquires) \
  int name(Object* object) noexcept { return acquires(NEXT(name)(object), object, CALLER); }
#define LOCKS_IN_TIME(timed, clocked, Object, acquires)                          \
  int timed(Object* object, const timespec* limit) noexcept {                    \
    return acquires(NEXT(timed)(object, limit), object, CALLER);                 \
  }                                                                              \
  int clocked(Object* object, clockid_t clock, const timespec* limit) noexcept { \
    return acquires(NEXT(clocked)(object, clock, limit), object, CALLER);        \
  }
#define MAY_BE_PRIVATE(kind)                                                                     \
  int pthread_##kind##attr_setpshared(pthread_##kind##attr_t* attributes, int shared) noexcept { \
    privateAttributes = shared == PTHREAD_PROCESS_PRIVATE ? attributes : nullptr;                \
    return NEXT(pthread_##kind##attr_setpshared)(attributes, shared);                            \
  }

extern "C" {

int pthread_mutex_init(pthread_mutex_t* lock, const pthread_mutexattr_t* attributes) noexcept {
  const int result = NEXT(pthread_mutex_init)(lock, attributes);
  if (takePrivate(attributes) && result == 0 && isRecursive(attributes) && hasSpareWords(lock))
    markIn(lock) = kMadeAsCudas;
  return result;
}

MAY_BE_PRIVATE(mutex)
LOCKS(pthread_mutex_lock, pthread_mutex_t, acquired)
LOCKS(pthread_mutex_trylock, pthread_mutex_t, acquired)
LOCKS_IN_TIME(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t, acquired)

int pthread_mutex_unlock(pthread_mutex_t* lock) noexcept {
  release(lock, CALLER);
  return NEXT(pthread_mutex_unlock)(lock);
}

int pthread_rwlock_init(pthread_rwlock_t* lock, const pthread_rwlockattr_t* attributes) noexcept {
  const int result = NEXT(pthread_rwlock_init)(lock, attributes);
  if (takePrivate(attributes) && result == 0) lock->__data.__pad2 = kMadeAsCudas;
  return result;
}

MAY_BE_PRIVATE(rwlock)
LOCKS(pthread_rwlock_rdlock, pthread_rwlock_t, acquiredToRead)
LOCKS(pthread_rwlock_tryrdlock, pthread_rwlock_t, acquiredToRead)
LOCKS_IN_TIME(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t, acquiredToRead)
LOCKS(pthread_rwlock_wrlock, pthread_rwlock_t, acquiredToWrite)
LOCKS(pthread_rwlock_trywrlock, pthread_rwlock_t, acquiredToWrite)
LOCKS_IN_TIME(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t, acquiredToWrite)

// glibc keeps the writer's id in the lock for as long as it holds it.
int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  if (counts(lock))
    release(__atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED) != 0 ? keyOf(lock) : readersKeyOf(lock),
            CALLER);
  return NEXT(pthread_rwlock_unlock)(lock);
}

ACQUIRES(pthread_spin_lock, pthread_spinlock_t, noexcept)
ACQUIRES(pthread_spin_trylock, pthread_spinlock_t, noexcept)
RELEASES(pthread_spin_unlock, pthread_spinlock_t, noexcept)

ACQUIRES(sem_wait, sem_t, )
ACQUIRES(sem_trywait, sem_t, noexcept)
RELEASES(sem_post, sem_t, noexcept)

int sem_timedwait(sem_t* semaphore, const timespec* limit) {
  return acquired(NEXT(sem_timedwait)(semaphore, limit), keyOf(semaphore), CALLER);
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* limit) {
  return acquired(NEXT(sem_clockwait)(semaphore, clock, limit), keyOf(semaphore), CALLER);
}

SIGNALS(pthread_cond_signal, pthread_cond_t, noexcept, "GLIBC_2.3.2")
SIGNALS(pthread_cond_broadcast, pthread_cond_t, noexcept, "GLIBC_2.3.2")

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return waitFor(condition, mutex, CALLER, [&] { return NEXT(pthread_cond_wait, "GLIBC_2.3.2")(condition, mutex); });
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* limit) {
  return waitFor(condition, mutex, CALLER,
                 [&] { return NEXT(pthread_cond_timedwait, "GLIBC_2.3.2")(condition, mutex, limit); });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* limit) {
  return waitFor(condition, mutex, CALLER,
                 [&] { return NEXT(pthread_cond_clockwait)(condition, mutex, clock, limit); });
}

int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  release(keyOf(barrier), CALLER);
  const int result = NEXT(pthread_barrier_wait)(barrier);
  acquire(keyOf(barrier), CALLER);
  return result;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  ThreadStart* start = prepareThread(reinterpret_cast<void*>(routine), argument, CALLER);
  if (start == nullptr) return EAGAIN;
  const int result = NEXT(pthread_create)(thread, attributes, runThread, start);
  if (result != 0) std::free(start);
  return result;
}

int pthread_join(pthread_t thread, void** value) { return acquired(NEXT(pthread_join)(thread, value), thread, CALLER); }

int pthread_tryjoin_np(pthread_t thread, void** value) noexcept {
  return acquired(NEXT(pthread_tryjoin_np)(thread, value), thread, CALLER);
}

int pthread_timedjoin_np(pthread_t thread, void** value, const timespec* limit) {
  return acquired(NEXT(pthread_timedjoin_np)(thread, value, limit), thread, CALLER);
}

int pthread_clockjoin_np(pthread_t thread, void** value, clockid_t clock, const timespec* limit) {
  return acquired(NEXT(pthread_clockjoin_np)(thread, value, clock, limit), thread, CALLER);
}

// Calls the kernel itself: allocators come here while they start, too early for dlsym.
long syscall(long number, ...) noexcept {
  long words[6];
  va_list given;
  va_start(given, number);
  for (long& word : words) word = va_arg(given, long);
  va_end(given);
  long result = number;
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(result)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "m"(words[3]), "m"(words[4]), "m"(words[5])
               : "r8", "r9", "r10", "rcx", "r11", "memory");
  if (number == SYS_futex && isPrograms(CALLER)) own.usesFutexes = true;
  if (result >= 0 || result < -kHighestError) return result;
  errno = static_cast<int>(-result);
  return -1;
}
}
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
