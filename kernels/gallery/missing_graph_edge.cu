// A graph frees its scratch memory after the node that fills it, and not after the node that reads it.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

cudaGraphNode_t addKernel(cudaGraph_t graph, cudaGraphNode_t parent, void* kernel, void** arguments) {
  const cudaKernelNodeParams launch{kernel, 1, kCount, 0, arguments, nullptr};
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddKernelNode(&node, graph, &parent, 1, &launch));
  return node;
}

int main() {
  int* doubled = deviceInts();
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  cudaMemAllocNodeParams scratch{};
  scratch.poolProps.allocType = cudaMemAllocationTypePinned;
  scratch.poolProps.location.type = cudaMemLocationTypeDevice;
  scratch.bytesize = kBytes;
  cudaGraphNode_t allocated = nullptr;
  check(cudaGraphAddMemAllocNode(&allocated, graph, nullptr, 0, &scratch));

  void* arguments[] = {static_cast<void*>(&scratch.dptr), static_cast<void*>(&doubled)};
  cudaGraphNode_t produced = addKernel(graph, allocated, reinterpret_cast<void*>(produce), arguments);
  cudaGraphNode_t consumed = addKernel(graph, produced, reinterpret_cast<void*>(consume), arguments);
  cudaGraphNode_t freed = nullptr;
  check(cudaGraphAddMemFreeNode(&freed, graph, FIXED ? &consumed : &produced, 1, scratch.dptr));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphLaunch(executable, newStream()));
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
