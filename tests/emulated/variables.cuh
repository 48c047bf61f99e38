// What variables.cu and variables_part.cu share.
#pragma once

struct Point {
  float x;
  float y;
};

extern __device__ Point corner;
__device__ int fibonacci(int n);
