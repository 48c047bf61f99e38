// One thread records an event and another waits for it. A wait that is made before the record waits for nothing.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

int main() {
  int* values = deviceInts();
  int* doubled = deviceInts();
  cudaStream_t producer = newStream();
  cudaStream_t consumer = newStream();
  cudaEvent_t produced = newEvent();
  std::mutex mutex;
  std::condition_variable changed;
  bool recorded = false;

  std::thread other([&] {
    otherHostWork();
    if (FIXED) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return recorded; });
    }
    check(cudaStreamWaitEvent(consumer, produced));
    consume<<<1, kCount, 0, consumer>>>(values, doubled);
    check(cudaGetLastError());
  });
  produce<<<1, kCount, 0, producer>>>(values);
  check(cudaEventRecord(produced, producer));
  {
    const std::lock_guard lock(mutex);
    recorded = true;
  }
  changed.notify_one();
  other.join();
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
