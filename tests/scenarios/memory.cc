#include <unistd.h>

#include <array>
#include <cstdio>
#include <numeric>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

void basic(unsigned /*unused*/) {
  start();
  CUdeviceptr tooMuch = 0;
  if (cuMemAlloc(&tooMuch, std::size_t{1} << 50) == CUDA_SUCCESS) std::exit(8);
  check(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
  const CUdeviceptr values = deviceRamp();
  check(cuFuncSetAttribute(kernel(kMix), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1000));
  launch(kMix, nullptr, values, 7U);
  showDevice(values);
  check(cuMemFree(values));
}

void bulk(unsigned megabytes) {
  start();
  const std::size_t count = megabytes * rewarp::kMiB / sizeof(unsigned) + 3;
  for (int copy = 0; copy < 3; ++copy) showDevice(deviceRamp(count), count);
}

// Counts the words of the unused stack that point into the buffer.
[[gnu::noinline]] unsigned stalePointersInto(const unsigned* buffer) {
  constexpr std::size_t kWords = 1536;
  const auto* below = static_cast<const volatile std::uint64_t*>(__builtin_frame_address(0)) - 64;
  unsigned count = 0;
  for (std::size_t i = 0; i < kWords; ++i) count += *(below - i) - addressOf(buffer) < kBytes;
  return count;
}

void stalePointers(unsigned /*unused*/) {
  start();
  const unsigned* batch = pinnedRamp();
  check(cuMemcpyAsync(deviceRamp(), addressOf(batch), kBytes, nullptr));
  std::printf("%u\n", stalePointersInto(batch));
}

void unwritten(unsigned /*unused*/) {
  start();
  CUdeviceptr fresh = 0;
  check(cuMemAlloc(&fresh, kBytes));
  showDevice(fresh);
}

void strided(unsigned /*unused*/) {
  start();
  std::vector<unsigned> host(4000);
  std::iota(host.begin(), host.end(), 9);
  const CUdeviceptr device = deviceRamp(host.size());
  CUarray array = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR shape{10, 6, 4, CU_AD_FORMAT_UNSIGNED_INT32, 1, 0};
  check(cuArray3DCreate(&array, &shape));
  check(cuMemsetD2D16Async(device + 2, 80, 0xbeef, 5, 7, nullptr));

  CUDA_MEMCPY3D copy{};
  copy.WidthInBytes = 24;
  copy.Height = 5;
  copy.Depth = 3;
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = host.data();
  copy.srcPitch = 64;
  copy.srcHeight = 9;

  copy.srcY = 2;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  copy.dstXInBytes = 8;
  copy.dstZ = 1;
  check(cuMemcpy3D(&copy));
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = array;
  copy.srcXInBytes = 8;
  copy.srcY = 0;
  copy.srcZ = 1;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstDevice = device;
  copy.dstPitch = 100;
  copy.dstHeight = 7;
  check(cuMemcpy3DAsync(&copy, nullptr));
  copy.dstMemoryType = CU_MEMORYTYPE_HOST;
  copy.dstHost = host.data();
  check(cuMemcpy3D(&copy));
  show(host.data(), host.size());
  showDevice(device, host.size());

  CUtexObject texture = 0;
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array}}, 0};
  const CUDA_TEXTURE_DESC sampling{};
  check(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  check(cuTexObjectDestroy(texture));
  check(cuArrayDestroy(array));
}

// Only its first context copies from an array.
void texturesAcrossReset(unsigned /*unused*/) {
  strided(0);
  check(cuDevicePrimaryCtxReset(0));
  start();
  const CUdeviceptr device = deviceRamp();
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_LINEAR, {.linear = {device, CU_AD_FORMAT_FLOAT, 1, 16}}, 0};
  const CUDA_TEXTURE_DESC sampling{};
  for (int i = 0; i < 3; ++i) {
    CUtexObject texture = 0;
    check(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  }
  showDevice(device);
}

// Encodes each shape at two addresses, and then only launches a kernel whose PTX has a tensor copy.
void tensorMaps(unsigned shapes) {
  start(
      ".version 8.0\n.target sm_75\n.address_size 64\n.entry _Z3mixPjj(.param .u64 a, .param .u32 b) {"
      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [a, {0}], [1024]; }");
  const CUdeviceptr device = deviceRamp();
  for (unsigned i = 0; i < 2 * shapes; ++i) {
    const cuuint64_t sizes[] = {16, 4};
    const cuuint64_t stride = 64;
    const cuuint32_t box[] = {4 * (i / 2 + 1), 2};
    const cuuint32_t steps[] = {1, 1};
    CUtensorMap map;
    check(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, pointerTo(device + i % 2 * 16), sizes,
                                 &stride, box, steps, {}, {}, {}, {}));
  }
  for (unsigned round = 0; round < 20; ++round) {
    launch(kMix, nullptr, device, round);
    showDevice(device);
    usleep(5000);
  }
}

void roundTrips(unsigned* host) {
  const CUdeviceptr device = deviceRamp();
  CUstream stream = newStream();
  for (unsigned round = 0; round < 3; ++round) {
    host[round] = round;
    check(cuMemcpyAsync(device, addressOf(host), kBytes, stream));
    launch(kMix, stream, device, round);
    check(cuMemcpyAsync(addressOf(host), device, kBytes, stream));
    check(cuMemcpyAsync(device, addressOf(host), kBytes, stream));  // of bytes that the host has not seen yet
    launch(kMix, stream, round == 0 ? device : addressOf(host), round);
    check(cuStreamSynchronize(stream));
    show(host);
  }
  showDevice(device);
}

void pinned(unsigned /*unused*/) {
  start();
  unsigned* host = pinnedRamp();
  roundTrips(host);
  check(cuMemFreeHost(host));
  std::vector<unsigned> ordinary(kCount, 5);
  check(cuMemHostRegister(ordinary.data(), kBytes, 0));
  roundTrips(ordinary.data());
  check(cuMemHostUnregister(ordinary.data()));
}

void pools(unsigned /*unused*/) {
  start();
  const std::array streams{newStream(), newStream()};
  const std::array results{deviceRamp(), deviceRamp()};
  for (unsigned i = 0; i < 2; ++i) {  // both get the same bytes, and only that orders them
    CUdeviceptr scratch = 0;
    check(cuMemAllocAsync(&scratch, kBytes, streams.at(i)));
    check(cuMemsetD32Async(scratch, i + 1, kCount, streams.at(i)));
    check(cuMemcpyAsync(results.at(i), scratch, kBytes, streams.at(i)));
    check(cuMemFreeAsync(scratch, streams.at(i)));
  }
  check(cuCtxSynchronize());
  for (const CUdeviceptr result : results) showDevice(result);
}

void virtualMemory(unsigned /*unused*/) {
  start();
  constexpr std::size_t kSize = 2 * rewarp::kMiB;
  CUmemAllocationProp properties{};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle physical = 0;
  CUdeviceptr base = 0;
  check(cuMemAddressReserve(&base, 2 * kSize, 0, 0, 0));
  check(cuMemCreate(&physical, kSize, &properties, 0));
  check(cuMemMap(base, kSize, 0, physical, 0));
  check(cuMemsetD32Async(base, 3, kCount, nullptr));
  check(cuCtxSynchronize());
  check(cuMemMap(base + kSize, kSize, 0, physical, 0));
  check(cuMemRelease(physical));
  launch(kMix, nullptr, base + kSize, 1U);
  showDevice(base);
  check(cuMemUnmap(base, 2 * kSize));
}

// A pointer to a global is uploaded, followed, passed as a parameter and downloaded.
void globals(unsigned /*unused*/) {
  start();
  CUdeviceptr global = 0;
  check(cuModuleGetGlobal(&global, nullptr, module(), "counters"));
  const std::array<unsigned, 4> counters{1, 20, 300, 4000};
  std::array<std::uint64_t, 3> table{global + 8, 0, 0};
  const CUdeviceptr device = deviceRamp();
  check(cuMemcpyHtoD(global, counters.data(), sizeof counters));
  check(cuMemcpyHtoD(device, table.data(), sizeof table));
  launch("follow", nullptr, device);
  launch("await", nullptr, global + 12);
  check(cuMemcpyDtoH(table.data(), device, sizeof table));
  showDevice(device + 8, 2);
  check(cuModuleUnload(module()));
}

// A pointer that the driver placed and the program never asked it for.
void unnamedPointer(unsigned /*unused*/) {
  start();
  const CUdeviceptr device = deviceRamp();
  std::array<std::uint64_t, 3> table{device + 32, 0, 0};
  check(cuMemcpyHtoD(device, table.data(), sizeof table));
  launch("follow", nullptr, device);
  check(cuMemcpyDtoH(table.data(), device, sizeof table));
  table[0] = table[2];
  check(cuMemcpyHtoD(device, table.data(), sizeof table));
  launch("follow", nullptr, device);
  showDevice(device + 8, 2);
}

unsigned* managedRamp() {
  CUdeviceptr address = 0;
  check(cuMemAllocManaged(&address, kBytes, CU_MEM_ATTACH_GLOBAL));
  for (unsigned i = 0; i < kCount; ++i) pointerTo<unsigned>(address)[i] = i;
  return pointerTo<unsigned>(address);
}

// The kernel finds the managed word only through a table in device memory.
void managed(unsigned /*unused*/) {
  start();
  unsigned* values = managedRamp();
  const CUdeviceptr table = deviceRamp();
  const std::array<std::uint64_t, 3> entries{addressOf(values + 5)};
  check(cuMemcpyHtoD(table, entries.data(), sizeof entries));
  for (unsigned round = 0; round < 3; ++round) {
    values[5] += 100;
    launch("follow", nullptr, table);
    showDevice(table + 8, 2);
  }
  check(cuMemFree(addressOf(values)));
}

// The host changes one stream's results while the other stream is busy.
void managedStreams(unsigned /*unused*/) {
  start();
  const std::array values{managedRamp(), managedRamp()};
  const std::array streams{newStream(), newStream()};
  for (unsigned turn = 0; turn < 6; ++turn) {
    check(cuStreamSynchronize(streams[turn % 2]));
    values[turn % 2][turn] += 7;
    check(cuStreamAttachMemAsync(streams[turn % 2], addressOf(values[turn % 2]), 0, CU_MEM_ATTACH_SINGLE));
    launch(kMix, streams[turn % 2], values[turn % 2], turn);
  }
  check(cuCtxSynchronize());
  for (const unsigned* result : values) show(result);
}

void managedFlips(unsigned /*unused*/) {
  start();
  unsigned* values = managedRamp();
  for (unsigned round = 0; round < 6; ++round) launch("flip", nullptr, values);
  launch(kMix, nullptr, values, 1U);
  check(cuCtxSynchronize());
  show(values);
}

void managedVariable(unsigned /*unused*/) {
  start();
  CUlibrary loaded = nullptr;
  CUdeviceptr address = 0;
  check(cuLibraryLoadData(&loaded, ".target sm_80", nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cuLibraryGetModule(&module(), loaded));
  check(cuLibraryGetManaged(&address, nullptr, loaded, "words"));
  for (unsigned round = 1; round < 4; ++round) {
    pointerTo<unsigned>(address)[0] = round;
    launch("accumulate", nullptr);
    check(cuCtxSynchronize());
    show(pointerTo<unsigned>(address), 4);
  }
}

// As cuBLAS loads its code: with an option and no values.
void library(unsigned /*unused*/) {
  start();
  CUlibrary loaded = nullptr;
  CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
  check(cuLibraryLoadData(&loaded, ".target sm_80", nullptr, nullptr, 0, &preserved, nullptr, 1));
  check(cuLibraryGetModule(&module(), loaded));
  const CUdeviceptr values = deviceRamp();
  launch(kMix, nullptr, values, 7U);
  showDevice(values);
}

void jitter(const char* ptx, unsigned partsPerMillion) {
  start(ptx);
  const CUdeviceptr values = deviceRamp();
  launch("_Z6jitterPff", nullptr, values, static_cast<float>(partsPerMillion) * 1e-6F);
  showDevice(values);
}

void pinnedDownload(unsigned /*unused*/) {
  start();
  unsigned* pinned = pinnedRamp();
  check(cuMemcpyDtoH(pinned, deviceRamp(), kBytes));
  show(pinned);
}

// The fake driver loads it before CUDA, and so the recorder, has started.
void unseenModule(unsigned /*unused*/) {
  CUmodule early = nullptr;
  check(cuModuleLoadData(&early, ""));
  start();
  module() = early;
  std::array<unsigned, kCount> values{};
  launch(kMix, nullptr, values.data(), 1U);
  check(cuCtxSynchronize());
}

}  // namespace

Scenarios memoryScenarios() {
  return {{"basic", basic},
          {"bulk", bulk},
          {"library", library},
          {"stale-pointers", stalePointers},
          {"unwritten", unwritten},
          {"strided", strided},
          {"textures-across-reset", texturesAcrossReset},
          {"tensor-maps", tensorMaps},
          {"pinned", pinned},
          {"pinned-download", pinnedDownload},
          {"unseen-module", unseenModule},
          {"managed", managed},
          {"managed-streams", managedStreams},
          {"managed-flips", managedFlips},
          {"managed-variable", managedVariable},
          {"pools", pools},
          {"virtual-memory", virtualMemory},
          {"globals", globals},
          {"unnamed-pointer", unnamedPointer},
          {"float-atomics",
           [](unsigned size) { jitter(".entry _Z6jitterPff() { red.global.add.f32 [%rd1], %f1; }", size); }},
          {"integer-atomics",
           [](unsigned size) { jitter(".entry _Z6jitterPff() { red.global.add.u32 [%rd1], 1; }", size); }}};
}

}  // namespace scenario
