// A library with the CUDA runtime linked in, as cuBLAS has. It uses CUDA while it is being loaded, and later.
__global__ void addOne(int* value) { ++*value; }

static int* counter = [] {
  int* value = nullptr;
  cudaMalloc(&value, sizeof *value);
  cudaMemset(value, 0, sizeof *value);
  return value;
}();

// How often it has been called.
extern "C" int startLibrary(void** /*handle*/) {
  addOne<<<1, 1>>>(counter);
  int calls = -1;
  cudaMemcpy(&calls, counter, sizeof calls, cudaMemcpyDeviceToHost);
  return calls;
}
