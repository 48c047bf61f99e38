// The barrier stands inside the test of the bounds, so the threads beyond them pass it by and go on.
#include "kernels/gallery/gallery.cuh"

constexpr int kUsed = 1000;

__global__ void mirror(int* mirrored, int used) {
  __shared__ int tile[kCount];
  const int thread = static_cast<int>(threadIdx.x);
  int value = -1;
  if (thread < used) {
    tile[thread] = thread;
    if (!FIXED) __syncthreads();
  }
  if (FIXED) __syncthreads();
  if (thread < used) value = tile[used - 1 - thread];
  mirrored[thread] = value;
}

int main() {
  int* mirrored = deviceInts();
  mirror<<<1, kCount>>>(mirrored, kUsed);
  return judge(mirrored, kCount, [](int i) { return i < kUsed ? kUsed - 1 - i : -1; });
}
