// A kernel reads through the read-only cache what it has just written.
#include "kernels/gallery/gallery.cuh"

__global__ void mirror(int* values, int* mirrored) {
  values[threadIdx.x] = static_cast<int>(threadIdx.x);
  __syncthreads();
  const int* opposite = values + kCount - 1 - threadIdx.x;
  mirrored[threadIdx.x] = FIXED ? *opposite : __ldg(opposite);
}

int main() {
  int* mirrored = deviceInts();
  mirror<<<1, kCount>>>(deviceInts(), mirrored);
  return judge(mirrored, kCount, [](int i) { return kCount - 1 - i; });
}
