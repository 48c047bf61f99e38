// Times textbook kernels on the CPU engine against the same loops in scalar C++. See cpu_engine.sh.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/support.cuh"

namespace {

constexpr int kBlock = 256;
constexpr int kTile = 16;
constexpr int kRepeats = 5;

using Floats = std::vector<float>;

// The same values on both sides. They are small whole numbers, so all sums are exact and results must be equal.
struct Array {
  explicit Array(int count) : host(count) {
    static std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::ranges::generate(host, [] { return static_cast<float>(random() % 16); });
    check(cudaMalloc(&device, bytes()));
    check(cudaMemcpy(device, host.data(), bytes(), cudaMemcpyHostToDevice));
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(device); }

  std::size_t bytes() const { return host.size() * sizeof(float); }

  bool agrees() const {
    Floats copy(host.size());
    check(cudaMemcpy(copy.data(), device, bytes(), cudaMemcpyDeviceToHost));
    return copy == host;
  }

  Floats host;
  float* device = nullptr;
};

template <class Body>
double millisecondsOf(Body body) {
  const auto began = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count();
}

// Takes the best of several runs of each, and returns the slowdown.
template <class Kernels, class Loops>
double compare(const char* name, const Array& result, Kernels kernels, Loops loops) {
  double engine = INFINITY;
  double scalar = INFINITY;
  for (int i = 0; i < kRepeats; ++i) {
    engine = std::min(engine, millisecondsOf([&] { kernels(), check(cudaDeviceSynchronize()); }));
    scalar = std::min(scalar, millisecondsOf(loops));
  }
  check(result.agrees() ? cudaSuccess : cudaErrorUnknown);
  std::printf("%-10s %8.1f ms %8.1f ms %6.1f times\n", name, engine, scalar, engine / scalar);
  return engine / scalar;
}

__device__ int globalIndex() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void saxpyKernel(float a, const float* x, float* y, int count) {
  if (const int i = globalIndex(); i < count) y[i] += a * x[i];
}

double saxpy() {
  constexpr int kCount = 1 << 22;
  Array x(kCount);
  Array y(kCount);
  return compare(
      "saxpy", y, [&] { saxpyKernel<<<kCount / kBlock, kBlock>>>(3, x.device, y.device, kCount); },
      [&] {
        for (int i = 0; i < kCount; ++i) y.host[i] += 3 * x.host[i];
      });
}

__global__ void matmulKernel(const float* a, const float* b, float* c, unsigned side) {
  __shared__ float left[kTile][kTile];
  __shared__ float right[kTile][kTile];
  const unsigned row = blockIdx.y * kTile + threadIdx.y;
  const unsigned column = blockIdx.x * kTile + threadIdx.x;
  float sum = 0;
  for (unsigned start = 0; start < side; start += kTile) {
    left[threadIdx.y][threadIdx.x] = a[row * side + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * side + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * side + column] = sum;
}

void multiplyTile(const float* a, const float* b, float* c, std::size_t side) {
  float sums[kTile][kTile] = {};
  for (std::size_t start = 0; start < side; start += kTile) {
    for (int y = 0; y < kTile; ++y) {
      for (int x = 0; x < kTile; ++x) {
        for (int k = 0; k < kTile; ++k) sums[y][x] += a[y * side + start + k] * b[(start + k) * side + x];
      }
    }
  }
  for (int y = 0; y < kTile; ++y) std::copy_n(sums[y], kTile, &c[y * side]);
}

double matmul() {
  constexpr int kSide = 384;
  Array a(kSide * kSide);
  Array b(kSide * kSide);
  Array c(kSide * kSide);
  const dim3 grid(kSide / kTile, kSide / kTile);
  return compare(
      "matmul", c, [&] { matmulKernel<<<grid, dim3(kTile, kTile)>>>(a.device, b.device, c.device, kSide); },
      [&] {
        for (std::size_t row = 0; row < kSide; row += kTile) {
          for (int column = 0; column < kSide; column += kTile) {
            multiplyTile(&a.host[row * kSide], &b.host[column], &c.host[row * kSide + column], kSide);
          }
        }
      });
}

__global__ void reductionKernel(const float* values, float* sums) {
  __shared__ float partial[kBlock];
  partial[threadIdx.x] = values[globalIndex()];
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

double reduction() {
  constexpr int kBlocks = 1 << 14;
  Array values(kBlocks * kBlock);
  Array sums(kBlocks);
  return compare(
      "reduction", sums, [&] { reductionKernel<<<kBlocks, kBlock>>>(values.device, sums.device); },
      [&] {
        for (std::size_t block = 0; block < kBlocks; ++block) {
          float partial[kBlock];
          for (int i = 0; i < kBlock; ++i) partial[i] = values.host[block * kBlock + i];
          for (int half = kBlock / 2; half > 0; half /= 2) {
            for (int i = 0; i < half; ++i) partial[i] += partial[i + half];
          }
          sums.host[block] = partial[0];
        }
      });
}

__host__ __device__ void smooth(const float* from, float* to, int x, int y, int side) {
  if (x == 0 || y == 0 || x == side - 1 || y == side - 1) return;
  const int at = y * side + x;
  to[at] = 0.5F * from[at] + 0.125F * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

__global__ void stencilKernel(const float* from, float* to, int side) {
  smooth(from, to, globalIndex(), static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y), side);
}

double stencil() {
  constexpr int kSide = 2048;
  Array from(kSide * kSide);
  Array to(kSide * kSide);
  return compare(
      "stencil", to,
      [&] { stencilKernel<<<dim3(kSide / 32, kSide / 8), dim3(32, 8)>>>(from.device, to.device, kSide); },
      [&] {
        for (int y = 0; y < kSide; ++y) {
          for (int x = 0; x < kSide; ++x) smooth(from.host.data(), to.host.data(), x, y, kSide);
        }
      });
}

// One comparison of a bitonic network.
__host__ __device__ void exchange(float* keys, int pair, int run, int distance) {
  const int low = 2 * pair - (pair & (distance - 1));
  const float a = keys[low];
  const float b = keys[low + distance];
  const bool swaps = (a > b) == ((low & run) == 0);
  keys[low] = swaps ? b : a;
  keys[low + distance] = swaps ? a : b;
}

__global__ void sortKernel(float* keys, int run, int distance) { exchange(keys, globalIndex(), run, distance); }

double sort() {
  constexpr int kCount = 1 << 18;
  const Array unsorted(kCount);
  Array keys(kCount);
  const auto forEachStage = [](auto stage) {
    for (int run = 2; run <= kCount; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) stage(run, distance);
    }
  };
  return compare(
      "sort", keys,
      [&] {
        check(cudaMemcpy(keys.device, unsorted.device, keys.bytes(), cudaMemcpyDeviceToDevice));
        forEachStage([&](int run, int by) { sortKernel<<<kCount / 2 / kBlock, kBlock>>>(keys.device, run, by); });
      },
      [&] {
        keys.host = unsorted.host;
        forEachStage([&](int run, int by) {
          for (int pair = 0; pair < kCount / 2; ++pair) exchange(keys.host.data(), pair, run, by);
        });
      });
}

}  // namespace

int main() {
  std::printf("%-10s %11s %11s\n", "", "engine", "scalar");
  double product = 1;
  for (auto* benchmark : {saxpy, matmul, reduction, stencil, sort}) product *= benchmark();
  std::printf("geometric mean %26.1f times\n", std::pow(product, 1.0 / 5));
}
