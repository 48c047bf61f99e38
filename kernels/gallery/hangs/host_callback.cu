// A callback takes a lock, which the main thread holds while it waits for the callback's stream.
#include <mutex>

#include "kernels/gallery/hangs/hangs.cuh"

struct Log {
  std::timed_mutex mutex;
  int entries = 0;
};

static void addEntry(void* argument) {
  Log& log = *static_cast<Log*>(argument);
  const std::unique_lock lock(log.mutex, std::chrono::microseconds(Backstop::kMicroseconds));
  if (lock.owns_lock()) ++log.entries;
}

int main() {
  Log log;
  cudaStream_t stream = newStream();
  std::unique_lock lock(log.mutex);
  otherWork<<<1, 1, 0, stream>>>();
  check(cudaLaunchHostFunc(stream, addEntry, &log));
  if (FIXED) lock.unlock();
  check(cudaStreamSynchronize(stream));
  return judge({log.entries}, [](int) { return 1; });
}
