// What the runtime says of the device and its kernels, and the calls that it turns down.
#include <string>
#include <thread>

#include "tests/emulated/cases.cuh"

// The call failed so, and only reading the last error clears it.
bool failsWith(cudaError_t wanted, cudaError_t result) {
  return result == wanted && cudaPeekAtLastError() == wanted && cudaGetLastError() == wanted &&
         cudaGetLastError() == cudaSuccess;
}

int attribute(cudaDeviceAttr name) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, 0));
  return value;
}

void device() {
  int count = 0;
  cudaDeviceProp properties{};
  check(cudaGetDeviceCount(&count));
  check(cudaGetDeviceProperties(&properties, 0));
  expect(count >= 1 && properties.major >= 9 && properties.warpSize == 32 && properties.maxThreadsPerBlock == 1024);
  expect(attribute(cudaDevAttrMultiProcessorCount) == properties.multiProcessorCount);
  expect(failsWith(cudaErrorInvalidDevice, cudaSetDevice(count)));
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total));
  expect(free <= total && total == properties.totalGlobalMem);
  expect(std::string(cudaGetErrorName(cudaErrorNotReady)) == "cudaErrorNotReady");
  expect(std::string(cudaGetErrorString(cudaErrorMemoryAllocation)) == "out of memory");
}

__device__ int word;

void badMemory() {
  const OnDevice<int> four(4);
  int host[8] = {};
  void* pointer = nullptr;
  expect(failsWith(cudaErrorMemoryAllocation, cudaMalloc(&pointer, std::size_t{1} << 46)));
  expect(failsWith(cudaErrorInvalidValue, cudaMalloc(nullptr, 4)));
  expect(failsWith(cudaErrorInvalidValue, cudaFree(host)));
  expect(failsWith(cudaErrorInvalidValue, cudaFree(four.get() + 1)));
  expect(failsWith(cudaErrorInvalidValue, cudaMemcpy(host, four.get(), sizeof host, cudaMemcpyDeviceToHost)));
  expect(failsWith(cudaErrorInvalidValue, cudaMemset(four.get(), 0, sizeof host)));
  expect(failsWith(cudaErrorInvalidPitchValue, cudaMemcpy2D(host, 4, four.get(), 4, 8, 2, cudaMemcpyDefault)));
  expect(failsWith(cudaErrorInvalidValue, cudaMemcpyToSymbol(word, host, sizeof host)));
  expect(failsWith(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(host, host, 4)));
  expect(failsWith(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(host)));
  expect(four.values() == std::vector(4, 0));
}

constexpr int kBoundedThreads = 128;
constexpr int kLargeShared = 100 * 1024;

__global__ void __launch_bounds__(kBoundedThreads) useShared(int* result, int index) {
  __shared__ int fixed[256];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x] = dynamic[index - threadIdx.x] = static_cast<int>(threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) *result = fixed[5] + dynamic[index - 6];
}

void kernelLimits() {
  const OnDevice<int> result(1);
  const auto launch = [&](int blocks, int threads, int shared) {
    useShared<<<blocks, threads, shared>>>(result.get(), shared / 4 - 1);
    return cudaGetLastError();
  };
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, useShared));
  expect(attributes.sharedSizeBytes == 1024 && attributes.maxThreadsPerBlock == kBoundedThreads);
  expect(launch(0, 32, 1024) != cudaSuccess && launch(1, 2048, 1024) != cudaSuccess);
  expect(launch(1, 2 * kBoundedThreads, 1024) != cudaSuccess && launch(1, 32, kLargeShared) == cudaErrorInvalidValue);
  check(cudaFuncSetAttribute(useShared, cudaFuncAttributeMaxDynamicSharedMemorySize, kLargeShared));
  check(launch(1, 32, kLargeShared));
  expect(result.values()[0] == 11);

  int blocks = 0, threads = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, useShared, 32, kLargeShared));
  expect(blocks == attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / (kLargeShared + 2048));
  check(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, useShared));
  expect(threads == kBoundedThreads);
  int* pointer = result.get();
  void* arguments[] = {&pointer, &threads};
  expect(failsWith(cudaErrorCooperativeLaunchTooLarge,
                   cudaLaunchCooperativeKernel(useShared, blocks + 1, threads, arguments)));
}

void badOrder() {
  const Stream stream;
  cudaEvent_t never = nullptr;
  float milliseconds = 0;
  check(cudaEventCreate(&never));
  check(cudaEventSynchronize(never));
  expect(failsWith(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, never, never)));
  cudaGraph_t graph = nullptr;
  expect(failsWith(cudaErrorIllegalState, cudaStreamEndCapture(stream, &graph)));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  expect(failsWith(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream)));
  expect(failsWith(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph)));
  check(cudaStreamSynchronize(stream));
}

void errorsOfEachThread() {
  expect(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  std::thread([] { check(cudaGetLastError()); }).join();
  expect(cudaGetLastError() == cudaErrorInvalidDevice);
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"device", device},
                   {"bad-memory", badMemory},
                   {"kernel-limits", kernelLimits},
                   {"bad-order", badOrder},
                   {"errors-of-each-thread", errorsOfEachThread}});
}
