__device__ int offset = 10;

__device__ int shifted(int value) { return value + offset; }
