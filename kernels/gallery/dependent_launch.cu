// A dependent launch reads its input in its prologue, before it waits for the launch that writes it. Needs sm_90.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) {
  cudaTriggerProgrammaticLaunchCompletion();
  values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1;
}

__global__ void consume(const int* values, int* doubled) {
  for (const Deadline prologue(50); !prologue.passed();) {
  }
  if (FIXED) cudaGridDependencySynchronize();
  const int value = values[threadIdx.x];
  cudaGridDependencySynchronize();
  doubled[threadIdx.x] = 2 * value;
}

int main() {
  int* values = deviceInts();
  int* doubled = deviceInts();
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t dependent{1, kCount, 0, newStream(), &early, 1};

  produce<<<1, kCount, 0, dependent.stream>>>(values);
  check(cudaLaunchKernelEx(&dependent, consume, values, doubled));
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
