__device__ unsigned factor = 1;

__device__ unsigned scaled(unsigned value) { return value * factor; }
