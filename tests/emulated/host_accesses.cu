// `host_accesses NAME [fixed]`: the host works on memory that the device is using. Without the second word, each has a
// race.
#include <map>
#include <string>

#include "kernels/gallery/gallery.cuh"

constexpr int kLanes = 32;

__global__ void fill(int* values) { values[threadIdx.x] = 7; }
__global__ void tally(int* total) { atomicAdd(total, 1); }
__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }

__global__ void raiseVolatile(volatile int* flag) { *flag = 1; }

__global__ void fillAndRaise(int* values, int* flag) {
  values[threadIdx.x] = 7;
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) atomicExch_system(flag, 1);
}

__global__ void copyAfterFlag(const volatile int* flag, const int* from, int* to) {
  for (const Deadline limit(2'000'000); *flag == 0 && !limit.passed();) {
  }
  __threadfence_system();
  to[threadIdx.x] = from[threadIdx.x];
}

// Adds to `words[0]` before and after the host does, whose turn begins with `words[1]` and ends with `words[2]`. Then
// it sets `words[3]`.
__global__ void addAroundHost(int* words, int* found) {
  volatile int* turn = words + 1;
  atomicAdd_system(words, 1);
  *turn = 1;
  for (const Deadline limit(2'000'000); turn[1] == 0 && !limit.passed();) {
  }
  *found = atomicAdd_system(words, 1);
  turn[2] = 1;
}

// Asks the host, and waits for each answer. It has no clock, so it is for the CPU engine only.
__global__ void ask(volatile int* question, const volatile int* answer, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    *question = round;
    while (*answer != -round) {  // the wait for the host
    }
  }
}

namespace {

volatile int lastRead;

int* mappedInts(int count = kCount) {
  int* values = nullptr;
  check(cudaMallocHost(&values, count * sizeof(int)));
  for (int i = 0; i < count; ++i) values[i] = 0;
  return values;
}

int* managedInts() {
  int* values = nullptr;
  check(cudaMallocManaged(&values, kBytes));
  for (int i = 0; i < kCount; ++i) values[i] = 0;
  return values;
}

void poll(const volatile int* flag) {
  while (*flag == 0) usleep(100);
}

void readOutput(int* values, bool fixed) {
  fill<<<1, kLanes>>>(values);
  if (fixed) check(cudaDeviceSynchronize());
  lastRead = values[3];  // the early read
}

// The host first writes and reads other bytes of the same page.
void readBeside(bool fixed) {
  volatile int* values = mappedInts();
  fill<<<1, kLanes>>>(const_cast<int*>(values) + kLanes);
  values[3 * kLanes] = 1;
  for (int i = 0; i < (fixed ? kLanes : kLanes + 1); ++i) lastRead = values[i];
}

// Atomics with the scope of the device are no flag.
void readTotal(bool fixed) {
  int* total = mappedInts();
  tally<<<1, kLanes>>>(total);
  if (fixed) check(cudaDeviceSynchronize());
  lastRead = *total;
}

void readAfterFlag(bool fixed) {
  int* values = mappedInts();
  int* flag = mappedInts();
  fillAndRaise<<<1, kLanes>>>(values, flag);
  if (fixed) poll(flag);
  lastRead = values[3];
}

// A flag speaks for the earlier work of its stream, and for no other.
void readAfterLaterFlag(bool fixed) {
  int* values = mappedInts();
  int* flag = mappedInts();
  cudaStream_t streams[] = {newStream(), newStream()};
  fill<<<1, kLanes, 0, streams[0]>>>(values);
  raiseVolatile<<<1, 1, 0, streams[fixed ? 0 : 1]>>>(flag);
  poll(flag);
  lastRead = values[3];
}

// System calls work on a buffer that a kernel reaches.
void sendOutput(bool fixed) {
  int* values = mappedInts();
  int ends[2];
  check(pipe(ends));
  fill<<<1, kLanes>>>(values);
  check(write(ends[1], values + (fixed ? kLanes : 0), sizeof(int)) != sizeof(int));
  check(cudaStreamSynchronize(newStream()));
  check(read(ends[0], values + 2 * kLanes, sizeof(int)) != sizeof(int));
}

void writeAmongCalls(int* values, bool fixed) {
  cudaStream_t other = newStream();
  cudaEvent_t event = newEvent();
  check(cudaEventRecord(event, other));
  check(cudaEventSynchronize(event));  // the call before
  otherHostWork();
  values[fixed ? kLanes : 3] = 9;
  check(cudaEventRecord(event, other));  // the call after
  check(cudaEventSynchronize(event));
}

void writeUpload(bool fixed) {
  int* values = mappedInts();
  check(cudaMemcpyAsync(deviceInts(), values, kLanes * sizeof(int), cudaMemcpyHostToDevice, newStream()));
  writeAmongCalls(values, fixed);
}

void writeInput(bool fixed) {
  int* values = mappedInts();
  int* copied = deviceInts();
  copy<<<1, kLanes, 0, newStream()>>>(values, copied);
  writeAmongCalls(values, fixed);
}

// No race. The flag lies before the input, and a call comes between them and the sync.
void feedKernel(bool /*fixed*/) {
  volatile int* words = mappedInts(2 * kCount);
  int* copied = deviceInts();
  copyAfterFlag<<<1, 1, 0, newStream()>>>(words, const_cast<int*>(words) + kCount, copied);
  words[kCount] = 5;
  words[0] = 1;
  newEvent();
  check(judge(copied, 1, [](int) { return 5; }));
}

// No race. With the second word, the host adds before the launch.
void addTogether(bool apart) {
  int* words = managedInts();
  int* found = deviceInts();
  if (apart) __atomic_fetch_add(words, 10, __ATOMIC_SEQ_CST);
  addAroundHost<<<1, 1>>>(words, found);  // the launch with atomics
  poll(words + 1);
  if (!apart) __atomic_fetch_add(words, 10, __ATOMIC_SEQ_CST);
  __atomic_store_n(words + 2, 1, __ATOMIC_SEQ_CST);
  poll(words + 3);
  check(judge(found, 1, [](int) { return 11; }));
  check(*words != 12);
}

// No race and no hang, but the trace keeps only the last answer.
void converseIn(volatile int* question, bool inOneWord) {
  constexpr int kRounds = 3;
  volatile int* answer = inOneWord ? question : question + 1;
  ask<<<1, 1>>>(question, answer, kRounds);
  for (int round = 1; round <= kRounds; ++round) {
    while (*question != round) usleep(100);
    *answer = -round;
  }
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(bool)> cases = {
      {"mapped", [](bool fixed) { readOutput(mappedInts(), fixed); }},
      {"managed", [](bool fixed) { readOutput(managedInts(), fixed); }},
      {"beside", readBeside},
      {"total", readTotal},
      {"flag", readAfterFlag},
      {"laterFlag", readAfterLaterFlag},
      {"send", sendOutput},
      {"writeUpload", writeUpload},
      {"writeInput", writeInput},
      {"feed", feedKernel},
      {"converseMapped", [](bool inOneWord) { converseIn(mappedInts(), inOneWord); }},
      {"converseManaged", [](bool inOneWord) { converseIn(managedInts(), inOneWord); }},
      {"addTogether", addTogether}};
  cases.at(words[1])(count > 2);
  check(cudaDeviceSynchronize());
}
