// The runtime of CUDA 12.
//
// It shares all state, and nearly all code, with that of CUDA 13. But CUDA 13 gave some names other parameters, and
// made some structs longer. So each function of CUDA 12 has a second symbol in libcudart.so.13, its name behind
// "cuda12_". Calls come there from a static runtime, or from the stubs that make up libcudart.so.12. Unless
// api/cuda12.cc defines that symbol, it leads to the function of CUDA 13 with the same name.
#pragma once

// clang-format off
// What the code that nvcc generates calls. CUPTI's list of the runtime's functions lacks these.
#define REWARP_COMPILER_FUNCTIONS(X) \
  X(__cudaGetKernel) X(__cudaInitModule) X(__cudaLaunchKernel) X(__cudaLaunchKernel_ptsz) \
  X(__cudaPopCallConfiguration) X(__cudaPushCallConfiguration) X(__cudaRegisterFatBinary) \
  X(__cudaRegisterFatBinaryEnd) X(__cudaRegisterFunction) X(__cudaRegisterHostVar) X(__cudaRegisterManagedVar) \
  X(__cudaRegisterUnifiedTable) X(__cudaRegisterVar) X(__cudaUnregisterFatBinary)

// A row is X(name in CUDA 12, name in CUDA 13), for a function with the same parameters in both.
#define REWARP_RENAMED_FUNCTIONS(X) \
  X(cudaEventElapsedTime_v2, cudaEventElapsedTime) \
  X(cudaGraphAddDependencies_v2, cudaGraphAddDependencies) \
  X(cudaGraphAddNode_v2, cudaGraphAddNode) \
  X(cudaGraphGetEdges_v2, cudaGraphGetEdges) \
  X(cudaGraphNodeGetDependencies_v2, cudaGraphNodeGetDependencies) \
  X(cudaGraphNodeGetDependentNodes_v2, cudaGraphNodeGetDependentNodes) \
  X(cudaGraphRemoveDependencies_v2, cudaGraphRemoveDependencies) \
  X(cudaMemAdvise_v2, cudaMemAdvise) \
  X(cudaMemPrefetchAsync_v2, cudaMemPrefetchAsync) \
  X(cudaMemPrefetchAsync_v2_ptsz, cudaMemPrefetchAsync_ptsz) \
  X(cudaSignalExternalSemaphoresAsync_v2, cudaSignalExternalSemaphoresAsync) \
  X(cudaSignalExternalSemaphoresAsync_v2_ptsz, cudaSignalExternalSemaphoresAsync_ptsz) \
  X(cudaStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo) \
  X(cudaStreamGetCaptureInfo_v3_ptsz, cudaStreamGetCaptureInfo_ptsz) \
  X(cudaStreamUpdateCaptureDependencies_v2, cudaStreamUpdateCaptureDependencies) \
  X(cudaStreamUpdateCaptureDependencies_v2_ptsz, cudaStreamUpdateCaptureDependencies_ptsz) \
  X(cudaThreadExit, cudaDeviceReset) \
  X(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig) \
  X(cudaThreadGetLimit, cudaDeviceGetLimit) \
  X(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig) \
  X(cudaThreadSetLimit, cudaDeviceSetLimit) \
  X(cudaThreadSynchronize, cudaDeviceSynchronize) \
  X(cudaWaitExternalSemaphoresAsync_v2, cudaWaitExternalSemaphoresAsync) \
  X(cudaWaitExternalSemaphoresAsync_v2_ptsz, cudaWaitExternalSemaphoresAsync_ptsz)

// Defines a function that only jumps to another, unless this file has defined it before. `binding` is globl or weak.
#define REWARP_JUMP(binding, from, to) \
  asm(".ifndef " from "\n.pushsection .text\n." #binding " " from "\n.type " from ", @function\n" \
      from ": jmp " to "@PLT\n.popsection\n.endif");
// clang-format on

namespace rewarp::cudart {

constexpr int kLastCuda12 = 12090;

// What the runtime of CUDA 12 says that it is: the last release, unless a static one has been found.
inline int cuda12Version = kLastCuda12;

}  // namespace rewarp::cudart
