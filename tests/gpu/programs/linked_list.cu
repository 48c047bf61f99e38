// Pointers in places that no parameter shows: nodes, globals, a function pointer and the device heap.
#include "tests/gpu/programs/common.cuh"

struct Node {
  Node* next;
  long value;
};
using Step = long (*)(long);

__device__ Node last = {nullptr, 1000};
__constant__ long weight;
__device__ long triple(long value) { return 3 * value; }
__device__ Step step = triple;

__global__ void prepend(Node** head) { *head = new Node{*head, 77}; }

__global__ void walk(const Node* node, Step apply, long* total) {
  for (*total = 0; node != nullptr; node = node->next) *total = apply(*total) % 1000003 + node->value * weight;
}

int main() {
  check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  Node* head = nullptr;
  check(cudaGetSymbolAddress(reinterpret_cast<void**>(&head), last));
  for (long i = 0; i < 50; ++i) {
    const Node node{head, i};
    check(cudaMalloc(&head, sizeof node));
    check(cudaMemcpy(head, &node, sizeof node, cudaMemcpyHostToDevice));
  }
  const long five = 5;
  Step apply = nullptr;
  check(cudaMemcpyToSymbol(weight, &five, sizeof five));
  check(cudaMemcpyFromSymbol(static_cast<void*>(&apply), step, sizeof apply));

  void* slot = nullptr;
  check(cudaMalloc(&slot, sizeof(void*)));
  check(cudaMemcpy(slot, static_cast<void*>(&head), sizeof(void*), cudaMemcpyHostToDevice));
  prepend<<<1, 1>>>(static_cast<Node**>(slot));
  check(cudaMemcpy(static_cast<void*>(&head), slot, sizeof(void*), cudaMemcpyDeviceToHost));

  long* total = deviceRamp<long>(1);
  walk<<<1, 1>>>(head, apply, total);
  showDevice("total", total, 1);
}
