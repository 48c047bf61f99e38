// Variables of each kind, built with -G and -rdc. The debugger's tests find their lines by the comments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tests/emulated/cases.cuh"
#include "tests/emulated/variables.cuh"

// Some are never read, so that their registers are dead.
#pragma nv_diag_suppress 177, 550

constexpr int kThreads = 64;

enum Color { kRed, kGreen = 5, kBlue = -2 };  // NOLINT(performance-enum-size)
enum class Mode : unsigned char { Off, On };
using Count = unsigned long long;

struct Flags {
  unsigned low : 3;
  int middle : 7;
  bool high : 1;
};

union Word {
  unsigned bits;
  float real;
};

struct Tagged {
  int tag;
};

struct Node : Point, Tagged {
  Node* next;
  int v[4];
  Flags flags;
  Word word;
  Color color;
  union {
    int unnamed;
  };

  __device__ float scaled(float factor) const {
    const auto add = [this, factor](float more) {
      return x * factor + more;  // in a member's lambda
    };
    return add(y);  // in a member
  }
};

// C++ passes and returns it through hidden pointers.
struct Counted {
  __device__ explicit Counted(int first) : value(first) {}
  __device__ Counted(const Counted& other) : value(other.value + 100) {}
  int value;
};

namespace geometry {
__device__ Point origin = {1, 2};
}
static __device__ int own = 2;
__device__ int large[300][5];
__constant__ float weights[4] = {0.5F, 1.5F, 2.5F, 3.5F};

__device__ __forceinline__ int square(int value) {
  const int product = value * value;
  return product;  // in square
}

__device__ __forceinline__ int squarePlus(int base, int& total) {
  const int value = square(base + 1);  // calls square
  total += value;
  return value;
}

__device__ Counted doubled(Counted given, Point by) {  // NOLINT(performance-unnecessary-value-param)
  Counted result(given.value * 2);
  result.value += static_cast<int>(by.x);
  return result;  // returns a class
}

__global__ void showKinds(Node* q, Point offset, int n, float* out) {
  __shared__ float tile[kThreads][2];
  extern __shared__ int spare[];
  const int tid = threadIdx.x;  // the first line
  bool odd = tid % 2 == 1;
  char letter = 'a' + tid % 26;
  short negated = -tid;
  unsigned hash = tid * 2654435761U;
  Count count = 5;
  Mode mode = Mode::On;
  double half = 0.5 * tid;
  __int128 wide = static_cast<__int128>(tid) << 70;
  Point p = {1.5F * tid, 2};
  int a[4] = {1, 2, 3, tid};
  int& second = a[1];
  float4 quad = make_float4(1, 2, 3, tid);
  __half small = __float2half(1.5F);
  __nv_bfloat16 brain = __float2bfloat16(2.5F);
  tile[tid][0] = -1;
  tile[tid][1] = tid;  // fills the tile
  spare[tid] = n + tid;
  __syncthreads();
  const auto shift = [tid, &p](int by) {
    return by + tid + p.y;  // in a lambda
  };
  {
    out[tid] = tid;  // before the inner tid
    int tid = 99;
    out[0] = tid;  // after the inner tid
  }
  int total = 7;
  float sum = shift(3);            // all are set
  sum += squarePlus(tid, total);   // calls squarePlus
  sum += q->scaled(2) + offset.y;  // calls a member
  sum += doubled(Counted(tid), p).value + fibonacci(n);
  out[tid] = sum + weights[1] + geometry::origin.x + corner.y + large[1][own];
}

void kinds() {
  const OnDevice<Node> nodes(2);
  Node first{{1, 2}, {3}, nodes.get(), {10, 11, 12, 13}, {5, -9, true}, {0x3f800000}, kBlue, {42}};
  check(cudaMemcpy(nodes.get(), &first, sizeof first, cudaMemcpyHostToDevice));
  const OnDevice<float> out(kThreads);
  showKinds<<<1, kThreads, kThreads * sizeof(int)>>>(nodes.get(), {6, 7}, 4, out.get());
  expect(out.values()[5] == 10 + 36 + 4 + 7 + 17 + 3 + 1.5F + 1 + 9);
}

// Each thread takes its own way, and `dead` is never read. test_debug_variables.py has the same in Python.
__global__ void takeWays(int* out) {
  const int tid = threadIdx.x;
  int dead = -1;
  int sum = 0;
  for (int i = 0; i < tid % 5; ++i) {
    const int twice = 2 * i;
    if ((tid + i) % 3 == 0) {
      dead = twice;
      sum += twice;  // way 1
    } else if (i == 2) {
      dead = 77;  // way 2
      break;
    } else {
      sum += 100;  // way 3
    }
    sum ^= 1;  // way 4
  }
  const int other = __shfl_xor_sync(0xffffffff, sum, 1);  // way 5
  __syncthreads();
  int stale = 1;
  if (tid > 0) stale = tid * sum;  // nvcc drops this
  sum = other;
  out[blockIdx.x * kThreads + tid] = sum;  // way 6
}

void ways() {
  const OnDevice<int> out(2 * kThreads);
  takeWays<<<2, kThreads>>>(out.get());
  expect(out.values()[0] == 101);
}

int main(int argc, char** argv) { return runCases(argc, argv, {{"kinds", kinds}, {"ways", ways}}); }
