// The names that programs built with `--default-stream per-thread` call.
#include "tools/emulator/cudart/api/per_thread.h"

namespace rewarp::cudart {

#define PTDS(plain) REWARP_SPELLING(plain##_ptds, plain)
#define PTSZ(plain) REWARP_PTSZ(plain)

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
