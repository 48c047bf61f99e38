// What CUDA 12 spells or lays out otherwise than CUDA 13, in both APIs. Only CUDA 12's nvcc builds it.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

void expect(bool holds, int line) {
  if (!holds) std::exit(std::printf("line %d: wrong result\n", line));
}
#define EXPECT(holds) expect(holds, __LINE__)
#define CHECK(call) EXPECT(static_cast<int>(call) == 0)

__global__ void appendDigit(int* value, int digit) { *value = *value * 10 + digit; }

// Only targets before sm_70, such as CUDA 12's default, have these without _sync.
__global__ void sumAndVote(int* results) {
  int sum = static_cast<int>(threadIdx.x);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance);
  if (threadIdx.x >= 8) return;
  const unsigned odd = __ballot(threadIdx.x % 2);
  if (threadIdx.x == 0) results[0] = sum;
  if (threadIdx.x == 1) results[1] = static_cast<int>(odd);
}

// Shows a write past the end of a result.
template <class T>
struct Fenced {
  T result;
  char fence[256];

  Fenced() { std::memset(static_cast<void*>(this), 1, sizeof *this); }
  ~Fenced() { EXPECT(std::memchr(fence, 0, sizeof fence) == nullptr); }
};

int attribute(cudaDeviceAttr name) {
  int value = -1;
  CHECK(cudaDeviceGetAttribute(&value, name, 0));
  return value;
}

void properties() {
  Fenced<cudaDeviceProp> fenced;
  const cudaDeviceProp& p = fenced.result;
  CHECK(cudaGetDeviceProperties(&fenced.result, 0));
  const long pairs[][2] = {{p.maxGridSize[2], cudaDevAttrMaxGridDimZ},
                           {p.clockRate, cudaDevAttrClockRate},
                           {p.minor, cudaDevAttrComputeCapabilityMinor},
                           {p.deviceOverlap, cudaDevAttrGpuOverlap},
                           {p.multiProcessorCount, cudaDevAttrMultiProcessorCount},
                           {p.canMapHostMemory, cudaDevAttrCanMapHostMemory},
                           {p.computeMode, cudaDevAttrComputeMode},
                           {p.maxTexture1DMipmap, cudaDevAttrMaxTexture1DMipmappedWidth},
                           {p.maxSurfaceCubemapLayered[1], cudaDevAttrMaxSurfaceCubemapLayeredLayers},
                           {long(p.surfaceAlignment), cudaDevAttrSurfaceAlignment},
                           {p.memoryClockRate, cudaDevAttrMemoryClockRate},
                           {p.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor},
                           {p.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor},
                           {p.singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio},
                           {p.cooperativeLaunch, cudaDevAttrCooperativeLaunch},
                           {long(p.sharedMemPerBlockOptin), cudaDevAttrMaxSharedMemoryPerBlockOptin},
                           {p.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor},
                           {p.memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported}};
  for (const auto& pair : pairs) EXPECT(pair[0] == attribute(static_cast<cudaDeviceAttr>(pair[1])));
  int version = 0;
  CHECK(cudaRuntimeGetVersion(&version));
  EXPECT(version >= CUDART_VERSION && version < 13000);
}

void shorterStructs(int* value) {
  Fenced<cudaPointerAttributes> pointer;
  CHECK(cudaPointerGetAttributes(&pointer.result, value));
  EXPECT(pointer.result.type == cudaMemoryTypeManaged && pointer.result.hostPointer == value);

  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  CHECK(cudaMallocArray(&resource.res.array.array, &channels, 8, 4));
  const cudaTextureDesc sampling{};
  const cudaResourceViewDesc view{cudaResViewFormatFloat1, 8, 4};
  cudaTextureObject_t texture = 0;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, &view));
  Fenced<cudaResourceDesc> sameResource;
  Fenced<cudaResourceViewDesc> sameView;
  CHECK(cudaGetTextureObjectResourceDesc(&sameResource.result, texture));
  CHECK(cudaGetTextureObjectResourceViewDesc(&sameView.result, texture));
  EXPECT(sameResource.result.res.array.array == resource.res.array.array && sameView.result.height == 4);
}

// Two launches are captured with no edge between them, and then get one against their order.
void graphEdges(int* value, cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* last = nullptr;
  size_t count = 0;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  appendDigit<<<1, 1, 0, stream>>>(value, 2);
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, &count));
  EXPECT(count == 1);
  cudaGraphNode_t second = *last;
  CHECK(cudaStreamUpdateCaptureDependencies(stream, nullptr, 0, cudaStreamSetCaptureDependencies));
  appendDigit<<<1, 1, 0, stream>>>(value, 1);
  CUstreamCaptureStatus driverStatus{};
  CHECK(cuStreamGetCaptureInfo(stream, &driverStatus, nullptr, nullptr, &last, &count));
  cudaGraphNode_t first = *last;
  CHECK(cuStreamUpdateCaptureDependencies(stream, &second, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
  CHECK(cudaStreamEndCapture(stream, &graph));

  CHECK(cuGraphAddDependencies(graph, &second, &first, 1));
  CHECK(cudaGraphRemoveDependencies(graph, &second, &first, 1));
  CHECK(cudaGraphAddDependencies(graph, &first, &second, 1));
  cudaGraphNode_t found[8]{};
  CHECK(cudaGraphGetEdges(graph, &found[0], &found[1], &count));
  CHECK(cuGraphGetEdges(graph, &found[2], &found[3], &count));
  CHECK(cudaGraphNodeGetDependencies(second, &found[4], &count));
  CHECK(cudaGraphNodeGetDependentNodes(first, &found[5], &count));
  CHECK(cuGraphNodeGetDependencies(second, &found[6], &count));
  CHECK(cuGraphNodeGetDependentNodes(first, &found[7], &count));
  for (int i = 0; i < 8; ++i) EXPECT(found[i] == (i % 2 == 0 ? first : second));

  cudaGraphExec_t exec = nullptr;
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  CHECK(cudaGraphLaunch(exec, stream));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(*value == 12);
}

void hintsAndBatches(int* value, cudaStream_t stream) {
  const auto address = reinterpret_cast<CUdeviceptr>(value);
  CHECK(cudaMemAdvise(value, sizeof *value, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
  CHECK(cuMemAdvise(address, sizeof *value, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  CHECK(cudaMemPrefetchAsync(value, sizeof *value, 0, stream));
  CHECK(cuMemPrefetchAsync(address, sizeof *value, CU_DEVICE_CPU, stream));
#if CUDART_VERSION >= 12080
  void* places[] = {value, value + 1, value + 2};
  size_t size = sizeof *value;
  size_t index = 0;
  size_t failed = 0;
  cudaMemcpyAttributes how{cudaMemcpySrcAccessOrderStream};
  CHECK(cudaMemcpyBatchAsync(&places[1], &places[0], &size, 1, &how, &index, 1, &failed, stream));
  auto* addresses = reinterpret_cast<CUdeviceptr*>(places);
  CHECK(cuMemcpyBatchAsync(&addresses[2], &addresses[1], &size, 1, reinterpret_cast<CUmemcpyAttributes*>(&how), &index,
                           1, &failed, stream));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(value[2] == value[0]);
#endif
  CHECK(cudaThreadSynchronize());
}

void contextsAndLookUps() {
  CUcontext context = nullptr;
  CUuuid uuid{};
  CUevent event = nullptr;
  float milliseconds = -1;
  CHECK(cuCtxCreate(&context, 0, 0));
  CHECK(cuDeviceGetUuid(&uuid, 0));
  CHECK(cuEventCreate(&event, 0));
  CHECK(cuEventRecord(event, nullptr));
  CHECK(cuEventSynchronize(event));
  CHECK(cuEventElapsedTime(&milliseconds, event, event));
  EXPECT(milliseconds == 0);
  void* function = nullptr;
  CHECK(cudaGetDriverEntryPoint("cuCtxSynchronize", &function, cudaEnableDefault));
  EXPECT(function == reinterpret_cast<void*>(&cuCtxSynchronize));
  CHECK(cuGetProcAddress("cuStreamGetCaptureInfo", &function, 12000, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
  EXPECT(function == reinterpret_cast<void*>(&cuStreamGetCaptureInfo));
  CHECK(cuCtxDestroy(context));
}

int main() {
  int* value = nullptr;
  cudaStream_t stream = nullptr;
  CHECK(cudaMallocManaged(&value, 3 * sizeof *value));
  CHECK(cudaStreamCreate(&stream));
  *value = 0;
  properties();
  shorterStructs(value);
  graphEdges(value, stream);
  hintsAndBatches(value, stream);
  sumAndVote<<<1, 32>>>(value);
  CHECK(cudaDeviceSynchronize());
  EXPECT(value[0] == 31 * 32 / 2 && value[1] == 0xaa);
  contextsAndLookUps();
  int version = 0;
  CHECK(cudaRuntimeGetVersion(&version));
  std::printf("right with %s runtime\n", version == CUDART_VERSION ? "its own" : "a later");
}
