// Twenty lanes add up their values as a whole warp would, so some read from lanes that are not there.
#include "kernels/gallery/gallery.cuh"

constexpr int kUsed = 20;

__global__ void sumLanes(int* sum, int used) {
  const int lane = static_cast<int>(threadIdx.x);
  const unsigned members = __ballot_sync(~0U, lane < used);
  if (lane >= used) return;
  int value = 1;
  for (int distance = 16; distance > 0; distance /= 2) {
    const int other = __shfl_down_sync(members, value, distance);
    if (!FIXED || lane + distance < used) value += other;
  }
  if (lane == 0) *sum = value;
}

int main() {
  int* sum = deviceInts(1);
  sumLanes<<<1, 32>>>(sum, kUsed);
  return judge(sum, 1, [](int) { return kUsed; });
}
