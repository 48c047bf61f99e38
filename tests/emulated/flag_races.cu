// `flag_races NAME [fixed]`: two streams that flags in memory seem to order. Only with the second word do they.
#include <map>
#include <string>

#include "kernels/gallery/gallery.cuh"

constexpr int kThreads = 32;

__device__ void dawdle(bool slow) {
  for (int i = 0; slow && i < 600; ++i) __nanosleep(1'000'000);
}

__device__ void await(const volatile int* flag) {
  for (const Deadline timeout(2'000'000); *flag == 0 && !timeout.passed();) {
  }
  __threadfence();
}

__global__ void publish(int* values, int* flag, bool slow) {
  dawdle(slow);
  values[threadIdx.x] = 1;
  __syncthreads();
  __threadfence();
  if (threadIdx.x == 0 && flag != nullptr) atomicExch(flag, 1);
}

__global__ void copy(const int* values, int* copied, const int* flag, bool slow) {
  if (flag != nullptr) await(flag);
  dawdle(slow);
  copied[threadIdx.x] = values[threadIdx.x];
}

__global__ void relay(const int* from, int* to) {
  await(from);
  atomicExch(to, 1);
}

__global__ void countAndStore(int* calls, int* value) {
  atomicAdd(calls, 1);
  *value = 1;
}

__global__ void addUnderLock(int* lock, int* total, bool unlocksAtomically) {
  for (const Deadline timeout(2'000'000); atomicCAS(lock, 0, 1) != 0 && !timeout.passed();) {
  }
  __threadfence();
  *total += 1;
  __threadfence();
  if (unlocksAtomically) {
    atomicExch(lock, 0);
  } else {
    *lock = 0;  // plain unlock
  }
}

__global__ void appendUnderLock(int* lock, int* list, int value, bool isInside) {
  for (const Deadline timeout(2'000'000); atomicCAS(lock, 0, 1) != 0 && !timeout.passed();) {
  }
  __threadfence();
  if (isInside) list[++list[0]] = value;
  __threadfence();
  atomicExch(lock, 0);
  if (!isInside) list[0] += value;
}

__global__ void publishOne(int* values, int* flag, bool fences) {
  values[0] = 1;
  if (fences) __threadfence();
  atomicExch(flag, 1);
}

struct Job {
  int* values = deviceInts(kThreads);
  int* copied = deviceInts(kThreads);
  int* flags = deviceInts(2);
  cudaStream_t first = newStream();
  cudaStream_t second = newStream();
};

void slowSide(const Job& job, bool fixed, bool readerIsSlow) {
  int* flag = fixed ? job.flags : nullptr;
  publish<<<1, kThreads, 0, job.first>>>(job.values, flag, !readerIsSlow);
  copy<<<1, kThreads, 0, job.second>>>(job.values, job.copied, flag, readerIsSlow);
}

// The reader does wait, but for a third stream. Only the fixed one passes the writer's flag on.
void otherFlag(const Job& job, bool fixed) {
  copy<<<1, kThreads, 0, job.second>>>(job.values, job.copied, job.flags + 1, false);
  publish<<<1, kThreads, 0, job.first>>>(job.values, job.flags, false);
  if (fixed) {
    relay<<<1, 1, 0, newStream()>>>(job.flags, job.flags + 1);
  } else {
    publish<<<1, kThreads, 0, newStream()>>>(deviceInts(kThreads), job.flags + 1, false);
  }
}

void sharedCounter(const Job& job, bool fixed) {
  countAndStore<<<1, 1, 0, job.first>>>(job.flags, job.values);
  countAndStore<<<1, 1, 0, job.second>>>(job.flags, job.values + (fixed ? 1 : 0));
}

void sharedLock(const Job& job, bool fixed) {
  for (cudaStream_t stream : {job.first, job.second}) addUnderLock<<<1, 1, 0, stream>>>(job.flags, job.values, fixed);
}

// The fixed list does follow the order in which the lock is taken.
void pastUnlock(const Job& job, bool fixed) {
  appendUnderLock<<<1, 1, 0, job.first>>>(job.flags, job.values, 5, fixed);
  appendUnderLock<<<1, 1, 0, job.second>>>(job.flags, job.values, 7, fixed);
  std::vector<int> list(3);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(list.data(), job.values, list.size() * sizeof(int), cudaMemcpyDeviceToHost));
}

void noFence(const Job& job, bool fixed) {
  publishOne<<<1, 1, 0, job.first>>>(job.values, job.flags, fixed);
  copy<<<1, kThreads, 0, job.second>>>(job.values, job.copied, job.flags, false);
}

int main(int count, char** words) {
  const std::map<std::string, void (*)(const Job&, bool)> cases = {
      {"slowWriter", [](const Job& job, bool fixed) { slowSide(job, fixed, false); }},
      {"slowReader", [](const Job& job, bool fixed) { slowSide(job, fixed, true); }},
      {"otherFlag", otherFlag},
      {"pastUnlock", pastUnlock},
      {"noFence", noFence},
      {"sharedCounter", sharedCounter},
      {"sharedLock", sharedLock}};
  cases.at(words[1])(Job(), count > 2);
  return cudaDeviceSynchronize();
}
