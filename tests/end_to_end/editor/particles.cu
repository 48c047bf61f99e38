// `particles [overrun|crowd]`: what the editor's tests step through. They find its lines by the comments.
#include <cstdio>
#include <cstring>

constexpr int kBlocks = 4;
constexpr int kThreads = 64;
constexpr int kCount = kBlocks * kThreads;

struct Particle {
  int id;
  float mass;
};

__device__ int history[2500];

template <class Number>
struct Scaled {
  static __device__ __noinline__ Number twice(Number value) {
    return 2 * value;  // in twice
  }
};

__global__ void weigh(int* totals, int rounds) {
  __shared__ int tile[kThreads];
  const int tid = blockIdx.x * blockDim.x + threadIdx.x;
  const Particle particle{tid + 1000, 0.5F * tid};
  tile[threadIdx.x] = 3 * tid;  // fills the tile
  __syncthreads();
  int total = tile[kThreads - 1 - threadIdx.x];  // reads the tile
  for (int round = 0; round < rounds; ++round) {
    total += Scaled<int>::twice(particle.id);  // calls twice
    history[tid] = total;                      // notes the total
  }
  totals[tid] = total + static_cast<int>(particle.mass);  // stores the total
  if (tid == 0) printf("Content-Length: 1\r\n\r\n!");
}

// All blocks are resident by the time that the last arrives.
__global__ void meet(int* arrived) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);  // arrives
  while (*static_cast<volatile int*>(arrived) < gridDim.x) {
  }
}

int main(int argc, char** argv) {
  int* totals = nullptr;
  cudaMalloc(&totals, kCount * sizeof(int));
  cudaMemset(totals, 0, kCount * sizeof(int));
  if (argc > 1 && std::strcmp(argv[1], "crowd") == 0) {
    meet<<<125, 64>>>(totals);
  } else {
    weigh<<<kBlocks, kThreads>>>(argc > 1 ? totals + (1 << 28) : totals, 3);  // launches
  }
  int first = 0;
  return cudaMemcpy(&first, totals, sizeof first, cudaMemcpyDeviceToHost) != cudaSuccess;
}
