#include "tests/emulated/variables.cuh"

__device__ Point corner = {8, 9};
static __device__ int own = 1;

__device__ int fibonacci(int n) {
  if (n < 2) return n * own;
  const int first = fibonacci(n - 1);
  const int second = fibonacci(n - 2);
  return first + second;  // adds both
}
