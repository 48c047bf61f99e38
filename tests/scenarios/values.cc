// Values that are wrong in every order, in kernels without PTX. The number, unless 0, mends each.
#include "kernels/nvtx_pool.h"
#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

constexpr const char* kProduce = "_Z7producePi";
constexpr const char* kConsume = "_Z7consumePKiPi";
constexpr std::size_t kArenaBytes = 1 << 16;

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  return address;
}

NvtxPool startPool() {
  start();
  return {pointerTo(allocate(kArenaBytes)), kArenaBytes};
}

CUdeviceptr take(NvtxPool& pool, std::size_t count = kCount) { return addressOf(pool.take(count)); }

// Its last owner has left zeros in the block, so that the recording is right.
void sumIntoEmpty(unsigned isMended) {
  NvtxPool pool = startPool();
  const CUdeviceptr old = take(pool);
  check(cuMemsetD32(old, 0, kCount));
  pool.giveBack(pointerTo(old));
  const CUdeviceptr sums = take(pool);
  check(cuMemsetD32(sums, 0, isMended != 0 ? kCount : kCount - 3));
  launch(kConsume, nullptr, sums, sums);
  showDevice(sums);
}

// The recording reads what the last allocation left, which a replay does not have.
void leftovers(unsigned isMended) {
  start();
  const CUdeviceptr old = deviceRamp();
  check(cuMemFree(old));
  const CUdeviceptr never = allocate(kBytes);
  std::fill_n(pointerTo<unsigned>(never), kCount, 7);  // as only the fake driver allows, and no recorder sees
  if (isMended != 0) launch(kProduce, nullptr, never);
  const CUdeviceptr copy = allocate(kBytes);
  const CUdeviceptr doubled = allocate(kBytes);
  check(cuMemcpyDtoD(copy, never, kBytes));
  launch(kConsume, nullptr, copy, doubled);
  showDevice(doubled);
}

void unwrittenTail(unsigned isUnused) {
  NvtxPool pool = startPool();
  const CUdeviceptr half = take(pool);
  const CUdeviceptr doubled = take(pool);
  check(cuMemsetD32(half, 1, kCount / 2));
  launch(kConsume, nullptr, half, doubled);
  showDevice(isUnused != 0 ? doubled : half, isUnused != 0 ? kCount / 2 : kCount);
}

// By one element, which lies in the block's last line.
void overrun(unsigned isMended) {
  NvtxPool pool = startPool();
  const CUdeviceptr values = take(pool, isMended != 0 ? kCount : kCount - 1);
  launch(kProduce, nullptr, values);
  showDevice(values, kCount - 1);
}

void readPastEnd(unsigned isMended) {
  NvtxPool pool = startPool();
  const std::size_t count = isMended != 0 ? kCount : kCount - 2;
  const CUdeviceptr values = take(pool, count);
  const CUdeviceptr doubled = take(pool);
  check(cuMemsetD32(values, 1, count));
  launch(kConsume, nullptr, values, doubled);
  showDevice(doubled);
}

}  // namespace

Scenarios valueScenarios() {
  return {{"sum_into_empty", sumIntoEmpty},
          {"leftovers", leftovers},
          {"unwritten_tail", unwrittenTail},
          {"overrun", overrun},
          {"read_past_end", readPastEnd}};
}

}  // namespace scenario
