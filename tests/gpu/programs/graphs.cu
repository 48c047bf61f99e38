#include <array>

#include "tests/gpu/programs/common.cuh"

namespace {

constexpr int kCount = 256;
constexpr std::size_t kBytes = kCount * sizeof(unsigned);

__global__ void combine(unsigned* into, const unsigned* from) { into[threadIdx.x] ^= from[threadIdx.x] >> 3; }

void CUDART_CB incrementOnHost(void* values) {
  for (int i = 0; i < kCount; ++i) ++static_cast<unsigned*>(values)[i];
}

struct MixNode {
  unsigned* values;
  unsigned salt;
  std::array<void*, 2> arguments{&values, &salt};
  cudaKernelNodeParams parameters{reinterpret_cast<void*>(mix), 1, kCount, 0, arguments.data(), nullptr};
};

void handBuilt(cudaStream_t stream) {
  unsigned* left = deviceRamp<unsigned>(kCount);
  unsigned* right = deviceRamp<unsigned>(kCount);
  unsigned* pinned = nullptr;
  check(cudaMallocHost(&pinned, kBytes));
  std::vector<unsigned> pageable(kCount);

  cudaGraph_t graph = nullptr;
  cudaGraph_t child = nullptr;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphCreate(&child, 0));
  std::array<cudaGraphNode_t, 2> branches{};
  cudaGraphNode_t mixer = nullptr;
  cudaGraphNode_t node = nullptr;
  MixNode mixLeft{left, 1};
  const MixNode mixRight{right, 2};
  const cudaMemsetParams fill{right, 0, 9, 4, kCount / 2, 1};
  check(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, left, pinned, kBytes, cudaMemcpyHostToDevice));
  check(cudaGraphAddKernelNode(&mixer, graph, &node, 1, &mixLeft.parameters));
  branches[0] = mixer;
  check(cudaGraphAddMemsetNode(&node, child, nullptr, 0, &fill));
  check(cudaGraphAddKernelNode(&node, child, &node, 1, &mixRight.parameters));
  check(cudaGraphAddChildGraphNode(&branches[1], graph, nullptr, 0, child));
  std::array<void*, 2> both{&left, &right};
  const cudaKernelNodeParams join{reinterpret_cast<void*>(combine), 1, kCount, 0, both.data(), nullptr};
  const cudaHostNodeParams host{incrementOnHost, pinned};
  check(cudaGraphAddKernelNode(&node, graph, branches.data(), 2, &join));
  check(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, pinned, left, kBytes, cudaMemcpyDeviceToHost));
  check(cudaGraphAddHostNode(&node, graph, &node, 1, &host));
  check(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, left, pinned, kBytes, cudaMemcpyHostToDevice));
  check(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, pageable.data(), left, kBytes, cudaMemcpyDeviceToHost));

  cudaGraphExec_t exec = nullptr;
  check(cudaGraphInstantiate(&exec, graph));
  for (unsigned round = 0; round < 4; ++round) {
    std::iota(pinned, pinned + kCount, round);
    mixLeft.salt = 100 + round;
    if (round == 1) check(cudaGraphExecKernelNodeSetParams(exec, mixer, &mixLeft.parameters));
    if (round >= 2) check(cudaGraphNodeSetEnabled(exec, mixer, round == 3));
    check(cudaGraphLaunch(exec, stream));
    check(cudaStreamSynchronize(stream));
    show("hand-built", pageable.data(), kBytes);
  }
  check(cudaGraphExecDestroy(exec));
}

cudaGraph_t capture(cudaStream_t stream, unsigned* values, unsigned salt) {
  cudaStream_t side = newStream();
  cudaEvent_t event = nullptr;
  unsigned* scratch = nullptr;
  check(cudaEventCreate(&event));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMallocAsync(&scratch, kBytes, stream));
  check(cudaMemcpyAsync(scratch, values, kBytes, cudaMemcpyDeviceToDevice, stream));
  check(cudaEventRecord(event, stream));
  check(cudaStreamWaitEvent(side, event));
  mix<<<1, kCount, 0, side>>>(scratch, salt);
  mix<<<1, kCount, 0, stream>>>(values, salt + 1);
  check(cudaEventRecord(event, side));
  check(cudaStreamWaitEvent(stream, event));
  combine<<<1, kCount, 0, stream>>>(values, scratch);
  check(cudaFreeAsync(scratch, stream));
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void captured(cudaStream_t stream) {
  unsigned* values = deviceRamp<unsigned>(kCount);
  cudaGraphExec_t exec = nullptr;
  cudaGraphExecUpdateResultInfo updated{};
  check(cudaGraphInstantiate(&exec, capture(stream, values, 5)));
  check(cudaGraphLaunch(exec, stream));
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecUpdate(exec, capture(stream, values, 6), &updated));
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  showDevice("captured", values, kCount);
}

}  // namespace

int main() {
  cudaStream_t stream = newStream();
  handBuilt(stream);
  captured(stream);
}
