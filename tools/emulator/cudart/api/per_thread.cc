// The names that programs built with `--default-stream per-thread` call.
#include "tools/emulator/cudart/runtime.h"

namespace rewarp::cudart {
namespace {

template <auto function, class... Arguments>
cudaError_t withPerThreadStream(Arguments... arguments) {
  thisThread().perThreadSpelling = true;
  const cudaError_t result = function(arguments...);
  thisThread().perThreadSpelling = false;
  return result;
}

}  // namespace

// The loader asks `resolve` for the function behind the name, which spares spelling out each one's parameters again.
// NOLINTBEGIN(bugprone-macro-parentheses): pastes names together
#define REWARP_SPELLING(name, plain)                                                           \
  [[gnu::used]] static decltype(&plain) resolve##name() { return withPerThreadStream<plain>; } \
  [[gnu::ifunc("resolve" #name)]] decltype(plain) name;
#define PTDS(plain) REWARP_SPELLING(plain##_ptds, plain)
#define PTSZ(plain) REWARP_SPELLING(plain##_ptsz, plain)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
// clang-format off
PTDS(cudaMemcpy) PTDS(cudaMemcpy2D) PTDS(cudaMemcpy3D) PTDS(cudaMemcpyToSymbol) PTDS(cudaMemcpyFromSymbol)
PTDS(cudaMemset) PTDS(cudaMemset2D) PTDS(cudaMemset3D) PTDS(cudaMemcpy3DPeer)
PTDS(cudaMemcpy2DToArray) PTDS(cudaMemcpy2DFromArray) PTDS(cudaMemcpy2DArrayToArray) PTDS(cudaMemcpyToArray)
PTDS(cudaMemcpyFromArray) PTDS(cudaMemcpyArrayToArray) PTSZ(cudaMemcpy2DToArrayAsync) PTSZ(cudaMemcpy2DFromArrayAsync)
PTSZ(cudaMemcpyToArrayAsync) PTSZ(cudaMemcpyFromArrayAsync)
PTSZ(cudaMemcpy3DPeerAsync) PTSZ(cudaMemcpy3DBatchAsync) PTSZ(cudaMemPrefetchBatchAsync)
PTSZ(cudaMemcpyAsync) PTSZ(cudaMemcpy2DAsync) PTSZ(cudaMemcpy3DAsync) PTSZ(cudaMemcpyToSymbolAsync)
PTSZ(cudaMemcpyFromSymbolAsync) PTSZ(cudaMemcpyBatchAsync) PTSZ(cudaMemsetAsync) PTSZ(cudaMemset2DAsync)
PTSZ(cudaMemset3DAsync) PTSZ(cudaMallocAsync) PTSZ(cudaMallocFromPoolAsync) PTSZ(cudaFreeAsync)
PTSZ(cudaMemPrefetchAsync) PTSZ(cudaStreamAttachMemAsync) PTSZ(cudaLaunchKernel) PTSZ(cudaLaunchKernelExC)
PTSZ(cudaLaunchCooperativeKernel) PTSZ(cudaLaunchHostFunc) PTSZ(cudaStreamAddCallback) PTSZ(cudaStreamSynchronize)
PTSZ(cudaStreamQuery) PTSZ(cudaStreamWaitEvent) PTSZ(cudaStreamGetPriority) PTSZ(cudaStreamGetFlags)
PTSZ(cudaStreamGetId) PTSZ(cudaStreamGetDevice) PTSZ(cudaStreamGetAttribute) PTSZ(cudaStreamSetAttribute)
PTSZ(cudaStreamCopyAttributes) PTSZ(cudaEventRecord) PTSZ(cudaEventRecordWithFlags) PTSZ(cudaStreamBeginCapture)
PTSZ(cudaStreamBeginCaptureToGraph) PTSZ(cudaStreamEndCapture) PTSZ(cudaStreamIsCapturing)
PTSZ(cudaStreamGetCaptureInfo) PTSZ(cudaStreamUpdateCaptureDependencies) PTSZ(cudaGraphInstantiateWithParams)
PTSZ(cudaGraphUpload) PTSZ(cudaGraphLaunch) PTSZ(cudaGetDriverEntryPoint)
PTSZ(cudaGetDriverEntryPointByVersion)
REWARP_SPELLING(__cudaLaunchKernel_ptsz, cudaLaunchKernel)  // NOLINT(*-identifier*): nvcc's name
// clang-format on
}

}  // namespace rewarp::cudart
