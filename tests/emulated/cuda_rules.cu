// What CUDA promises of events, dependent launches, copies and mappings: cuda_rules CASE [fixed]
// Each case breaks a rule unless it is fixed, and returns what it computed. A few have only the right form.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdint>
#include <map>
#include <string>

#include "tests/emulated/cases.cuh"

namespace {

constexpr int kCount = 64;
constexpr int kRows = 3;
constexpr std::size_t kBytes = kCount * sizeof(int);

enum class Wait : std::uint8_t { Never, First, AfterTrigger, AfterReading };

// The input may be null, and counts as zeros then.
template <Wait kWait>
__global__ void addTo(const int* input, int* output, int amount) {
  if (kWait == Wait::First) cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  if (kWait == Wait::AfterTrigger) cudaGridDependencySynchronize();
  const int value = input == nullptr ? 0 : input[threadIdx.x];
  if (kWait == Wait::AfterReading) cudaGridDependencySynchronize();
  output[threadIdx.x] = value + amount;
}

__global__ void countUp(int* counters, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  atomicAdd(&counters[threadIdx.x], 1);
}

__global__ void readBeforeTrigger(const int* input, int* output) {
  output[threadIdx.x] = input[threadIdx.x];
  __syncthreads();
  cudaTriggerProgrammaticLaunchCompletion();
}

// Both pointers lead to the same bytes.
__global__ void reverseThroughAlias(int* values, const int* alias, int* output, bool synchronises) {
  values[threadIdx.x] = threadIdx.x;
  asm volatile("fence.proxy.alias;" ::: "memory");
  if (synchronises) __syncthreads();
  output[threadIdx.x] = alias[kCount - 1 - threadIdx.x];
}

// Long enough on a GPU for the host to get ahead.
__global__ void linger() {
  for (const Deadline end(2000); !end.passed();) __nanosleep(1000);
}

__device__ int blocksOfCluster() {
  int blocks = 0;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  return blocks;
}

__global__ void tellCluster(int* output) { output[blockIdx.x] = blocksOfCluster(); }

__global__ void __block_size__((64, 1, 1), (3, 1, 1)) reverseInBlock(int* output, bool synchronises) {
  __shared__ int values[kCount];
  values[threadIdx.x] = gridDim.x * 100 + blocksOfCluster();
  if (synchronises) __syncthreads();
  if (blockIdx.x == gridDim.x - 1) output[threadIdx.x] = values[kCount - 1 - threadIdx.x];
}

int* deviceZeros() {
  int* values = nullptr;
  check(cudaMalloc(&values, kRows * kBytes));
  check(cudaMemset(values, 0, kRows * kBytes));
  check(cudaDeviceSynchronize());
  return values;
}

int* pinnedWith(int value) {
  int* values = nullptr;
  check(cudaMallocHost(&values, kBytes));
  std::fill_n(values, kCount, value);
  return values;
}

cudaEvent_t newEvent(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return event;
}

int firstOf(const int* values) {
  check(cudaDeviceSynchronize());
  return download(values, kCount)[0];
}

cudaLaunchAttribute dependent() {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  return attribute;
}

cudaLaunchAttribute programmatic(cudaEvent_t event, bool atBlockStart = false) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticEvent;
  attribute.val.programmaticEvent = {event, 0, atBlockStart};
  return attribute;
}

cudaLaunchAttribute launchCompletion(cudaEvent_t event) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeLaunchCompletionEvent;
  attribute.val.launchCompletionEvent = {event, 0};
  return attribute;
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), cudaStream_t stream, cudaLaunchAttribute attribute, Arguments... arguments) {
  const cudaLaunchConfig_t config{1, kCount, 0, stream, &attribute, 1};
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

struct Job {
  void produce(cudaLaunchAttribute attribute = {}) const { launch(addTo<Wait::Never>, left, attribute, nullptr, a, 5); }
  void consume(cudaStream_t stream, cudaLaunchAttribute attribute = {}, bool waits = false) const {
    launch(waits ? addTo<Wait::AfterTrigger> : addTo<Wait::AfterReading>, stream, attribute, a, out, 1);
  }
  void join(cudaStream_t from, cudaStream_t to) const {
    cudaEvent_t ended = newEvent();
    check(cudaEventRecord(ended, from));
    check(cudaStreamWaitEvent(to, ended));
  }

  bool fixed = false;
  cudaStream_t left = newStream();
  cudaStream_t right = newStream();
  cudaEvent_t event = newEvent();
  int* a = deviceZeros();
  int* b = deviceZeros();
  int* out = deviceZeros();
};

// Launches

void neighbour(const Job& job) {
  job.produce();
  job.consume(job.left, dependent(), job.fixed);
}

// The last kernel reads the first one's output before its own wait. That is safe only if the second has waited before
// it triggers.
void chain(const Job& job) {
  job.produce();
  launch(job.fixed ? addTo<Wait::First> : addTo<Wait::AfterTrigger>, job.left, dependent(), nullptr, job.b, 2);
  job.consume(job.left, dependent());
}

void brokenLink(const Job& job) {
  job.produce();
  for (int i = 0; i < kRows; ++i) {
    int* scratch = job.b + i * kCount;
    launch(job.fixed || i != 1 ? addTo<Wait::AfterTrigger> : addTo<Wait::Never>, job.left, dependent(), nullptr,
           scratch, 2);
  }
  job.consume(job.left, dependent(), true);
}

void atomicAfterStore(const Job& job) {
  job.produce();
  launch(countUp, job.left, dependent(), job.a, job.fixed);
  launch(countUp, job.left, dependent(), job.a, false);  // atomics do not race with each other
  job.consume(job.left);
}

void programmaticEvent(const Job& job) {
  job.produce(programmatic(job.event));
  check(cudaStreamWaitEvent(job.right, job.event));
  job.consume(job.right, {}, job.fixed);
  job.join(job.right, job.left);
}

// The kernel has read its input by its trigger, but not by its start.
void blockStart(const Job& job) {
  launch(readBeforeTrigger, job.left, programmatic(job.event, !job.fixed), job.a, job.out);
  check(cudaStreamWaitEvent(job.right, job.event));
  launch(addTo<Wait::Never>, job.right, {}, nullptr, job.a, 5);
  job.join(job.right, job.left);
}

void launchEvent(const Job& job) {
  job.produce(job.fixed ? programmatic(job.event, true) : launchCompletion(job.event));
  check(cudaStreamWaitEvent(job.right, job.event));
  job.consume(job.right, {}, true);
  job.join(job.right, job.left);
}

// The fix for a race behind an early event: the work waits for an ordinary one too, so it must never start early.
template <bool kProgrammatic>
void bothEvents(const Job& job) {
  job.produce(kProgrammatic ? programmatic(job.event) : launchCompletion(job.event));
  check(cudaStreamWaitEvent(job.right, job.event));
  if (job.fixed) job.join(job.left, job.right);
  job.consume(job.right);
}

void copyAfterTrigger(const Job& job) {
  job.produce(programmatic(job.event));
  check(cudaStreamWaitEvent(job.right, job.event));
  if (job.fixed) launch(addTo<Wait::First>, job.right, {}, nullptr, job.b, 2);
  check(cudaMemcpyAsync(job.out, job.a, kBytes, cudaMemcpyDefault, job.right));
}

void hostAfterTrigger(const Job& job) {
  job.produce(programmatic(job.event));
  check(cudaEventSynchronize(job.event));
  if (job.fixed) check(cudaStreamWaitEvent(job.right, job.event));
  job.consume(job.right, {}, true);
}

template <void (*kWork)(const Job&)>
void captured(const Job& job) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(job.left, cudaStreamCaptureModeGlobal));
  kWork(job);
  check(cudaStreamEndCapture(job.left, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphLaunch(exec, job.left));
}

void deviceUpdatable(const Job& job) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeDeviceUpdatableKernelNode;
  attribute.val.deviceUpdatableKernelNode.deviceUpdatable = !job.fixed;
  job.produce(attribute);
}

void blockSize(const Job& job) { reverseInBlock<<<2, 1>>>(job.out, job.fixed); }

// The second size is set while the first launch is still queued.
void requiredCluster(const Job& job) {
  linger<<<1, 1, 0, job.left>>>();
  check(cudaFuncSetAttribute(tellCluster, cudaFuncAttributeRequiredClusterHeight, 1));
  check(cudaFuncSetAttribute(tellCluster, cudaFuncAttributeRequiredClusterDepth, 1));
  for (const auto& [width, output] : {std::pair(4, job.out), std::pair(2, job.b)}) {
    check(cudaFuncSetAttribute(tellCluster, cudaFuncAttributeRequiredClusterWidth, width));
    tellCluster<<<8, 1, 0, job.left>>>(output);
  }
  expect(firstOf(job.b) == 2);
}

void preferredCluster(const Job& job) {
  cudaLaunchAttribute attributes[2]{};
  attributes[0].id = cudaLaunchAttributeClusterDimension;
  attributes[0].val.clusterDim = {2, 1, 1};
  attributes[1].id = cudaLaunchAttributePreferredClusterDimension;
  attributes[1].val.preferredClusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{8, 1, 0, job.left, attributes, 2};
  check(cudaLaunchKernelEx(&config, tellCluster, job.out));
}

// Copies

void copyBatch(cudaStream_t stream, cudaMemcpySrcAccessOrder order, std::vector<void*> to,
               std::vector<const void*> from) {
  const std::vector<std::size_t> sizes(to.size(), kBytes);
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = order;
  std::size_t first = 0;
  check(cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), to.size(), &attributes, &first, 1, stream));
}

void batchOverlap(const Job& job) {
  job.produce();
  copyBatch(job.left, cudaMemcpySrcAccessOrderStream, {job.b, job.out}, {job.a, job.fixed ? job.a : job.b});
}

template <cudaMemcpySrcAccessOrder kOrder>
void batchAheadOfStream(const Job& job) {
  int* pinned = pinnedWith(0);
  job.produce();
  check(cudaMemcpyAsync(pinned, job.a, kBytes, cudaMemcpyDefault, job.left));
  copyBatch(job.left, job.fixed ? cudaMemcpySrcAccessOrderStream : kOrder, {job.out}, {pinned});
}

void batchSourceReused(const Job& job) {
  int* pinned = pinnedWith(7);
  linger<<<1, 1, 0, job.left>>>();
  copyBatch(job.left, job.fixed ? cudaMemcpySrcAccessOrderDuringApiCall : cudaMemcpySrcAccessOrderAny, {job.out},
            {pinned});
  std::fill_n(pinned, kCount, 8);
}

void batchFromPageable(const Job& job) {
  static int pageable[kCount] = {3};
  linger<<<1, 1, 0, job.left>>>();
  check(cudaLaunchHostFunc(job.left, [](void*) { pageable[0] = 4; }, nullptr));
  cudaMemcpy3DBatchOp copy{};
  copy.src.type = copy.dst.type = cudaMemcpyOperandTypePointer;
  copy.src.op.ptr.ptr = pageable;
  copy.dst.op.ptr.ptr = job.out;
  copy.extent = {kBytes / 2, 2, 1};
  copy.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  check(cudaMemcpy3DBatchAsync(1, &copy, 0, job.left));
}

// A copy between pinned buffers has ended when it returns, and so has the stream's earlier work. One into managed
// memory has not.
void hostToHost(const Job& job) {
  int* from = pinnedWith(1);
  int* to = pinnedWith(0);
  if (!job.fixed) check(cudaMallocManaged(&to, kBytes));
  job.produce();
  check(cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault, job.left));
  if (job.fixed) expect(to[0] == 1);
  job.consume(job.right);
}

void peerCopy(const Job& job) {
  job.produce();
  check(job.fixed ? cudaMemcpyPeer(job.b, 0, job.a, 0, kBytes) : cudaMemcpyPeerAsync(job.b, 0, job.a, 0, kBytes));
  launch(addTo<Wait::Never>, job.right, {}, job.b, job.out, 1);
}

void setSyncMemops(int* values) {
  const unsigned on = 1;
  check(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, reinterpret_cast<CUdeviceptr>(values)));
}

void syncMemopsOfContext(const Job& job) {
  if (job.fixed) check(cudaSetDeviceFlags(cudaDeviceSyncMemops));
  check(cudaMemcpy(job.a, std::vector(kCount, 5).data(), kBytes, cudaMemcpyDefault));
  job.consume(job.left);
}

void syncMemopsOfPointer(const Job& job) {
  setSyncMemops(job.fixed ? job.a : job.b);
  check(cudaMemset(job.a, 0, kBytes));
  job.consume(job.left);
}

void syncMemopsSetLate(const Job& job) {
  check(job.fixed ? cudaMemset(job.a, 0, kBytes) : cudaMemsetAsync(job.a, 0, kBytes));
  setSyncMemops(job.a);
  job.consume(job.left);
}

// Other calls

void prefetch(const Job& job) {
  int* managed = nullptr;
  check(cudaMallocManaged(&managed, kBytes));
  const Stream first(cudaStreamDefault);
  const Stream second(cudaStreamDefault);
  launch(addTo<Wait::Never>, first, {}, nullptr, job.a, 5);
  check(cudaMemPrefetchAsync(managed, kBytes, {cudaMemLocationTypeDevice, 0}, 0, job.fixed ? nullptr : job.left));
  job.consume(second);
}

void elapsedTime(const Job& job) {
  cudaEvent_t start = newEvent(cudaEventDefault);
  cudaEvent_t end = newEvent(cudaEventDefault);
  if (job.fixed) job.produce();
  check(cudaEventRecord(start, job.left));
  if (!job.fixed) job.produce();
  check(cudaEventRecord(end, job.right));
  float milliseconds = 0;
  while (cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorNotReady) {
  }
  job.consume(job.right);
}

// Two mappings of one physical allocation.
struct Mappings {
  Mappings() {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    check(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    check(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
    CUmemGenericAllocationHandle physical = 0;
    check(cuMemCreate(&physical, size, &properties, 0));
    for (const CUdeviceptr address : {base, base + size}) check(cuMemMap(address, size, 0, physical, 0));
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(cuMemSetAccess(base, 2 * size, &access, 1));
    check(cudaMemset(at(0), 0, 2 * kBytes));
    check(cudaDeviceSynchronize());
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers
  int* at(int index) const { return reinterpret_cast<int*>(base + index * size); }

  std::size_t size = 0;
  CUdeviceptr base = 0;
};

void twoMappings(const Job& job) {
  const Mappings mappings;
  launch(addTo<Wait::Never>, job.left, {}, nullptr, mappings.at(0), 5);
  launch(addTo<Wait::Never>, job.right, {}, nullptr, mappings.at(1) + kCount, 9);  // other bytes
  if (job.fixed) job.join(job.left, job.right);
  launch(addTo<Wait::Never>, job.right, {}, mappings.at(1), job.out, 1);
}

void twoMappingsInKernel(const Job& job) {
  const Mappings mappings;
  reverseThroughAlias<<<1, kCount>>>(mappings.at(0), mappings.at(1), job.out, job.fixed);
}

// The other mapping of the same bytes may go at any time.
void unmap(const Job& job) {
  const Mappings mappings;
  linger<<<1, 1, 0, job.left>>>();
  launch(addTo<Wait::Never>, job.left, {}, mappings.at(0), job.out, 1);
  check(cuMemUnmap(mappings.base + (job.fixed ? mappings.size : 0), mappings.size));
}

void flushRemoteWrites(const Job& job) {
  const unsigned flags = job.fixed ? CU_STREAM_WAIT_VALUE_EQ : CU_STREAM_WAIT_VALUE_EQ | CU_STREAM_WAIT_VALUE_FLUSH;
  check(cuStreamWaitValue32(job.left, reinterpret_cast<CUdeviceptr>(job.a), 0, flags));
}

// The test brings a library of that name, whose one function calls back.
void directStorage(const Job& job) {
  void* library = dlopen("./libcufile.so.0", RTLD_NOW);
  expect(library != nullptr);
  const auto callBack = reinterpret_cast<void (*)(void (*)(int*), int*)>(dlsym(library, "callBack"));
  if (job.fixed) return setSyncMemops(job.a);
  callBack(setSyncMemops, job.a);
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(const Job&)> cases = {
      {"neighbour", neighbour},
      {"chain", chain},
      {"brokenLink", brokenLink},
      {"atomicAfterStore", atomicAfterStore},
      {"programmaticEvent", programmaticEvent},
      {"blockStart", blockStart},
      {"launchEvent", launchEvent},
      {"bothEvents", bothEvents<true>},
      {"launchAndOrdinaryEvent", bothEvents<false>},
      {"copyAfterTrigger", copyAfterTrigger},
      {"hostAfterTrigger", hostAfterTrigger},
      {"capturedNeighbour", captured<neighbour>},
      {"capturedChain", captured<chain>},
      {"capturedEvent", captured<programmaticEvent>},
      {"capturedBlockStart", captured<blockStart>},
      {"capturedLaunchEvent", captured<launchEvent>},
      {"deviceUpdatable", captured<deviceUpdatable>},
      {"blockSize", blockSize},
      {"requiredCluster", requiredCluster},
      {"preferredCluster", preferredCluster},
      {"batchOverlap", batchOverlap},
      {"batchDuringCall", batchAheadOfStream<cudaMemcpySrcAccessOrderDuringApiCall>},
      {"batchAnyOrder", batchAheadOfStream<cudaMemcpySrcAccessOrderAny>},
      {"batchSourceReused", batchSourceReused},
      {"batchFromPageable", batchFromPageable},
      {"hostToHost", hostToHost},
      {"peerCopy", peerCopy},
      {"syncMemopsOfContext", syncMemopsOfContext},
      {"syncMemopsOfPointer", syncMemopsOfPointer},
      {"syncMemopsSetLate", syncMemopsSetLate},
      {"prefetch", prefetch},
      {"elapsedTime", elapsedTime},
      {"twoMappings", twoMappings},
      {"twoMappingsInKernel", twoMappingsInKernel},
      {"unmap", unmap},
      {"flushRemoteWrites", flushRemoteWrites},
      {"directStorage", directStorage}};
  const Job job{.fixed = count > 2};
  cases.at(words[1])(job);
  std::printf("%d\n", firstOf(job.out));
}
