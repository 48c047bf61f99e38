// One rank, as RANK says, on the fake NCCL. The others are other runs of the same.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>

#include "driver/nccl.h"
#include "tests/scenarios/scenario.h"

// NOLINTBEGIN(readability-identifier-naming): NCCL's names
#define REWARP_DECLARE(name, ...) extern "C" ncclResult_t name(__VA_ARGS__);
REWARP_NCCL_FUNCTIONS(REWARP_DECLARE)
#undef REWARP_DECLARE
extern "C" ncclResult_t ncclSignal();
// NOLINTEND(readability-identifier-naming)

namespace scenario {
namespace {

void expect(ncclResult_t result, ncclResult_t expected = ncclSuccess) {
  check(result == expected ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
}

int ownRank() {
  const char* rank = std::getenv("RANK");
  return rank == nullptr ? 0 : std::stoi(rank);
}

// Before anything else has started CUDA.
ncclComm_t join(unsigned run, decltype(&ncclCommInitRank) init = ncclCommInitRank, int size = 2) {
  ncclUniqueId id{};
  id.internal[0] = static_cast<char>(run + 1);
  id.internal[100] = 0x40;
  id.internal[127] = static_cast<char>(id.internal[0] ^ id.internal[100]);
  ncclComm_t world = nullptr;
  expect(init(&world, size, id, ownRank()));
  start();
  return world;
}

void linked(unsigned run) {
  ncclComm_t world = join(run);
  ncclComm_t reversed = nullptr;
  expect(ncclGroupStart());
  expect(ncclCommSplit(world, 0, 0, &reversed, nullptr));
  expect(ncclGroupEnd());
  const CUdeviceptr values = deviceRamp();
  const CUdeviceptr all = deviceRamp(2 * kCount);
  CUstream stream = newStream(CU_STREAM_DEFAULT);
  launch(kMix, stream, values, 1U);
  expect(ncclAllReduce(pointerTo(values), pointerTo(values), kCount, ncclUint32, ncclSum, world, stream));
  launch(kMix, stream, values, 2U);
  expect(ncclGroupStart());
  expect(ncclAllGather(pointerTo(values), pointerTo(all), kCount, ncclUint32, reversed, stream));
  expect(ncclGroupEnd());
  showDevice(all, 2 * kCount);
  expect(ncclCommDestroy(reversed));
}

// Rank 1 clears only so many of the words that its kernel reads.
void reducesLeftovers(unsigned cleared) {
  ncclComm_t world = join(0);
  CUdeviceptr sums = 0;
  check(cuMemAlloc(&sums, kBytes));
  check(cuMemsetD32(sums, 0, ownRank() == 1 ? cleared : kCount));
  launch("_Z7consumePKiPi", nullptr, sums, sums);
  expect(ncclAllReduce(pointerTo(sums), pointerTo(sums), kCount, ncclUint32, ncclSum, world, nullptr));
  showDevice(sums);
}

void opened(unsigned run) {
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  ncclComm_t world = join(run, reinterpret_cast<decltype(&ncclCommInitRank)>(dlsym(library, "ncclCommInitRank")));
  const auto allReduce = reinterpret_cast<decltype(&ncclAllReduce)>(dlsym(library, "ncclAllReduce"));
  check(dlsym(library, "ncclSend") == nullptr && dlsym(RTLD_DEFAULT, "ncclSend") == nullptr ? CUDA_SUCCESS
                                                                                            : CUDA_ERROR_UNKNOWN);
  const CUdeviceptr values = deviceRamp();
  expect(allReduce(pointerTo(values), pointerTo(values), kCount, ncclUint32, ncclSum, world, nullptr));
  showDevice(values);
}

// Of three ranks, whose sum depends on where it starts.
void ring(unsigned /*unused*/) {
  constexpr std::size_t kFloats = 48;
  ncclComm_t world = join(0, ncclCommInitRank, 3);
  const CUdeviceptr values = deviceRamp();
  for (int round = 0; round < 2; ++round) {
    check(cuMemsetD32(values, std::bit_cast<unsigned>(std::array{1e8F, 3.0F, -1e8F}.at(ownRank())), kFloats));
    expect(ncclAllReduce(pointerTo(values), pointerTo(values), kFloats, ncclFloat32, ncclSum, world, nullptr));
    showDevice(values);
  }
}

// Of three ranks, each with 8 MiB of allocations and physical memory. Some of that is mapped twice.
void large(unsigned rounds) {
  constexpr std::size_t kGranule = 2 * rewarp::kMiB;
  ncclComm_t world = join(0, ncclCommInitRank, 3);
  const CUdeviceptr allocated = deviceRamp(2 * kGranule / sizeof(unsigned));
  CUdeviceptr mapped = 0;
  check(cuMemAddressReserve(&mapped, 3 * kGranule, 0, 0, 0));
  CUmemAllocationProp properties{};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  std::array<CUmemGenericAllocationHandle, 2> handles{};
  for (auto& handle : handles) check(cuMemCreate(&handle, kGranule, &properties, 0));
  for (const std::size_t i : {0, 1}) check(cuMemMap(mapped + i * kGranule, kGranule, 0, handles.at(i), 0));
  check(cuMemRelease(handles[1]));
  check(cuMemsetD32(mapped, 5, kCount));
  check(cuMemsetD32(mapped + kGranule, 6, kCount));
  for (unsigned round = 0; round < rounds; ++round) {
    if (round == 1) check(cuMemMap(mapped + 2 * kGranule, kGranule, 0, handles[0], 0));
    for (const CUdeviceptr values : {allocated + kGranule, mapped + (round % 2 * 2) * kGranule, mapped + kGranule}) {
      launch(kMix, nullptr, values, round);
      expect(ncclAllReduce(pointerTo(values), pointerTo(values), kCount, ncclUint32, ncclSum, world, nullptr));
      showDevice(values);
    }
  }
}

void refused(unsigned which) {
  ncclComm_t world = join(0);
  const CUdeviceptr values = deviceRamp();
  std::vector<unsigned> pageable(kCount);
  if (which == 0) expect(ncclSignal());
  if (which == 1)
    expect(ncclAllReduce(pointerTo(values), pointerTo(values), kCount, ncclFloat32, ncclSum, world, nullptr),
           ncclInvalidArgument);
  if (which == 2)
    expect(ncclAllReduce(pageable.data(), pointerTo(values), kCount, ncclUint32, ncclSum, world, nullptr));
  if (which == 3) launch("ncclDevKernel_Generic", nullptr, values);
  if (which == 4) launch("nvshmemi_barrier", nullptr, values);
  showDevice(values);
}

void sharing(unsigned /*unused*/) {
  start();
  CUipcMemHandle handle{};
  check(cuIpcGetMemHandle(&handle, deviceRamp()));
  CUdeviceptr opened = 0;
  check(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  launch(kMix, nullptr, opened, 1U);
  check(cuIpcCloseMemHandle(opened));
}

// Prints the nanoseconds that one takes.
void many(unsigned count) {
  ncclComm_t world = join(0);
  const CUdeviceptr values = deviceRamp();
  const auto began = std::chrono::steady_clock::now();
  for (unsigned i = 0; i < count; ++i) {
    void* bucket = pointerTo(values + i % 8 * 16);
    expect(ncclAllReduce(bucket, bucket, 1 + i % 4, ncclUint32, ncclMax, world, nullptr));
  }
  std::printf("%ld\n", (std::chrono::steady_clock::now() - began).count() / count);
}

}  // namespace

Scenarios rankScenarios() {
  return {{"nccl_linked", linked},
          {"nccl_opened", opened},
          {"nccl_ring", ring},
          {"nccl_large", large},
          {"nccl_unsupported", refused},
          {"nccl_many", many},
          {"nccl_leftovers", reducesLeftovers},
          {"ipc", sharing}};
}

}  // namespace scenario
