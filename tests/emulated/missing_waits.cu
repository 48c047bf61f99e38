// `missing_waits NAME [fixed]`: races between operations, where it matters how many findings they make and at which
// lines. A comment names each line that a test looks for.
#include <map>
#include <string>
#include <thread>

#include "kernels/gallery/gallery.cuh"

constexpr int kPart = 32;

bool fixed = false;

__global__ void fill(int* values, int value) { values[threadIdx.x] = value; }
__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void ignore(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x] < 0; }

void orderIfFixed(cudaStream_t first, cudaStream_t second) {
  if (!fixed) return;
  cudaEvent_t event = newEvent();
  check(cudaEventRecord(event, first));
  check(cudaStreamWaitEvent(second, event));
}

void twentyPairs(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  fill<<<1, kPart, 0, one>>>(a, 1);
  fill<<<1, kPart, 0, one>>>(a + kPart, 2);
  fill<<<1, kPart, 0, one>>>(a + 2 * kPart, 3);
  fill<<<1, kPart, 0, one>>>(a + 3 * kPart, 4);  // last of four
  orderIfFixed(one, two);
  copy<<<1, 4 * kPart, 0, two>>>(a, b);  // first of five
  copy<<<1, 4 * kPart, 0, two>>>(a, b + 4 * kPart);
  copy<<<1, 4 * kPart, 0, two>>>(a, b + 8 * kPart);
  copy<<<1, 4 * kPart, 0, two>>>(a, b + 12 * kPart);
  copy<<<1, 4 * kPart, 0, two>>>(a, b + 16 * kPart);
}

// The wait belongs between two launches that share no byte. Only the second pair can change a result.
void crossedPairs(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  fill<<<1, kPart, 0, one>>>(a, 1);
  fill<<<1, kPart, 0, one>>>(a + kPart, 2);  // crossed producer
  orderIfFixed(one, two);
  ignore<<<1, kPart, 0, two>>>(a, b);                // harmless consumer
  copy<<<1, kPart, 0, two>>>(a + kPart, b + kPart);  // harmed consumer
}

void twoWaits(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  fill<<<1, kPart, 0, one>>>(a, 1);
  orderIfFixed(one, two);
  copy<<<1, kPart, 0, two>>>(a, b);
  fill<<<1, kPart, 0, one>>>(a + kPart, 2);
  orderIfFixed(one, two);
  copy<<<1, kPart, 0, two>>>(a + kPart, b + kPart);
}

void twoConsumers(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  cudaStream_t three = newStream();
  fill<<<1, kPart, 0, one>>>(a, 1);
  orderIfFixed(one, two);
  orderIfFixed(one, three);
  copy<<<1, kPart, 0, two>>>(a, b);
  copy<<<1, kPart, 0, three>>>(a, b + kPart);
}

inline void copyOn(cudaStream_t stream, const int* from, int* to) {
  copy<<<1, kPart, 0, stream>>>(from, to);  // in the helper
}

void helperMisusedTwice(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  fill<<<1, kPart, 0, one>>>(a, 1);
  copyOn(one, a, a + kPart);
  orderIfFixed(one, two);
  copyOn(two, a + kPart, b);  // first misuse
  copyOn(one, a, a + 2 * kPart);
  orderIfFixed(one, two);
  copyOn(two, a + 2 * kPart, b + kPart);  // second misuse
  check(cudaGetLastError());
}

inline void handOver(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  fill<<<1, kPart, 0, one>>>(a, 1);
  orderIfFixed(one, two);
  copy<<<1, kPart, 0, two>>>(a, b);  // the helper's own
  check(cudaGetLastError());
}

void brokenHelper(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  handOver(a, b, one, two);
  handOver(a + kPart, b + kPart, one, two);
  handOver(a + 2 * kPart, b + 2 * kPart, one, two);
}

// The consumer waits for the producer, but the next turn's producer does not wait for the consumer.
void nextTurn(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  cudaEvent_t filled = newEvent();
  for (int turn = 0; turn < 3; ++turn) {
    fill<<<1, kPart, 0, one>>>(a, turn + 1);  // overwrites
    check(cudaEventRecord(filled, one));
    check(cudaStreamWaitEvent(two, filled));
    copy<<<1, kPart, 0, two>>>(a, b + turn * kPart);  // still reads
    orderIfFixed(two, one);
  }
}

void bothDirections(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  for (int turn = 0; turn < 3; ++turn) {
    fill<<<1, kPart, 0, one>>>(a, turn + 1);
    orderIfFixed(one, two);
    copy<<<1, kPart, 0, two>>>(a, b + turn * kPart);
    orderIfFixed(two, one);
  }
}

void capturedBranches(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  cudaEvent_t event = newEvent();
  check(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  check(cudaEventRecord(event, one));
  check(cudaStreamWaitEvent(two, event));
  crossedPairs(a, b, one, two);
  check(cudaEventRecord(event, two));
  check(cudaStreamWaitEvent(one, event));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(one, &graph));
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphLaunch(executable, one));
}

// An event alone would not do, since nothing puts its record before the wait.
void twoThreads(int* a, int* b, cudaStream_t one, cudaStream_t two) {
  std::thread producer([=] {
    fill<<<1, kPart, 0, one>>>(a, 1);
    check(cudaGetLastError());
  });
  if (fixed) producer.join();
  otherHostWork();
  orderIfFixed(one, two);
  copy<<<1, kPart, 0, two>>>(a, b);
  if (!fixed) producer.join();
}

template <class T>
__global__ void ofTemplate(T* value) {
  *value = 1;
}
extern "C" __global__ void ofC(int* value) { *value = 1; }
static __global__ void ofFile(int* value) { *value = 1; }

// Its name looks like one of the runtime's.
void cudaLaunchEachKind(int* a, int*, cudaStream_t one, cudaStream_t) {
  const cudaLaunchConfig_t configuration{1, 1, 0, one, nullptr, 0};
  ofTemplate<<<1, 1, 0, one>>>(a);  // each kind
  ofC<<<1, 1, 0, one>>>(a);
  ofFile<<<1, 1, 0, one>>>(a);
  check(cudaLaunchKernelEx(&configuration, ofTemplate<int>, a));
}

int main(int count, char** words) {
  const std::map<std::string, void (*)(int*, int*, cudaStream_t, cudaStream_t)> cases = {
      {"twentyPairs", twentyPairs},
      {"crossedPairs", crossedPairs},
      {"twoWaits", twoWaits},
      {"twoConsumers", twoConsumers},
      {"helperMisusedTwice", helperMisusedTwice},
      {"brokenHelper", brokenHelper},
      {"nextTurn", nextTurn},
      {"bothDirections", bothDirections},
      {"capturedBranches", capturedBranches},
      {"twoThreads", twoThreads},
      {"eachKind", cudaLaunchEachKind}};
  fixed = count > 2;
  int* a = deviceInts();
  int* b = deviceInts();
  cudaStream_t one = newStream();
  cases.at(words[1])(a, b, one, newStream());
  std::vector<int> result(kCount);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(result.data(), b, kBytes, cudaMemcpyDeviceToHost));
}
