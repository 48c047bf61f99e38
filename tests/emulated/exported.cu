// Two processes that share virtual memory or a pool by exported handles. A number after the case is its count of
// rounds, or mends its bug.
#include <cuda.h>

#include <cstdint>

#include "tests/emulated/pairs.cuh"

constexpr int kWidth = 64;
constexpr std::size_t kGranule = 2 << 20;
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr CUmemLocation kDevice{CU_MEM_LOCATION_TYPE_DEVICE, 0};

template <class T>
T* pointerTo(std::uintptr_t number) {
  return reinterpret_cast<T*>(number);  // NOLINT(performance-no-int-to-ptr)
}

// The mapping alone keeps the memory.
int* mapAndRelease(CUmemGenericAllocationHandle handle) {
  CUdeviceptr address = 0;
  const CUmemAccessDesc access{kDevice, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cuMemAddressReserve(&address, kGranule, 0, 0, 0));
  check(cuMemMap(address, kGranule, 0, handle, 0));
  check(cuMemSetAccess(address, kGranule, &access, 1));
  check(cuMemRelease(handle));
  return pointerTo<int>(address);
}

struct Buffers {
  int* own;
  int* peers;
};

// Each side makes a buffer, and maps the other's too.
Buffers exchangeBuffers(Link link) {
  check(cudaFree(nullptr));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = kDescriptor;
  properties.location = kDevice;
  CUmemGenericAllocationHandle handle = 0;
  int descriptor = -1;
  check(cuMemCreate(&handle, kGranule, &properties, 0));
  check(cuMemExportToShareableHandle(&descriptor, handle, kDescriptor, 0));
  int* own = mapAndRelease(handle);
  check(cudaMemset(own, 0, kGranule));
  check(cudaDeviceSynchronize());
  link.sendDescriptor(descriptor);
  close(descriptor);
  check(cuMemImportFromShareableHandle(&handle, pointerTo<void>(link.receiveDescriptor()), kDescriptor));
  return {own, mapAndRelease(handle)};
}

void playInTurns(Link link, const std::vector<int*>& buffers, int side) {
  for (int turn = 0, expected = 0; turn < 2 * caseNumber; ++turn) {
    expected = mixed(expected, turn);
    if (turn % 2 != side) {
      link.awaitTurn();
      continue;
    }
    for (int* values : buffers) {
      mixIn<<<1, kWidth>>>(values, turn);
      EXPECT(download(values, kWidth) == std::vector<int>(kWidth, expected));
    }
    usleep(2000);
    link.pass();
  }
}

int inTurns(const Rank& /*unused*/) {
  const auto play = [](Link link, int side) {
    const auto [own, peers] = exchangeBuffers(link);
    playInTurns(link, {own, peers}, side);
  };
  return runPair([&](Link link) { play(link, 0); }, [&](Link link) { play(link, 1); });
}

// The owner tells the guest as soon as it has queued its work.
int unawaited(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    fillWith<<<1, kWidth>>>(exchangeBuffers(link).own, 5);  // fills
    if (caseNumber != 0) check(cudaDeviceSynchronize());
    link.pass();
    link.awaitTurn();
    check(cudaDeviceSynchronize());
  };
  const auto guest = [](Link link) {
    int* values = exchangeBuffers(link).peers;
    link.awaitTurn();
    usleep(300'000);
    mixIn<<<1, kWidth>>>(values, 1);  // uses
    download(values, kWidth);
    link.pass();
  };
  return runPair(owner, guest);
}

__global__ void post(int* mailbox, bool fences) {
  if (atomicAdd_system(mailbox + kWidth + 1, 0) != 0) return;  // it has been answered already
  __threadfence_system();
  mailbox[threadIdx.x] = 7;  // posts
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (fences) __threadfence_system();
  atomicExch_system(mailbox + kWidth, 1);
}

__global__ void collect(int* mailbox, int* values) {
  if (threadIdx.x == 0) {
    for (const Deadline limit(8'000'000); atomicAdd_system(mailbox + kWidth, 0) == 0 && !limit.passed();) {
    }
    __threadfence_system();
  }
  __syncthreads();
  values[threadIdx.x] = mailbox[threadIdx.x];  // collects
  __syncthreads();
  __threadfence_system();
  if (threadIdx.x == 0) atomicExch_system(mailbox + kWidth + 1, 1);
}

// The guest's kernel is waiting when the owner's starts.
int byFlag(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    int* mailbox = exchangeBuffers(link).own;
    link.awaitTurn();
    post<<<1, kWidth>>>(mailbox, caseNumber != 0);
    check(cudaDeviceSynchronize());
    link.awaitTurn();
  };
  const auto guest = [](Link link) {
    int* mailbox = exchangeBuffers(link).peers;
    int* values = deviceInts(kWidth);
    collect<<<1, kWidth>>>(mailbox, values);
    link.pass();
    download(values, kWidth);
    link.pass();
  };
  return runPair(owner, guest);
}

// Not for the emulator.
int inPool(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    check(cudaFree(nullptr));
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.handleTypes = kDescriptor;
    properties.location = kDevice;
    CUmemoryPool pool = nullptr;
    CUdeviceptr address = 0;
    CUmemPoolPtrExportData exported{};
    int descriptor = -1;
    check(cuMemPoolCreate(&pool, &properties));
    check(cuMemPoolExportToShareableHandle(&descriptor, pool, kDescriptor, 0));
    check(cuMemAllocFromPoolAsync(&address, kWidth * sizeof(int), pool, nullptr));
    check(cuMemsetD32(address, 0, kWidth));
    check(cudaDeviceSynchronize());
    check(cuMemPoolExportPointer(&exported, address));
    link.sendDescriptor(descriptor);
    link.send(exported);
    playInTurns(link, {pointerTo<int>(address)}, 0);
    link.awaitTurn();
    check(cuMemFreeAsync(address, nullptr));
    check(cudaDeviceSynchronize());
  };
  const auto guest = [](Link link) {
    // So that its own pool has the addresses that the owner's has.
    int* own = nullptr;
    check(cudaMallocAsync(&own, kWidth * sizeof(int), nullptr));
    fillWith<<<1, kWidth>>>(own, 7);
    const int received = link.receiveDescriptor();
    auto exported = link.receive<CUmemPoolPtrExportData>();
    CUmemoryPool pool = nullptr;
    CUdeviceptr address = 0;
    check(cuMemPoolImportFromShareableHandle(&pool, pointerTo<void>(received), kDescriptor, 0));
    check(cuMemPoolImportPointer(&address, pool, &exported));
    playInTurns(link, {pointerTo<int>(address)}, 1);
    EXPECT(download(own, 1).front() == 7);
    check(cuMemFreeAsync(address, nullptr));
    check(cudaDeviceSynchronize());
    link.pass();
  };
  return runPair(owner, guest);
}

int main(int count, char** words) {
  return runJobCase(
      count, words,
      {{"turns", {0, inTurns}}, {"unawaited", {0, unawaited}}, {"flag", {0, byFlag}}, {"pool", {0, inPool}}});
}
