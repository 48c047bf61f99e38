// Kernels that have PTX, among some that lack it. The file kernels.ptx must hold that of hand_over.cu.
#include <fstream>
#include <numeric>
#include <sstream>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

void startWithPtx() {
  std::ostringstream ptx;
  ptx << std::ifstream("kernels.ptx").rdbuf();
  start(ptx.str().c_str());
}

CUdeviceptr allocateZeros(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  check(cuMemsetD32(address, 0, bytes / sizeof(unsigned)));
  return address;
}

template <class... Arguments>
void launchBlocks(const char* name, unsigned blocks, Arguments... arguments) {
  const CUlaunchConfig config{blocks, 1, 1, kCount, 1, 1, 0, nullptr, nullptr, 0};
  std::vector<void*> parameters{&arguments...};
  check(cuLaunchKernelEx(&config, kernel(name), parameters.data(), nullptr));
}

// The period is 3/4 of the blocks. Kernels without PTX leave 1 of it in a variable, and the rest far inside a pool.
void addRows(const char* name, unsigned blocks) {
  startWithPtx();
  constexpr std::size_t kPoolBytes = 64 * rewarp::kMiB;
  const unsigned period = blocks / 4 * 3;
  const CUdeviceptr far = allocateZeros(kPoolBytes) + kPoolBytes - 4096;
  launch(kMix, nullptr, far, period - 1);
  CUdeviceptr counter = 0;
  check(cuModuleGetGlobal(&counter, nullptr, module(), "counter"));
  check(cuMemsetD32(counter, 1, 1));
  launch("accumulate", nullptr);
  const CUdeviceptr table = allocateZeros(sizeof far);
  check(cuMemcpyHtoD(table, &far, sizeof far));
  const CUdeviceptr totals = allocateZeros(period * kBytes);
  for (int turn = 0; turn < 2; ++turn) launchBlocks(name, blocks, table, totals);
  launch(kMix, nullptr, totals, 1U);
  showDevice(totals);
}

void launchAlone(const char* name, unsigned blocks) {
  startWithPtx();
  const CUdeviceptr bytes = allocateZeros(2 * rewarp::kMiB);
  launchBlocks(name, blocks, bytes);
  showDevice(bytes);
}

// Each thread has a slot of its own, but for the last, which takes that of `partner`.
void scatter(unsigned partner) {
  startWithPtx();
  std::array<unsigned, kCount> places{};
  std::iota(places.begin(), places.end(), 0);
  places.back() = partner;
  CUarray array = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR shape{kCount, 1, 1, CU_AD_FORMAT_UNSIGNED_INT32, 1, 0};
  check(cuArray3DCreate(&array, &shape));
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = places.data();
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  copy.WidthInBytes = kBytes;
  copy.Height = copy.Depth = 1;
  check(cuMemcpy3D(&copy));
  CUtexObject texture = 0;
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array}}, 0};
  const CUDA_TEXTURE_DESC sampling{};
  check(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  const CUdeviceptr slots = allocateZeros(kBytes);
  launchBlocks("scatter", 1, slots, texture);
  showDevice(slots);
}

}  // namespace

Scenarios handOverScenarios() {
  return {{"add-rows", std::bind_front(addRows, "addRows")},
          {"add-rows-atomically", std::bind_front(addRows, "addRowsAtomically")},
          {"scatter", scatter},
          {"await-middle", std::bind_front(launchAlone, "awaitMiddle")},
          {"store-alike", std::bind_front(launchAlone, "storeAlike")},
          {"spare-warp-idles", std::bind_front(launchAlone, "spareWarpIdles")},
          {"spare-warp-stores", std::bind_front(launchAlone, "spareWarpStores")},
          {"race-and-spin", std::bind_front(launchAlone, "raceAndSpin")},
          {"copy-across", std::bind_front(launchAlone, "copyAcross")}};
}

}  // namespace scenario
