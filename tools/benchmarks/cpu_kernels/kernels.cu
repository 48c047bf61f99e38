// Textbook kernels. kernels.cl has the same in OpenCL, and workloads.cc as loops.

constexpr int kBlock = 256;
constexpr int kTile = 16;

static __device__ int globalIndex() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

extern "C" __global__ void saxpy(const float* x, float* y, float a, int count) {
  if (const int i = globalIndex(); i < count) y[i] += a * x[i];
}

extern "C" __global__ void matmul(const float* a, const float* b, float* c, unsigned side) {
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

extern "C" __global__ void reduction(const float* values, float* sums) {
  __shared__ float partial[kBlock];
  partial[threadIdx.x] = values[globalIndex()];
  for (unsigned width = kBlock / 2; width > 0; width /= 2) {
    __syncthreads();
    if (threadIdx.x < width) partial[threadIdx.x] += partial[threadIdx.x + width];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void stencil(const float* from, float* to, int side) {
  const int x = globalIndex();
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x == 0 || y == 0 || x == side - 1 || y == side - 1) return;
  const int at = y * side + x;
  to[at] = 0.5F * from[at] + 0.125F * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

// One stage of a bitonic network.
extern "C" __global__ void sort(float* keys, int run, int distance) {
  const int pair = globalIndex();
  const int low = 2 * pair - (pair & (distance - 1));
  const float a = keys[low];
  const float b = keys[low + distance];
  const bool swaps = (a > b) == ((low & run) == 0);
  keys[low] = swaps ? b : a;
  keys[low + distance] = swaps ? a : b;
}
