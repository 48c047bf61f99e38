#include <array>

#include "tests/gpu/programs/common.cuh"

namespace {

constexpr int kCount = 1024;
constexpr std::size_t kBytes = kCount * sizeof(unsigned);

void pitched() {
  std::vector<unsigned> host = ramp<unsigned>(std::size_t{25} * 20 * 6);
  cudaPitchedPtr volume{};
  check(cudaMalloc3D(&volume, {100, 20, 6}));
  check(cudaMemset3D(volume, 0x11, {100, 20, 6}));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {host.data(), 100, 100, 20};
  copy.dstPtr = volume;
  copy.srcPos = {4, 1, 1};
  copy.dstPos = {8, 2, 0};
  copy.extent = {60, 10, 3};
  copy.kind = cudaMemcpyDefault;
  check(cudaMemcpy3D(&copy));
  check(cudaMemset2D(volume.ptr, volume.pitch, 0x22, 10, 5));
  std::swap(copy.srcPtr, copy.dstPtr);
  copy.srcPos = copy.dstPos = {0, 0, 0};
  copy.extent = {100, 20, 6};
  check(cudaMemcpy3D(&copy));
  show("3D", host.data(), host.size() * sizeof(unsigned));

  void* plane = nullptr;
  std::size_t pitch = 0;
  check(cudaMallocPitch(&plane, &pitch, 100, 20));
  check(cudaMemcpy2D(plane, pitch, volume.ptr, volume.pitch, 100, 20, cudaMemcpyDeviceToDevice));
  check(cudaMemcpy2D(host.data(), 100, plane, pitch, 48, 20, cudaMemcpyDeviceToHost));
  show("2D", host.data(), host.size() * sizeof(unsigned));
}

void roundTrips(const char* name, unsigned* host, cudaStream_t stream) {
  unsigned* device = deviceRamp<unsigned>(kCount);
  std::iota(host, host + kCount, 3U);
  for (unsigned round = 0; round < 3; ++round) {
    host[round] = round;
    check(cudaMemcpyAsync(device, host, kBytes, cudaMemcpyHostToDevice, stream));
    mix<<<1, kCount, 0, stream>>>(device, round);
    check(cudaMemcpyAsync(host, device, kBytes, cudaMemcpyDeviceToHost, stream));
    mix<<<1, kCount, 0, stream>>>(round == 0 ? device : host, round);  // straight into host memory
    check(cudaStreamSynchronize(stream));
  }
  show(name, host, kBytes);
  check(cudaFree(device));
}

void hostMemory(cudaStream_t stream) {
  unsigned* mapped = nullptr;
  check(cudaHostAlloc(&mapped, kBytes, cudaHostAllocMapped));
  roundTrips("mapped", mapped, stream);
  check(cudaFreeHost(mapped));
  for (const std::size_t count : {kCount, kCount << 12}) {  // on the heap, and among the driver's own mappings
    std::vector<unsigned> ordinary(count);
    check(cudaHostRegister(ordinary.data(), count * sizeof(unsigned), cudaHostRegisterDefault));
    roundTrips("registered", ordinary.data(), stream);
    check(cudaHostUnregister(ordinary.data()));
  }
}

void pools(cudaStream_t stream) {
  unsigned* kept = deviceRamp<unsigned>(kCount);
  cudaStream_t other = newStream();
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  for (unsigned round = 0; round < 8; ++round, std::swap(stream, other)) {
    unsigned* scratch = nullptr;
    check(cudaStreamWaitEvent(stream, event));
    check(cudaMallocAsync(&scratch, kBytes << (2 * round), stream));
    check(cudaMemcpyAsync(scratch, kept, kBytes, cudaMemcpyDeviceToDevice, stream));
    mix<<<1, kCount, 0, stream>>>(scratch, round);
    check(cudaMemcpyAsync(kept, scratch, kBytes, cudaMemcpyDeviceToDevice, stream));
    check(cudaFreeAsync(scratch, stream));
    check(cudaEventRecord(event, stream));
  }
  check(cudaEventSynchronize(event));
  showDevice("pool", kept, kCount);
}

void batchAndBulk(cudaStream_t stream) {
  constexpr std::size_t kBulk = 5'000'001;  // more than one buffer's worth, and more than a trace keeps
  unsigned* bulk = deviceRamp<unsigned>(kBulk);
  const std::vector<unsigned> host = ramp<unsigned>(kCount, 500);
  const std::array<void*, 2> to{bulk, bulk + kCount};
  const std::array<const void*, 2> from{host.data(), bulk + kBulk - kCount};
  const std::array<std::size_t, 2> sizes{kBytes, kBytes};
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  std::size_t firstCopy = 0;
  check(cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), 2, &attributes, &firstCopy, 1, stream));
  check(cudaStreamSynchronize(stream));
  showDevice("batch", bulk, kBulk);
}

}  // namespace

int main() {
  cudaStream_t stream = newStream();
  pitched();
  hostMemory(stream);
  pools(stream);
  batchAndBulk(stream);
}
