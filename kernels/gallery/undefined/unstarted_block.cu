// A block writes to the shared memory of its neighbour in the cluster, which may not have started.
#include <cooperative_groups.h>

#include "kernels/gallery/gallery.cuh"

__global__ void __cluster_dims__(2, 1, 1) greet(int* greetings) {
  __shared__ int inbox;
  const auto cluster = cooperative_groups::this_cluster();
  if (FIXED) cluster.sync();
  *cluster.map_shared_rank(&inbox, static_cast<int>(blockIdx.x ^ 1)) = static_cast<int>(blockIdx.x);
  cluster.sync();
  greetings[blockIdx.x] = inbox;
}

int main() {
  int* greetings = deviceInts(2);
  greet<<<2, 1>>>(greetings);
  return judge(greetings, 2, [](int i) { return i ^ 1; });
}
