// `drift NAME [fixed]`: jobs whose results vary by themselves, alone and beside a real bug.
#include <map>
#include <string>

#include "kernels/gallery/gallery.cuh"

constexpr int kBlocks = 8;
constexpr int kThreads = 128;

__global__ void accumulate(float* sum) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(sum, (index / 32 % 2 == 0 ? 1e6F : -1e6F) / static_cast<float>(1 + index * 2654435761U % 1000));
}

// Its terms cancel, so that all of the sum is rounding.
__global__ void cancel(float* sum) {
  const float size = 1e7F / static_cast<float>(3 + (blockIdx.x / 2 * blockDim.x + threadIdx.x) * 2654435761U % 1000);
  atomicAdd(sum, blockIdx.x % 2 == 0 ? size : -size);
}

// As CUDA's guide adds doubles. Without the swap it is a lost update.
__global__ void addBySwapping(int* total, bool swaps) {
  int seen = *total;
  if (!swaps) atomicExch(total, seen + 1);
  for (int guess = ~seen; swaps && guess != seen;) {
    guess = seen;
    seen = atomicCAS(total, guess, guess + 1);
  }
}

// The last digit of the sum becomes all of an integer.
__global__ void amplify(const float* sum, int* noise) {
  noise[threadIdx.x] = static_cast<int>((__float_as_uint(*sum) + threadIdx.x) * 2654435761U >> 8);
}

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }
__global__ void combine(const int* values, int* noise) { noise[threadIdx.x] += values[threadIdx.x]; }

__global__ void rotate(int* noise, bool fixed) {
  __shared__ volatile int tile[kThreads];
  tile[threadIdx.x] = noise[threadIdx.x];
  if (fixed) __syncthreads();
  noise[threadIdx.x] = tile[(threadIdx.x + kThreads - 32) % kThreads];
}

__global__ void append(int* count, int* list) { list[atomicAdd(count, 1)] = static_cast<int>(threadIdx.x); }

__global__ void overrun(const int* noise, int* nowhere) { *nowhere = *noise; }

int* noiseOn(cudaStream_t stream) {
  auto* sum = reinterpret_cast<float*>(deviceInts(1));
  int* noise = deviceInts(kThreads);
  accumulate<<<kBlocks, kThreads, 0, stream>>>(sum);
  amplify<<<1, kThreads, 0, stream>>>(sum, noise);
  return noise;
}

int show(const int* onDevice) {
  std::vector<int> values(kThreads);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(values.data(), onDevice, kThreads * sizeof(int), cudaMemcpyDeviceToHost));
  std::printf("%d\n", values.back());
  return 0;
}

// A side stream produces what the main one adds to `into`.
void addFromSideStream(int* values, int* into, cudaStream_t main, bool fixed) {
  cudaStream_t side = newStream();
  cudaEvent_t produced = newEvent();
  produce<<<1, kThreads, 0, side>>>(values);
  check(cudaEventRecord(produced, side));
  otherHostWork();
  if (fixed) check(cudaStreamWaitEvent(main, produced));
  combine<<<1, kThreads, 0, main>>>(values, into);
}

int alone(bool /*fixed*/) { return show(noiseOn(newStream())); }

int cancelling(bool /*fixed*/) {
  int* sum = deviceInts(kThreads);
  cancel<<<kBlocks, kThreads>>>(reinterpret_cast<float*>(sum));
  return show(sum);
}

int beforeRace(bool fixed) {
  cudaStream_t main = newStream();
  int* values = deviceInts(kThreads);
  int* noise = noiseOn(main);
  addFromSideStream(values, noise, main, fixed);
  return show(noise);
}

int beforeKernelBug(bool fixed) {
  int* noise = noiseOn(nullptr);
  rotate<<<1, kThreads>>>(noise, fixed);
  return show(noise);
}

// The second output has nothing to do with the sum.
int besideOtherOutput(bool fixed) {
  int* values = deviceInts(kThreads);
  show(noiseOn(nullptr));
  produce<<<1, kThreads>>>(values);
  rotate<<<1, kThreads>>>(values, fixed);
  return show(values);
}

int beforeFault(bool /*fixed*/) {
  int* noise = noiseOn(nullptr);
  show(noise);
  overrun<<<1, 1>>>(noise, nullptr);
  return cudaDeviceSynchronize() == cudaSuccess;
}

int swapping(bool fixed) {
  int* total = deviceInts(kThreads);
  addBySwapping<<<2, 64>>>(total, fixed);
  return show(total);
}

int appending(bool /*fixed*/) {
  int* list = deviceInts(kThreads);
  append<<<1, kThreads>>>(deviceInts(1), list);
  return show(list);
}

// Nothing drifts, and no output shows the race: its result stays on the device, or with "fixed" is overwritten.
int unseenResult(bool isOverwritten) {
  cudaStream_t main = newStream();
  int* values = deviceInts(kThreads);
  int* result = deviceInts(kThreads);
  addFromSideStream(values, result, main, false);
  if (isOverwritten) check(cudaMemsetAsync(result, 0, kThreads * sizeof(int), main));
  return cudaDeviceSynchronize();
}

int main(int count, char** words) {
  const std::map<std::string, int (*)(bool)> cases = {{"alone", alone},
                                                      {"cancelling", cancelling},
                                                      {"beforeRace", beforeRace},
                                                      {"beforeKernelBug", beforeKernelBug},
                                                      {"besideOtherOutput", besideOtherOutput},
                                                      {"beforeFault", beforeFault},
                                                      {"appending", appending},
                                                      {"swapping", swapping},
                                                      {"unseenResult", unseenResult}};
  return cases.at(words[1])(count > 2);
}
