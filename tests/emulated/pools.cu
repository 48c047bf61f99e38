// An allocator that tells NVTX of its regions, and graphs whose copies use the stack.
#include <thread>

#include "kernels/nvtx_pool.h"
#include "tests/emulated/cases.cuh"

constexpr int kCount = 64;
constexpr std::size_t kBytes = kCount * sizeof(int);
constexpr std::size_t kArenaBytes = 1 << 16;

void resize(const void* start, std::size_t size) {
  const nvtxMemVirtualRangeDesc_t range{size, start};
  auto batch = newNvtxRequest<nvtxMemRegionsResizeBatch_t>();
  batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  batch.regionDescCount = 1;
  batch.regionDescElementSize = sizeof range;
  batch.regionDescElements = &range;
  nvtxMemRegionsResize(nullptr, &batch);
}

void giveName(const void* start, const char* text) {
  nvtxMemRegionNameDesc_t name{};
  name.regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER;
  name.region.pointer = start;
  name.nameType = NVTX_MESSAGE_TYPE_ASCII;
  name.name.ascii = text;
  auto batch = newNvtxRequest<nvtxMemRegionsNameBatch_t>();
  batch.regionCount = 1;
  batch.regionElementSize = sizeof name;
  batch.regionElements = &name;
  nvtxMemRegionsName(nullptr, &batch);
}

char* newArena() {
  char* arena = nullptr;
  check(cudaMalloc(&arena, kArenaBytes));
  return arena;
}

// Each region has a size of its own, by which the tests know it.
void regions() {
  char* arena = newArena();
  NvtxHeap heap(arena, kArenaBytes);
  char* weights = heap.takeAt(0, 100);
  nvtxMemRegionRef_t byHandle{};
  heap.takeAt(256, 101, &byHandle.handle);
  char* growing = heap.takeAt(512, 102);
  giveName(weights, "weights");
  check(cudaMemset(weights, 1, 100));
  unregisterRegion({weights});
  unregisterRegion({arena + 1});
  unregisterRegion(byHandle, NVTX_MEM_REGION_REF_TYPE_HANDLE);
  resize(growing, 203);
  check(cudaMemset(growing, 2, 203));
  NvtxHeap inner(heap.takeAt(4096, 4096), 4096);
  unregisterRegion({inner.takeAt(0, 104)});
  inner.takeAt(256, 105);
  NvtxHeap(heap.takeAt(8192, 106), 106, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT).takeAt(8, 8);
  inner.close();
  check(cudaMemset(growing, 3, 203));
  heap.reset();
  heap.takeAt(0, 107);
  check(cudaFree(arena));
}

// The stream that fills the first region is never waited for.
void reuse() {
  const Stream side, trunk;
  NvtxHeap heap(newArena(), kArenaBytes);
  char* first = heap.takeAt(0, kBytes);
  check(cudaMemsetAsync(first, 1, kBytes, side));
  unregisterRegion({first});
  char* second = heap.takeAt(0, 2 * kBytes);
  check(cudaMemsetAsync(second + 8, 2, 8, trunk));
  check(cudaDeviceSynchronize());
  download(second, kBytes);
}

template <class Body>
cudaGraphExec_t capture(cudaStream_t stream, Body body) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  body();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphDestroy(graph));
  return exec;
}

// From below a frame that leaves most of the stack as it was, and in which a stray copy does no harm.
[[gnu::noinline]] void launchFromDeep(cudaGraphExec_t exec, cudaStream_t stream) {
  volatile char untouched[1 << 16];
  untouched[0] = 0;
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  expect(untouched[0] == 0);
}

[[gnu::noinline]] void copyLocal(int* device, cudaStream_t stream, cudaMemcpyKind kind) {
  int local[16 * kCount] = {};
  const bool uploads = kind == cudaMemcpyHostToDevice;
  check(cudaMemcpyAsync(uploads ? device : local, uploads ? local : device, kBytes, kind, stream));
}

void liveFrame() {
  const Stream stream;
  const OnDevice<int> values(kCount);
  int local[kCount] = {1};
  cudaGraphExec_t exec =
      capture(stream, [&] { check(cudaMemcpyAsync(values.get(), local, kBytes, cudaMemcpyHostToDevice, stream)); });
  launchFromDeep(exec, stream);
  local[0] = 2;
  std::thread(launchFromDeep, exec, cudaStream_t{stream}).join();
  expect(values.values()[0] == 2);
}

void endedFrame(cudaMemcpyKind kind, bool inThread) {
  const Stream stream;
  const OnDevice<int> values(kCount);
  cudaGraphExec_t exec = capture(stream, [&] { copyLocal(values.get(), stream, kind); });
  for (int i = 0; i < 3; ++i) {
    if (inThread) {
      std::thread(launchFromDeep, exec, cudaStream_t{stream}).join();
    } else {
      launchFromDeep(exec, stream);
    }
  }
}

[[gnu::noinline]] void addLocal(cudaGraph_t graph, cudaGraphNode_t* node, int* device) {
  const int local[kCount] = {};
  check(cudaGraphAddMemcpyNode1D(node, graph, nullptr, 0, device, local, kBytes, cudaMemcpyHostToDevice));
}

void builtByHand(bool isMended) {
  const Stream stream;
  const OnDevice<int> values(kCount);
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaGraphCreate(&graph, 0));
  addLocal(graph, &node, values.get());
  const int lasting[kCount] = {};
  if (isMended) check(cudaGraphMemcpyNodeSetParams1D(node, values.get(), lasting, kBytes, cudaMemcpyHostToDevice));
  check(cudaGraphInstantiate(&exec, graph));
  launchFromDeep(exec, stream);
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"regions", regions},
                   {"reuse", reuse},
                   {"live_frame", liveFrame},
                   {"ended_frame", [] { endedFrame(cudaMemcpyHostToDevice, false); }},
                   {"ended_frame_in_thread", [] { endedFrame(cudaMemcpyHostToDevice, true); }},
                   {"into_ended_frame", [] { endedFrame(cudaMemcpyDeviceToHost, false); }},
                   {"built_by_hand", [] { builtByHand(false); }},
                   {"mended_by_hand", [] { builtByHand(true); }}});
}
