// The tests build this in many ways. It prints what it sees of the device, and then does what its argument names.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

extern "C" [[gnu::weak]] int startLibrary(void**);

// The user's own, though its name is like the runtime's.
extern "C" [[gnu::noinline]] void cudaCheck(cudaError_t result) {
  if (result != cudaSuccess) std::printf("failed: %s\n", cudaGetErrorName(result));
}

__managed__ int compiledFor;

__global__ void noteArchitecture() {
#ifdef __CUDA_ARCH__
  compiledFor = __CUDA_ARCH__ / 10;
#endif
}

__global__ void store(int* place, int value) { *place = value; }

void describeDevice() {
  cudaDeviceProp properties{};
  cudaFuncAttributes kernel{};
  int major = 0;
  cudaCheck(cudaGetDeviceProperties(&properties, 0));
  cudaCheck(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  cudaCheck(cudaFuncGetAttributes(&kernel, noteArchitecture));
  noteArchitecture<<<1, 1>>>();
  cudaCheck(cudaDeviceSynchronize());
  std::printf("device %d.%d, major %d, binary %d, PTX %d, ran %d\n", properties.major, properties.minor, major,
              kernel.binaryVersion, kernel.ptxVersion, compiledFor);
  std::fflush(stdout);
}

void race() {
  int* place = nullptr;
  cudaStream_t stream = nullptr;
  cudaCheck(cudaMalloc(&place, sizeof *place));
  cudaCheck(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  store<<<1, 1>>>(place, 1);             // the first store
  store<<<1, 1, 0, stream>>>(place, 2);  // the second store
  cudaCheck(cudaDeviceSynchronize());
  int value = 0;
  cudaCheck(cudaMemcpy(&value, place, sizeof value, cudaMemcpyDeviceToHost));
}

int main(int argc, char** argv) {
  const auto asked = [&](const char* word) { return argc > 1 && std::strcmp(argv[1], word) == 0; };
  if (asked("fork") && fork() != 0) wait(nullptr);
  describeDevice();
  if (asked("exec")) execl(argv[0], argv[0], nullptr);
  if (asked("race")) race();
  if (asked("library")) std::printf("library %d\n", startLibrary(nullptr));
  if (asked("missing-function")) cudaGraphicsUnregisterResource(nullptr);
}
