// "fault" stores through a bad pointer; "export" offers memory to other processes.
#include <string_view>

#include "tests/gpu/programs/common.cuh"

int main(int /*count*/, char** arguments) {
  unsigned* values = deviceRamp<unsigned>(32);
  showDevice("before", values, 32);
  if (std::string_view(arguments[1]) == "fault") {
    mix<<<1, 32>>>(nullptr, 1);
    return cudaDeviceSynchronize() == cudaSuccess ? 0 : 3;
  }
  cudaIpcMemHandle_t handle{};
  check(cudaIpcGetMemHandle(&handle, values));
}
