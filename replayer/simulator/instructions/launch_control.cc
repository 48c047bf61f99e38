// clusterlaunchcontrol, by which a running cluster takes over the work of one that has not started.
#include "replayer/simulator/instructions/bulk_copy.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/mbarrier.h"
#include "replayer/simulator/instructions/windows.h"

namespace rewarp::cpu {
namespace {

// PTX leaves the layout open.
struct CancelResponse {
  Shape firstBlock{};
  U32 isCanceled = 0;
};

CancelResponse cancelOneCluster(Grid& grid) {
  const std::optional<Shape> cluster = grid.cancelCluster();
  if (!cluster) return {};
  const Shape& size = grid.launch.cluster;
  return {{(*cluster)[0] * size[0], (*cluster)[1] * size[1], (*cluster)[2] * size[2]}, 1};
}

// Operands: the addresses of the response and of the barrier, and the barrier's offset. The mode says whether every
// block of the cluster gets the response.
void tryCancel(Warp& warp, const Instruction& instruction, Mask lanes) {
  AsyncQueue& queue = warp.grid.asyncWork;
  forEachLane(lanes, [&](unsigned lane) {
    const CancelResponse response = cancelOneCluster(warp.grid);
    const auto deliver = [&](U64 rankTag) {
      const auto inBlock = [&](unsigned operand, U64 offset) {
        return ((warp.read<U64>(instruction[operand])[lane] + offset) & kSharedOffsetMask) | rankTag << kRankShift;
      };
      U8* bytes = reach(warp, instruction, lane, Space::Shared, inBlock(0, instruction.immediate), sizeof response,
                        sizeof response, Use::Write);
      const auto land = [bytes, response] { std::memcpy(bytes, &response, sizeof response); };
      if (queue.delays(instruction.ordering.agent)) {
        queue.issue({warp, lane, instruction.ordering.agent}, land);
      } else {
        land();
      }
      completeBytes(warp, instruction, lane, Space::Shared, inBlock(1, warp.read<U64>(instruction[2])[lane]),
                    sizeof response);
    };
    if (instruction.mode == 0) return deliver(0);
    for (const Block& block : warp.block.cluster.blocks) deliver(block.rank + 1);
  });
  warp.noteStore();
}

void decodeTryCancel(Decoder& decoder) {
  const Space space = takeSpace(decoder);
  if (!decoder.take("async") || !decoder.take("mbarrier::complete_tx::bytes")) decoder.unsupported();
  const AddressOperand response = bindAddress(decoder, decoder.term(0), space);
  const AddressOperand barrier = bindAddress(decoder, decoder.term(1), space);
  orderAsBulkCopy(decoder, true, false);
  decoder
      .emit(tryCancel, {response.base, barrier.base, decoder.constant(barrier.offset, Type::U64)},
            decoder.take("multicast::cluster::all") ? 1 : 0)
      .immediate = response.offset;
}

void decodeQueryCancel(Decoder& decoder) {
  const std::array halves = halvesOf(decoder, decoder.term(1), false);
  if (decoder.take("is_canceled") && decoder.take("pred")) {
    decoder.emit(lanewise([](U64 high) { return high >> 32 != 0; }), {decoder.out(0, Type::Pred), halves[1]});
    return;
  }
  const auto emitAxis = [&](const Term& result, unsigned axis) {
    decoder.emit(lanewise([](U64 half, Mode at) -> U32 { return half >> bitsOf(at); }),
                 {decoder.out(result, Type::B32), halves[axis / 2]}, axis % 2 * 32);
  };
  const auto axis = decoder.takeOne({"get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z"});
  if (!decoder.take("b32") || (!axis && !(decoder.take("get_first_ctaid") && decoder.take("v4"))))
    decoder.unsupported();
  if (axis) return emitAxis(decoder.term(0), *axis);
  for (unsigned each = 0; each < 3; ++each) emitAxis(decoder.vector(0, 4)[each], each);
}

void decodeLaunchControl(Decoder& decoder) {
  const auto action = decoder.takeOne({"try_cancel", "query_cancel"});
  if (!action || !decoder.take("b128")) decoder.unsupported();
  if (*action == 0) return decodeTryCancel(decoder);
  decodeQueryCancel(decoder);
}

}  // namespace

void addLaunchControlInstructions(InstructionTable& table) { table.add("clusterlaunchcontrol", decodeLaunchControl); }

}  // namespace rewarp::cpu
