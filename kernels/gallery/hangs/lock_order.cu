// Two blocks move money between two accounts in opposite directions, and each locks its source first. One is nearly
// always done before the other begins.
#include "kernels/gallery/hangs/hangs.cuh"

__global__ void transfer(int* locks, int* balances) {
  const unsigned from = blockIdx.x;
  const unsigned to = 1 - from;
  const int amount = blockIdx.x == 0 ? 2 : otherArithmetic();
  int* first = &locks[FIXED ? 0 : from];
  int* second = &locks[FIXED ? 1 : to];
  if (!AWAIT(atomicCAS(first, 0, 1) == 0)) return;
  if (!AWAIT(atomicCAS(second, 0, 1) == 0)) return;
  __threadfence();
  balances[from] -= amount;
  balances[to] += amount;
  __threadfence();
  atomicExch(second, 0);
  atomicExch(first, 0);
}

int main() {
  int* locks = deviceInts(2);
  int* balances = deviceInts(2);
  transfer<<<2, 1>>>(locks, balances);
  return judge(balances, 2, [](int i) { return i == 0 ? -1 : 1; });
}
