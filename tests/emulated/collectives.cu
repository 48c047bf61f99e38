// Correct jobs, which check what NCCL gives them.
#include <thread>

#include "tests/emulated/jobs.cuh"

using Ints = std::vector<int>;

int everyKind(const Rank& rank) {
  const auto [me, size, world, stream] = rank;
  int* own = upload(Ints{10 * me, 10 * me + 1, 10 * me + 2});
  int* out = upload(Ints(9, -1));
  const auto gives = [&](ncclResult_t result, const Ints& expected) {
    check(result);
    return download(out, expected.size()) == expected;
  };
  EXPECT(gives(ncclGather(own, out, 1, ncclInt32, 2, world, stream), me == 2 ? Ints{0, 10, 20} : Ints{-1, -1, -1}));
  EXPECT(gives(ncclReduce(own, out, 2, ncclInt32, ncclMax, 0, world, stream), me == 0   ? Ints{20, 21}
                                                                              : me == 1 ? Ints{-1, -1}
                                                                                        : Ints{0, 10}));
  EXPECT(gives(ncclAllReduce(own, out, 3, ncclInt32, ncclSum, world, stream), {30, 33, 36}));
  EXPECT(gives(ncclBroadcast(me == 1 ? own : nullptr, out, 3, ncclInt32, 1, world, stream), {10, 11, 12}));
  EXPECT(gives(ncclAllGather(own, out, 2, ncclInt32, world, stream), {0, 1, 10, 11, 20, 21}));
  EXPECT(gives(ncclReduceScatter(own, out, 1, ncclInt32, ncclSum, world, stream), {30 + 3 * me}));
  EXPECT(gives(ncclAlltoAll(own, out, 1, ncclInt32, world, stream), {me, 10 + me, 20 + me}));
  EXPECT(gives(ncclScatter(own, out, 1, ncclInt32, 2, world, stream), {20 + me}));
  EXPECT(gives(ncclBcast(out, 1, ncclInt32, 0, world, stream), {20}));
  EXPECT(gives(ncclAllReduce(own, out, 0, ncclInt32, ncclSum, world, stream), {20}));
  check(ncclGroupStart());
  check(ncclSend(own, 2, ncclInt32, (me + 1) % size, world, stream));
  check(ncclRecv(out, 2, ncclInt32, (me + 2) % size, world, stream));
  check(ncclSend(own + 2, 1, ncclInt32, me, world, stream));
  check(ncclRecv(out + 2, 1, ncclInt32, me, world, stream));
  EXPECT(gives(ncclGroupEnd(), {(me + 2) % size * 10, (me + 2) % size * 10 + 1, 10 * me + 2}));

  EXPECT(ncclAllReduce(own, out, 1, ncclNumTypes, ncclSum, world, stream) == ncclInvalidArgument);
  EXPECT(ncclSend(own, 1, ncclInt32, size, world, stream) == ncclInvalidArgument);
  EXPECT(ncclGroupEnd() == ncclInvalidUsage);
  return 0;
}

template <class T>
T reduced(const Rank& rank, T own, ncclDataType_t type, ncclRedOp_t reduction) {
  T* value = upload(std::vector{own});
  check(ncclAllReduce(value, value, 1, type, reduction, rank.world, rank.stream));
  return download(value, 1)[0];
}

int everyReduction(const Rank& rank) {
  const bool first = rank.number == 0;
  EXPECT(reduced<std::int8_t>(rank, first ? -3 : 5, ncclInt8, ncclMin) == -3);
  EXPECT(reduced<std::uint8_t>(rank, 200, ncclUint8, ncclSum) == 144);
  EXPECT(reduced<std::int64_t>(rank, first ? -7 : 2, ncclInt64, ncclAvg) == -2);
  EXPECT(reduced<std::uint32_t>(rank, first ? 1U << 31 : 1, ncclUint32, ncclMax) == 1U << 31);
  EXPECT(reduced<double>(rank, first ? 1.5 : -4, ncclFloat64, ncclProd) == -6);
  EXPECT(reduced<float>(rank, first ? 1 : 2, ncclFloat32, ncclAvg) == 1.5F);
  EXPECT(reduced<std::uint16_t>(rank, first ? 0x3c00 : 0x4000, ncclFloat16, ncclSum) == 0x4200);
  EXPECT(reduced<std::uint16_t>(rank, first ? 0x4380 : 0x3f80, ncclBfloat16, ncclSum) ==
         0x4380);  // 256 + 1 rounds down
  float factor = first ? 2 : 10;
  ncclRedOp_t scaled{};
  check(ncclRedOpCreatePreMulSum(&scaled, &factor, ncclFloat32, ncclScalarHostImmediate, rank.world));
  EXPECT(reduced<float>(rank, 3, ncclFloat32, scaled) == 36);
  check(ncclRedOpDestroy(scaled, rank.world));
  return 0;
}

// One group holds two communicators, and one of them on two streams.
int splitInPairs(const Rank& rank) {
  ncclComm_t pair = nullptr;
  ncclComm_t alone = nullptr;
  check(ncclCommSplit(rank.world, rank.number % 2, -rank.number, &pair, nullptr));
  check(ncclCommSplit(rank.world, rank.number == 0 ? 0 : kNcclNoColor, 0, &alone, nullptr));
  int inPair = 0;
  check(ncclCommUserRank(pair, &inPair));
  EXPECT(inPair == 1 - rank.number / 2 && (alone != nullptr) == (rank.number == 0));
  int* values = deviceInts(3);
  cudaStream_t side = newStream();
  fillWith<<<1, 2, 0, rank.stream>>>(values, rank.number);
  fillWith<<<1, 1, 0, side>>>(values + 2, 1);
  check(ncclGroupStart());
  sumInPlace(values, 1, pair, rank.stream);
  sumInPlace(values + 1, 1, rank.world, rank.stream);
  sumInPlace(values + 2, 1, rank.world, side);
  check(ncclGroupEnd());
  mixIn<<<1, 1, 0, side>>>(values + 2, 0);
  if (alone != nullptr) sumInPlace(values, 1, alone, rank.stream);
  EXPECT((download(values, 3) == Ints{2 + rank.number % 2 * 2, 6, 12}));
  check(ncclCommDestroy(pair));
  return 0;
}

int inGraph(const Rank& rank) {
  int* values = deviceInts(32);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(rank.stream, cudaStreamCaptureModeGlobal));
  mixIn<<<1, 32, 0, rank.stream>>>(values, rank.number);
  sumInPlace(values, 32, rank.world, rank.stream);
  check(ncclBroadcast(values, values, 16, ncclInt32, 1, rank.world, rank.stream));
  check(cudaStreamEndCapture(rank.stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphDestroy(graph));
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(exec, rank.stream));
  sumInPlace(values, 32, rank.world, rank.stream);
  EXPECT(download(values, 32) == Ints(32, 14));
  return 0;
}

// As DDP does: the all-reduce has a stream of its own. It makes `caseNumber` steps of some milliseconds.
int train(const Rank& rank) {
  int* weights = deviceInts(64);
  cudaStream_t compute = newStream();
  cudaEvent_t ready = newEvent();
  for (int step = 0; step < caseNumber; ++step) {
    mixIn<<<1, 64, 0, compute>>>(weights, rank.number + step);
    check(cudaEventRecord(ready, compute));
    check(cudaStreamWaitEvent(rank.stream, ready));
    sumInPlace(weights, 64, rank.world, rank.stream);
    check(cudaEventRecord(ready, rank.stream));
    check(cudaStreamWaitEvent(compute, ready));
    if (step % 3 == rank.number % 3) download(weights, 64);
    usleep(4000);
  }
  download(weights, 64);
  return 0;
}

int pipeline(const Rank& rank) {
  const auto [me, size, world, stream] = rank;
  int* values = deviceInts(64);
  for (int step = 0; step < caseNumber; ++step) {
    if (me > 0) check(ncclRecv(values, 64, ncclInt32, me - 1, world, stream));
    mixIn<<<1, 64, 0, stream>>>(values, me + step);
    if (me + 1 < size) check(ncclSend(values, 64, ncclInt32, me + 1, world, stream));
    if (me + 1 < size) check(ncclRecv(values, 64, ncclInt32, me + 1, world, stream));
    if (me > 0) check(ncclSend(values, 64, ncclInt32, me - 1, world, stream));
    download(values, 64);
    usleep(4000);
  }
  return 0;
}

// No variable tells the ranks, and each has given the device work before it joins. The last is first to do that.
int unnamed(const Rank&) {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id));
  int number = 2;
  while (number > 0 && fork() == 0) --number;
  usleep((2 - number) * 50'000);
  int* values = upload(Ints(1, 1));
  ncclComm_t world = nullptr;
  check(ncclCommInitRank(&world, 3, id, number));
  sumInPlace(values, 1, world, nullptr);
  EXPECT(download(values, 1)[0] == 3);
  wait(nullptr);
  return 0;
}

struct Gpu {
  ncclComm_t communicator;
  cudaStream_t stream;
  int* values;
};

std::vector<Gpu> allInOneProcess(int count) {
  std::vector<ncclComm_t> communicators(count);
  check(ncclCommInitAll(communicators.data(), count, nullptr));
  std::vector<Gpu> gpus;
  for (int device = 0; device < count; ++device) {
    check(cudaSetDevice(device));
    gpus.push_back({communicators[device], device == 0 ? nullptr : newStream(), upload(Ints(8, device + 1))});
  }
  return gpus;
}

// The second all-reduce is all that orders a kernel behind the one on its peer.
int oneThread(const Rank&) {
  const std::vector<Gpu> gpus = allInOneProcess(3);
  const auto sumAll = [&](int first, int count) {
    check(ncclGroupStart());
    for (const Gpu& gpu : gpus) sumInPlace(gpu.values + first, count, gpu.communicator, gpu.stream);
    check(ncclGroupEnd());
  };
  sumAll(0, 8);
  check(cudaDeviceEnablePeerAccess(1, 0));
  check(cudaSetDevice(1));
  mixIn<<<1, 4, 0, gpus[1].stream>>>(gpus[1].values, 1);
  sumAll(7, 1);
  check(cudaSetDevice(2));
  mixIn<<<1, 4, 0, gpus[2].stream>>>(gpus[1].values, 2);
  EXPECT(download(gpus[1].values, 5) == Ints({59, 59, 59, 59, 6}));
  for (const Gpu& gpu : gpus) check(ncclCommDestroy(gpu.communicator));
  return 0;
}

int threadForEachGpu(const Rank&) {
  const std::vector<Gpu> gpus = allInOneProcess(2);
  std::vector<std::jthread> threads;
  threads.reserve(2);
  for (int device = 0; device < 2; ++device) {
    threads.emplace_back([device, gpu = gpus[device]] {
      check(cudaSetDevice(device));
      for (int expected = 3; expected < 13; expected *= 2) {
        sumInPlace(gpu.values, 8, gpu.communicator, gpu.stream);
        EXPECT(download(gpu.values, 8) == Ints(8, expected));
      }
    });
  }
  return 0;
}

__device__ int onEachDevice;
__global__ void countOnDevice(int* to) { *to = ++onEachDevice; }

int peers(const Rank&) {
  int count = 0;
  int can = 0;
  check(cudaGetDeviceCount(&count));
  check(cudaDeviceCanAccessPeer(&can, 0, 1));
  EXPECT(count == 8 && can == 1 && cudaSetDevice(count) == cudaErrorInvalidDevice);
  int* first = deviceInts(2);
  cudaStream_t producer = newStream();
  cudaEvent_t made = newEvent();
  for (int i = 0; i < 2; ++i) countOnDevice<<<1, 1, 0, producer>>>(first);
  check(cudaEventRecord(made, producer));

  check(cudaSetDevice(1));
  check(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
  int* second = deviceInts(2);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, second));
  EXPECT(attributes.device == 1);
  cudaStream_t consumer = newStream();
  check(cudaStreamWaitEvent(consumer, made));
  countOnDevice<<<1, 1, 0, consumer>>>(first + 1);
  check(cudaMemcpyPeerAsync(second, 1, first, 0, 2 * sizeof(int), consumer));
  EXPECT(download(second, 2) == Ints({2, 1}));
  return 0;
}

__global__ void addAtomically(float* sum) {
  atomicAdd(sum, 1.0F / static_cast<float>(1 + threadIdx.x + blockIdx.x * 32));
}

__global__ void takeLastDigits(const float* sum, int* digits) { *digits = __float_as_int(*sum) % 1000; }

// Only the first rank has a kernel that varies. The others pass its sum on, and make an integer of it.
int drifting(const Rank& rank) {
  float* sum = upload(std::vector{0.0F});
  int* digits = upload(Ints{0});
  if (rank.number == 0) addAtomically<<<64, 32, 0, rank.stream>>>(sum);
  if (rank.number > 0) check(ncclRecv(sum, 1, ncclFloat32, rank.number - 1, rank.world, rank.stream));
  if (rank.number + 1 < rank.size) check(ncclSend(sum, 1, ncclFloat32, rank.number + 1, rank.world, rank.stream));
  takeLastDigits<<<1, 1, 0, rank.stream>>>(sum, digits);
  if (rank.number == 1) download(sum, 1);
  download(digits, 1);
  if (rank.number != 1) download(sum, 1);
  return 0;
}

int main(int count, char** words) {
  return runJobCase(count, words,
                    {{"kinds", {3, everyKind}},
                     {"reductions", {2, everyReduction}},
                     {"split", {4, splitInPairs}},
                     {"graph", {2, inGraph}},
                     {"train", {4, train}},
                     {"pipeline", {3, pipeline}},
                     {"drifting", {3, drifting}},
                     {"unnamed", {0, unnamed}},
                     {"one_thread", {0, oneThread}},
                     {"threads", {0, threadForEachGpu}},
                     {"peers", {0, peers}}});
}
