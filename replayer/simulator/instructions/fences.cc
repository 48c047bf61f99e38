// Fences. Kernels' accesses happen one after the other anyway, so most matter only to a launch that is watched.
#include <atomic>

#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"

namespace rewarp::cpu {
namespace {

using View = Causality::View;

// A fence's mode has one for the view to which it is restricted, or for each proxy that it leads into.
constexpr std::uint32_t bitOfView(View view) { return 1U << static_cast<unsigned>(view); }

// An emulated program's threads run beside its kernels.
void runFence(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!isWatched(warp)) return std::atomic_thread_fence(std::memory_order_seq_cst);
  std::optional<View> restriction;
  if (instruction.mode != 0) restriction = static_cast<View>(std::countr_zero(instruction.mode));
  raceDetectorOf(warp).fence(warp, lanes, instruction, restriction);
}

void runProxyFence(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!isWatched(warp)) return;
  for (const View proxy : {View::AsyncShared, View::AsyncGlobal, View::TensorMap}) {
    if ((instruction.mode & bitOfView(proxy)) != 0) raceDetectorOf(warp).causality.fenceProxy(warp, lanes, proxy);
  }
}

std::uint32_t takeProxies(Decoder& decoder) {
  if (!decoder.takeStarting("tensormap").empty()) return decoder.ordering.acquires ? bitOfView(View::TensorMap) : 0;
  if (decoder.takeStarting("async").empty()) return 0;
  if (decoder.take("global")) return bitOfView(View::AsyncGlobal);
  const bool ofShared = !decoder.takeStarting("shared").empty() || !decoder.takeStarting("sync_restrict").empty();
  return bitOfView(View::AsyncShared) | (ofShared ? 0 : bitOfView(View::AsyncGlobal));
}

void decodeFence(Decoder& decoder) {
  const bool betweenProxies = decoder.take("proxy");
  takeOrderAndHints(decoder);
  Ordering& ordering = decoder.ordering;
  if (betweenProxies) {
    const std::uint32_t proxies = takeProxies(decoder);
    ordering = Ordering{.proxy = Proxy::Async};
    if (proxies != 0 && decoder.function().linker.module.decoding() == Decoding::Watched)
      decoder.emit(runProxyFence, {}, proxies);
    return decodeIgnored(decoder);
  }
  if (!ordering.strong) ordering.strong = ordering.acquires = ordering.releases = true;
  ordering.sequential |= decoder.opcode() == "membar";
  const std::uint32_t restriction = decoder.take("mbarrier_init")                    ? bitOfView(View::BarrierInits)
                                    : !decoder.takeStarting("sync_restrict").empty() ? bitOfView(View::Shared)
                                                                                     : 0;
  if (ordering.ofSystem || decoder.isWatched()) decoder.emit(runFence, {}, restriction);
  decodeIgnored(decoder);
}

}  // namespace

void addFenceInstructions(InstructionTable& table) {
  table.add("fence", decodeFence);
  table.add("membar", decodeFence);
}

}  // namespace rewarp::cpu
