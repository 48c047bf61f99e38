// `host_threads NAME [fixed]`: two threads, and what orders them. Without the second word, each has a bug.
#include <pthread.h>
#include <threads.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

#include "kernels/gallery/gallery.cuh"

__global__ void assign(int* values, int value) { values[threadIdx.x] = value; }
__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }

// Ends when the kernel with the other rank has begun.
__global__ void meet(int* arrived, int rank) {
  atomicExch(arrived + rank, 1);
  while (atomicAdd(arrived + 1 - rank, 0) == 0) {
  }
}

namespace {

constexpr int kLanes = 32;
int* produced;
int* consumed;

// The two threads take turns by a flag that the recorder cannot see, so each run is the same.
void inTurn(const std::function<void()>& first, const std::function<void()>& second) {
  std::atomic<bool> firstIsDone = false;
  std::thread later([&] {
    while (!firstIsDone) usleep(1000);
    second();
  });
  first();
  firstIsDone = true;
  later.join();
}

void produce() {
  cudaStream_t stream = newStream();
  assign<<<1, kLanes, 0, stream>>>(produced, 7);
  check(cudaStreamSynchronize(stream));
}

void consume() { copy<<<1, kLanes, 0, newStream()>>>(produced, consumed); }

void nothing() {}

// Each thread passes through `gate` with its part. In the second, that is all that may order it.
void throughGate(const std::function<void(int thread, void (*part)())>& gate) {
  inTurn([&] { gate(0, produce); },
         [&] {
           gate(1, nothing);
           consume();
         });
}

void byOnce(bool fixed) {
  std::once_flag flags[2];
  throughGate([&](int thread, void (*part)()) { std::call_once(flags[fixed ? 0 : thread], part); });
}

// What a thread does after the routine is not ordered by it.
void byC11Once(bool fixed) {
  once_flag flag = ONCE_FLAG_INIT;
  throughGate([&](int, void (*part)()) {
    call_once(&flag, fixed ? part : nothing);
    if (!fixed) part();
    call_once(&flag, nothing);
  });
}

void byStatic(bool fixed) {
  const auto run = [](void (*part)()) {
    part();
    return true;
  };
  throughGate([&](int, void (*part)()) {
    if (!fixed) part();
    [[maybe_unused]] static const bool isReady = run(fixed ? part : nothing);
  });
}

void byC11Mutex(bool fixed) {
  mtx_t mutexes[2];
  for (mtx_t& mutex : mutexes) mtx_init(&mutex, mtx_plain);
  throughGate([&](int thread, void (*part)()) {
    mtx_lock(&mutexes[fixed ? 0 : thread]);
    part();
    mtx_unlock(&mutexes[fixed ? 0 : thread]);
  });
}

// The consumer waits from before the producer begins. Without the fix, it is woken too early.
void byC11Condition(bool fixed) {
  static mtx_t mutex;
  static cnd_t woken;
  static std::atomic<int> stage = 0;
  mtx_init(&mutex, mtx_plain);
  cnd_init(&woken);
  const auto consumer = [](void*) {
    mtx_lock(&mutex);
    for (stage = 1; stage == 1;) cnd_wait(&woken, &mutex);
    mtx_unlock(&mutex);
    while (stage != 3) usleep(1000);
    consume();
    return 0;
  };
  thrd_t thread;
  thrd_create(&thread, consumer, nullptr);
  while (stage == 0) usleep(1000);
  if (fixed) produce();
  mtx_lock(&mutex);
  stage = 2;
  cnd_signal(&woken);
  mtx_unlock(&mutex);
  if (!fixed) produce();
  stage = 3;
  thrd_join(thread, nullptr);
}

void byC11Join(bool fixed) {
  static std::atomic<bool> isProduced = false;
  const auto producer = [](void*) {
    produce();
    isProduced = true;
    return 0;
  };
  const auto consumer = [](void*) {
    consume();
    return 0;
  };
  thrd_t threads[2];
  thrd_create(&threads[0], producer, nullptr);
  while (!isProduced) usleep(1000);
  if (fixed) thrd_join(threads[0], nullptr);
  thrd_create(&threads[1], consumer, nullptr);
  thrd_join(threads[1], nullptr);
  if (!fixed) thrd_join(threads[0], nullptr);
}

void byPrivateMutex(bool fixed) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutex_t mutexes[2];
  for (pthread_mutex_t& mutex : mutexes) {
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_PRIVATE);
    pthread_mutex_init(&mutex, &attributes);
  }
  throughGate([&](int thread, void (*part)()) {
    pthread_mutex_lock(&mutexes[fixed ? 0 : thread]);
    part();
    pthread_mutex_unlock(&mutexes[fixed ? 0 : thread]);
  });
}

void bySpinLock(bool fixed) {
  pthread_spinlock_t locks[2];
  for (pthread_spinlock_t& lock : locks) pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  throughGate([&](int thread, void (*part)()) {
    pthread_spin_lock(&locks[fixed ? 0 : thread]);
    part();
    pthread_spin_unlock(&locks[fixed ? 0 : thread]);
  });
}

// A writer comes after a reader, but a reader does not.
void byReadLock(bool fixed) {
  std::shared_mutex mutex;
  throughGate([&](int thread, void (*part)()) {
    const bool writes = fixed && thread == 1;
    writes ? mutex.lock() : mutex.lock_shared();
    part();
    writes ? mutex.unlock() : mutex.unlock_shared();
  });
}

// Either thread may run all its calls first. Only with the fix can the other not come between them.
void bothThreads(bool fixed, const std::function<void(int thread)>& calls) {
  std::mutex mutex;
  const auto run = [&](int thread) {
    std::unique_lock lock(mutex, std::defer_lock);
    if (fixed) lock.lock();
    calls(thread);
  };
  inTurn([&] { run(0); }, [&] { run(1); });
}

void crossedLaunches(bool fixed) {
  cudaStream_t streams[] = {newStream(), newStream()};
  int* arrived = deviceInts(4);
  bothThreads(fixed, [&](int thread) {
    meet<<<1, 1, 0, streams[0]>>>(arrived + 2 * thread, 0);
    meet<<<1, 1, 0, streams[1]>>>(arrived + 2 * thread, 1);
  });
  produce();
  consume();
}

void sharedScratch(bool fixed) {
  cudaStream_t stream = newStream();
  int* results[] = {consumed, deviceInts()};
  bothThreads(fixed, [&](int thread) {
    assign<<<1, kLanes, 0, stream>>>(produced, 7 + thread);
    copy<<<1, kLanes, 0, stream>>>(produced, results[thread]);  // reads the scratch
  });
}

void sharedEvent(bool fixed) {
  cudaEvent_t event = newEvent();
  cudaStream_t streams[][2] = {{newStream(), newStream()}, {newStream(), newStream()}};
  bothThreads(fixed, [&](int thread) {
    assign<<<1, kLanes, 0, streams[thread][0]>>>(produced + kLanes * thread, 7);
    check(cudaEventRecord(event, streams[thread][0]));
    check(cudaStreamWaitEvent(streams[thread][1], event));
    copy<<<1, kLanes, 0, streams[thread][1]>>>(produced + kLanes * thread, consumed + kLanes * thread);
  });
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(bool)> cases = {{"once", byOnce},
                                                       {"c11Once", byC11Once},
                                                       {"static", byStatic},
                                                       {"c11Mutex", byC11Mutex},
                                                       {"c11Condition", byC11Condition},
                                                       {"c11Join", byC11Join},
                                                       {"privateMutex", byPrivateMutex},
                                                       {"spinLock", bySpinLock},
                                                       {"readLock", byReadLock},
                                                       {"crossedLaunches", crossedLaunches},
                                                       {"sharedScratch", sharedScratch},
                                                       {"sharedEvent", sharedEvent}};
  produced = deviceInts();
  consumed = deviceInts();
  cases.at(words[1])(count > 2);
  return judge(consumed, kLanes, [](int) { return 7; });
}
