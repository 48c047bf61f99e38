// Each case ends the device's work for good, so name just one. Some would hang a GPU.
#include <cassert>

#include "tests/emulated/cases.cuh"

constexpr int kCount = 100;

// Every later call fails too, and reading the error does not clear it.
void expectSticky(cudaError_t wanted) {
  void* pointer = nullptr;
  expect(cudaDeviceSynchronize() == wanted && cudaGetLastError() == wanted && cudaMalloc(&pointer, 4) == wanted);
  std::printf("sticky %s\n", cudaGetErrorName(wanted));
  std::exit(3);
}

int* allocate() {
  int* values = nullptr;
  check(cudaMalloc(&values, kCount * sizeof(int)));
  return values;
}

__global__ void overrun(int* values) {
  if (globalThread() <= kCount) values[globalThread()] = 1;  // the store that faults
}

void outOfBounds() {
  overrun<<<2, 64>>>(allocate());
  expectSticky(cudaErrorIllegalAddress);
}

void useAfterFree() {
  int* values = allocate();
  check(cudaFree(values));
  overrun<<<1, 1>>>(values);
  expectSticky(cudaErrorIllegalAddress);
}

void misaligned() {
  overrun<<<1, 1>>>(reinterpret_cast<int*>(reinterpret_cast<char*>(allocate()) + 2));
  expectSticky(cudaErrorMisalignedAddress);
}

__global__ void insist() { assert(threadIdx.x != 5); }

void failedAssert() {
  insist<<<1, 32>>>();
  expectSticky(cudaErrorAssert);
}

__global__ void meetApart() {
  if (threadIdx.x < 32) {  // NOLINT(bugprone-branch-clone): it does not read asm
    asm volatile("bar.sync 1, 64;");
  } else {
    asm volatile("bar.sync 2, 64;");
  }
}

void deadlock() {
  meetApart<<<1, 64>>>();
  check(cudaDeviceSynchronize());
}

__global__ void broadcast(int* values) { asm volatile("multimem.st.b32 [%0], 1;" ::"l"(values)); }

void missingInstruction() {
  broadcast<<<1, 1>>>(allocate());
  check(cudaDeviceSynchronize());
}

void missingFunction() {
  allocate();
  check(cudaGraphicsUnregisterResource(nullptr));
}

int main(int argc, char** argv) {
  expect(argc == 2);
  return runCases(argc, argv,
                  {{"out-of-bounds", outOfBounds},
                   {"use-after-free", useAfterFree},
                   {"misaligned", misaligned},
                   {"assert", failedAssert},
                   {"deadlock", deadlock},
                   {"missing-instruction", missingInstruction},
                   {"missing-function", missingFunction}});
}
