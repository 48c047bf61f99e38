// How a kernel makes tensor maps of its own.
#include "format/model/tensor_map.h"
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"

namespace rewarp::cpu {
namespace {

struct ReplacedField {
  std::string_view name;
  TensorMapField field;
  unsigned axes = 0;
  U64 values = 0;  // if it takes only a number, how many of them sm_90 has
};

constexpr ReplacedField kReplacedFields[] = {
    {"global_address", TensorMapField::Address},
    {"rank", TensorMapField::LastAxis},
    {"box_dim", TensorMapField::Box, TensorMap::kMostAxes},
    {"global_dim", TensorMapField::Size, TensorMap::kMostAxes},
    {"global_stride", TensorMapField::Stride, TensorMap::kMostAxes - 1},
    {"element_stride", TensorMapField::ElementStride, TensorMap::kMostAxes},
    {"elemtype", TensorMapField::ElementType, 0, 13},
    {"interleave_layout", TensorMapField::Interleave, 0, 3},
    {"swizzle_mode", TensorMapField::Swizzle, 0, 4},
    {"fill_mode", TensorMapField::Fill, 0, 2},
};

// Operands: the map, and the value. The mode has the space, the field and the axis, a byte each.
void replaceInMap(Warp& warp, const Instruction& instruction, Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const U64 address = warp.read<U64>(instruction[0])[lane] + instruction.immediate;
    U8* bytes = reach(warp, instruction, lane, static_cast<Space>(instruction.mode & 0xff), address, kTensorMapBytes,
                      kTensorMapAlignment, Use::Write);
    const U64 value = instruction[1].width == Width::Wide ? warp.read<U64>(instruction[1])[lane]
                                                          : warp.read<U32>(instruction[1])[lane];
    replaceField(TensorMapBytes(bytes, kTensorMapBytes), static_cast<TensorMapField>(instruction.mode >> 8 & 0xff),
                 instruction.mode >> 16, value);
    noteIfOnHost(warp, address, bytes, {bytes, kTensorMapBytes});
  });
  warp.noteStore();
}

U64 numberBelow(Decoder& decoder, std::size_t index, U64 limit) {
  const Term& number = decoder.term(index);
  if (number.kind != Term::Kind::Integer || number.value >= limit) decoder.unsupported();
  return number.value;
}

void decodeReplace(Decoder& decoder) {
  if (!decoder.take("tile") || !decoder.take("b1024")) decoder.unsupported();
  const Space space = takeSpace(decoder);
  const Type type = decoder.takeType();
  // Newer GPUs can swizzle larger atoms. A map that the engine takes has the smallest already.
  if (decoder.take("swizzle_atomicity")) {
    numberBelow(decoder, 1, 1);
    return;
  }
  const auto* replaced = std::ranges::find_if(kReplacedFields, [&](const auto& row) { return decoder.take(row.name); });
  if (replaced == std::end(kReplacedFields) || (type != Type::B32 && type != Type::B64)) decoder.unsupported();
  const U32 axis = replaced->axes != 0 ? numberBelow(decoder, 1, replaced->axes) : 0;
  if (replaced->values != 0) numberBelow(decoder, 1, replaced->values);
  const AddressOperand map = bindAddress(decoder, decoder.term(0), space);
  decoder
      .emit(replaceInMap, {map.base, decoder.in(replaced->axes != 0 ? 2 : 1, type)},
            bitsOf(map.space) | bitsOf(replaced->field) << 8 | axis << 16)
      .immediate = map.offset;
}

// Operands: all lanes, to, from. `immediate` is the offset of the first, and the mode that of the second.
//
// The warp copies the map together, so what any lane did before precedes the copy, and what any does next follows it.
void publishMap(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned lane = firstLane(lanes);
  const U64 address = warp.read<U64>(instruction[1])[lane] + instruction.immediate;
  const U64 source = warp.read<U64>(instruction[2])[lane] + static_cast<S32>(instruction.mode);
  if (isWatched(warp)) raceDetectorOf(warp).causality.meet(warp, lanes);
  const U8* from =
      reach(warp, instruction, lane, Space::Shared, source, kTensorMapBytes, kTensorMapAlignment, Use::Read);
  U8* to =
      reach(warp, instruction, lane, Space::Global, address, kTensorMapBytes, kTensorMapAlignment, Use::Write, from);
  std::memcpy(to, from, kTensorMapBytes);
  noteIfOnHost(warp, address, to, {to, kTensorMapBytes});
  if (isWatched(warp)) raceDetectorOf(warp).causality.meet(warp, lanes);
  warp.noteStore();
}

void decodeTensorMapUpdate(Decoder& decoder) {
  if (decoder.take("replace")) return decodeReplace(decoder);
  for (const char* word :
       {"cp_fenceproxy", "global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"}) {
    if (!decoder.take(word)) decoder.unsupported();
  }
  decoder.takeOne({"cta", "cluster", "gpu", "sys"});
  if (decoder.term(2).value != kTensorMapBytes) decoder.unsupported();
  const AddressOperand to = bindAddress(decoder, decoder.term(0), Space::Global);
  const AddressOperand from = bindAddress(decoder, decoder.term(1), Space::Shared);
  decoder.emitCollective(publishMap, {decoder.constant(kAllLanes, Type::B32), to.base, from.base}, from.offset)
      .immediate = to.offset;
}

}  // namespace

void addTensorMapInstructions(InstructionTable& table) { table.add("tensormap", decodeTensorMapUpdate); }

}  // namespace rewarp::cpu
