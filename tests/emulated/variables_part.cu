#include "tests/emulated/variables.cuh"

__device__ Point corner = {8, 9};

__device__ int fibonacci(int n) {
  if (n < 2) return n;
  const int first = fibonacci(n - 1);
  const int second = fibonacci(n - 2);
  return first + second;  // adds both
}
