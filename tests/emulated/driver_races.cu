// A program of the driver API alone, as nvcc builds it by default. Its argument names the ordering that it leaves out,
// or something else that it calls.
#include <cuda.h>
#include <dlfcn.h>

#include <string_view>
#include <vector>

#include "tests/emulated/nvrtc.cuh"

constexpr unsigned kCount = 64;

constexpr const char* kSource =
    R"(extern "C" __global__ void produce(int* values) { values[threadIdx.x] = threadIdx.x; }
extern "C" __global__ void reverse(int* values, bool meets) {
  __shared__ int tile[64];
  tile[threadIdx.x] = values[threadIdx.x];
  if (meets) __syncthreads();
  values[threadIdx.x] = tile[63 - threadIdx.x];
})";

void callLibrary(const char* library, const char* function) {
  void* handle = nullptr;
  reinterpret_cast<int (*)(void**)>(dlsym(dlopen(library, RTLD_NOW), function))(&handle);
}

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "library") callLibrary(argv[2], argv[3]);
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  check(cuInit(0));
  check(cuCtxCreate(&context, nullptr, 0, 0));
  check(cuModuleLoadData(&module, compileToPtx(kSource).c_str()));
  if (mode == "runtime") check(cudaDeviceSynchronize());
  if (mode == "missing-function") check(cuGraphicsUnregisterResource(nullptr));

  CUdeviceptr values = 0;
  CUdeviceptr flag = 0;
  CUstream producer = nullptr;
  CUstream consumer = nullptr;
  check(cuMemAlloc(&values, kCount * sizeof(int)));
  check(cuMemAlloc(&flag, sizeof(int)));
  check(cuMemsetD32(flag, 0, 1));
  check(cuCtxSynchronize());
  check(cuStreamCreate(&producer, CU_STREAM_NON_BLOCKING));
  check(cuStreamCreate(&consumer, CU_STREAM_NON_BLOCKING));
  bool meets = mode != "barrier";
  void* arguments[] = {&values, &meets};
  const auto launch = [&](const char* name, CUstream stream) {
    CUfunction function = nullptr;
    check(cuModuleGetFunction(&function, module, name));
    check(cuLaunchKernel(function, 1, 1, 1, kCount, 1, 1, 0, stream, arguments, nullptr));
  };
  launch("produce", producer);
  if (mode != "write") check(cuStreamWriteValue32(producer, flag, 1, 0));
  if (mode != "wait") check(cuStreamWaitValue32(consumer, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
  launch("reverse", consumer);
  check(cuCtxSynchronize());
  std::vector<int> host(kCount);
  check(cuMemcpyDtoH(host.data(), values, kCount * sizeof(int)));
  std::printf("%d\n", host.back());
}
