// A helper uploads its coefficients from a local array. That is right on a stream, where the copy reads them at once.
// Under a capture only their address is kept, and each launch of the graph reads what the stack holds by then.
#include "kernels/gallery/gallery.cuh"

struct Line {
  int slope;
  int intercept;
};

__global__ void evaluate(const Line* line, int* values) {
  values[threadIdx.x] = line->slope * static_cast<int>(threadIdx.x) + line->intercept;
}

[[gnu::noinline]] void queueLine(Line* onDevice, int* values, cudaStream_t stream) {
  static const Line lasting{3, 7};
  const Line local = lasting;
  check(cudaMemcpyAsync(onDevice, FIXED ? &lasting : &local, sizeof(Line), cudaMemcpyHostToDevice, stream));
  evaluate<<<1, kCount, 0, stream>>>(onDevice, values);
}

int main() {
  auto* line = reinterpret_cast<Line*>(deviceInts(2));
  int* values = deviceInts();
  cudaStream_t stream = newStream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;

  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  queueLine(line, values, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphLaunch(exec, stream));
  return judge(values, kCount, [](int i) { return 3 * i + 7; });
}
