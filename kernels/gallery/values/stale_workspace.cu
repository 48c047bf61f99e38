// A workspace is given back to its pool when a larger one is needed, though a graph has its address.
#include "kernels/gallery/gallery.cuh"
#include "kernels/nvtx_pool.h"

constexpr int kRows = 128;

__global__ void prepare(int* workspace) { workspace[threadIdx.x] = 1; }

__global__ void finish(const int* workspace, int* rows) { rows[threadIdx.x] = 2 * workspace[threadIdx.x]; }

int main() {
  NvtxPool pool(deviceInts(), kBytes);
  int* workspace = pool.take(kRows);
  int* rows = pool.take(kRows);
  cudaStream_t stream = newStream();
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  prepare<<<1, kRows, 0, stream>>>(workspace);
  finish<<<1, kRows, 0, stream>>>(workspace, rows);
  check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t step = nullptr;
  check(cudaGraphInstantiate(&step, graph));

  pool.take(4 * kRows);
  if (!FIXED) pool.giveBack(workspace);
  pool.take(kRows);
  check(cudaGraphLaunch(step, stream));
  return judge(rows, kRows, [](int) { return 2; });
}
