// Copies between shared memory and a tensor that a map describes.
#include "replayer/simulator/instructions/tensor_copies.h"

#include <cmath>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/atomics.h"
#include "replayer/simulator/instructions/bulk_copy.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/tensor_box.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

using MapElement = TensorMap::Element;

constexpr unsigned kMapWords = kUsedTensorMapBytes / sizeof(U64);
constexpr U64 kBoxAlignment = 128;
// Each 16 bits of what lies outside the tensor, which makes a NaN of every type.
constexpr U16 kNanFill = 0x7ff7;

// Where a copy's operands stand, behind the words of its map. The coordinates are followed by im2col's offsets.
enum TensorOperand : U8 { kBoxAddress = kMapWords, kBarrierAddress, kRankMask, kBoxStart };

// A copy's mode.
struct TensorForm {
  enum class Kind : U8 { Load, Multicast, Store };

  bool stores() const { return kind == Kind::Store; }

  U8 rank = 0;
  bool isIm2col = false;
  Kind kind{};
  U8 reduction = 0;  // its place in `kTensorReductions`, plus one
};

template <class... Elements>
constexpr U32 setOf(Elements... elements) {
  return ((1U << bitsOf(elements)) | ...);
}

struct TensorReduction {
  std::string_view name;
  Update update;
  U32 elements;  // that an H100 has it for
};

constexpr U32 kPlainWords = setOf(MapElement::U32, MapElement::S32, MapElement::U64);
constexpr U32 kHalves = setOf(MapElement::F16, MapElement::Bf16);
constexpr U32 kWiderFloats =
    setOf(MapElement::F32, MapElement::F32Ftz, MapElement::Tf32, MapElement::Tf32Ftz, MapElement::F64);
constexpr TensorReduction kTensorReductions[] = {
    {"add", Update::Add, kPlainWords | kHalves | kWiderFloats},
    {"min", Update::Min, kPlainWords | kHalves | setOf(MapElement::S64)},
    {"max", Update::Max, kPlainWords | kHalves | setOf(MapElement::S64)},
    {"inc", Update::Increment, setOf(MapElement::U32)},
    {"dec", Update::Decrement, setOf(MapElement::U32)},
    {"and", Update::And, kPlainWords},
    {"or", Update::Or, kPlainWords},
    {"xor", Update::Xor, kPlainWords},
};

[[noreturn]] void refuseTensorCopy(unsigned lane, std::string_view why) {
  Warp::fault(Fault::Kind::IllegalInstruction, lane, fmt::format("an illegal tensor copy ({})", why));
}

void requireAlignedForCopy(unsigned lane, std::string_view what, U64 address, U64 alignment) {
  if (address % alignment == 0) return;
  Warp::fault(Fault::Kind::MisalignedAddress, lane,
              fmt::format("a misaligned tensor copy (its {} lies {} past a multiple of {})", what,
                          counted(address % alignment, "byte"), alignment),
              address);
}

U32 reductionCode(const TensorReduction& reduction, MapElement element, unsigned lane) {
  constexpr std::array kTypes = {Type::U8,  Type::U16, Type::U32,  Type::S32, Type::U64, Type::S64, Type::F16,
                                 Type::F32, Type::F64, Type::Bf16, Type::F32, Type::F32, Type::F32};
  if ((reduction.elements & setOf(element)) == 0) {
    refuseTensorCopy(lane, fmt::format("there is no .{} for the type of its map", reduction.name));
  }
  const bool flushes = element == MapElement::F32Ftz || element == MapElement::Tf32Ftz;
  return atomicCode(reduction.update, kTypes.at(bitsOf(element)), !flushes);
}

// To the nearest, and a tie to the even one. Subnormals stay, whatever the map's type says.
void roundLoadedToTf32(std::span<U8> bytes) {
  constexpr U32 kDropped = 0x1fff;
  for (std::size_t at = 0; at + sizeof(U32) <= bytes.size(); at += sizeof(U32)) {
    const U32 bits = loadUnaligned<U32>(&bytes[at]);
    const bool isOdd = (bits & (kDropped + 1)) != 0;
    const U32 rounded = std::isnan(std::bit_cast<float>(bits)) ? INT32_MAX : bits + kDropped / 2 + isOdd;
    copyBytes(bytesOf(rounded & ~kDropped), &bytes[at]);
  }
}

// Operands: the words of the map, and its address. The mode is its space.
//
// This is an instruction of its own because the thread reads the map as it issues the copy, and not as a part of it.
void readMap(Warp& warp, const Instruction& instruction, Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const U64 address = warp.read<U64>(instruction[kMapWords])[lane] + instruction.immediate;
    const U8* bytes = reach(warp, instruction, lane, static_cast<Space>(instruction.mode), address, kTensorMapBytes,
                            kTensorMapAlignment, Use::Read);
    for (unsigned i = 0; i < kMapWords; ++i) {
      warp.broadcast(instruction[i], kLaneBit[lane], loadUnaligned<U64>(bytes + i * sizeof(U64)));
    }
  });
}

TensorMap mapOfLane(Warp& warp, const Instruction& instruction, unsigned lane) {
  std::array<U64, kMapWords> words{};
  for (unsigned i = 0; i < kMapWords; ++i) words[i] = warp.read<U64>(instruction[i])[lane];
  const std::optional<TensorMap> map = TensorMap::decode(bytesOf(words));
  if (map) return *map;
  fail(Status::CannotRun,
       "the CPU engine cannot run a tensor copy of the kernel {}: its map is damaged, or has a type or swizzle that is "
       "newer than sm_90. Use --engine gpu",
       briefName(warp.grid.launch.kernel->name));
}

// Faults where an H100 does.
TensorBox boxOfLane(Warp& warp, const Instruction& instruction, unsigned lane) {
  const auto form = std::bit_cast<TensorForm>(instruction.mode);
  TensorBox box{.map = mapOfLane(warp, instruction, lane),
                .shared = warp.read<U64>(instruction[kBoxAddress])[lane] + instruction.immediate,
                .stores = form.stores()};
  if (box.map.rank != form.rank) {
    refuseTensorCopy(lane,
                     fmt::format("it has {} for a map of rank {}", counted(form.rank, "coordinate"), box.map.rank));
  }
  if (box.map.isIm2col != form.isIm2col) refuseTensorCopy(lane, "only one of it and its map is in im2col mode");
  for (unsigned axis = 0; axis < form.rank; ++axis) {
    box.start[axis] = static_cast<S32>(warp.read<U32>(instruction[kBoxStart + axis])[lane]);
  }
  for (unsigned i = 0; kBoxStart + form.rank + i < instruction.operandCount; ++i) {
    box.pixelOffsets[i] = warp.read<U32>(instruction[kBoxStart + form.rank + i])[lane];
  }
  if (const std::string problem = box.problem(); !problem.empty()) refuseTensorCopy(lane, problem);
  requireAlignedForCopy(lane, "box", box.shared, kBoxAlignment);
  requireAlignedForCopy(lane, "tensor", box.map.address, box.map.alignment());
  return box;
}

CopyForm formOfBox(const TensorBox& box, TensorForm form, unsigned lane) {
  CopyForm copy{box.stores ? Space::Global : Space::Shared, box.stores ? Space::Shared : Space::Global};
  if (form.reduction != 0) copy.reduction = reductionCode(kTensorReductions[form.reduction - 1], box.map.element, lane);
  if (box.map.fillsWithNan) copy.fill = kNanFill;
  if (!box.stores && box.map.element >= MapElement::Tf32) copy.convert = roundLoadedToTf32;
  return copy;
}

void copyTensor(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto form = std::bit_cast<TensorForm>(instruction.mode);
  forEachLane(lanes, [&](unsigned lane) {
    const TensorBox box = boxOfLane(warp, instruction, lane);
    const std::vector<CopyPiece> pieces = box.pieces();
    std::optional<CopySignal> signal;
    if (!box.stores) {
      signal = {warp.read<U64>(instruction[kBarrierAddress])[lane]};
      for (const CopyPiece& piece : pieces) signal->bytes += piece.size;
      if (form.kind == TensorForm::Kind::Multicast) signal->ranks = warp.read<U32>(instruction[kRankMask])[lane];
    }
    issueCopy(warp, instruction, lane, formOfBox(box, form, lane), pieces, signal);
  });
}

TensorForm takeTensorForm(Decoder& decoder) {
  TensorForm form;
  const auto axes = decoder.takeOne({"1d", "2d", "3d", "4d", "5d"});
  const auto to = decoder.takeOne({"global", "shared::cluster", "shared::cta"});
  if (to == 0U) {
    form.kind = TensorForm::Kind::Store;
  } else if (decoder.take("multicast::cluster")) {
    form.kind = TensorForm::Kind::Multicast;
  }
  if (!axes || !to || !decoder.take(form.stores() ? "shared::cta" : "global")) decoder.unsupported();
  if (!decoder.take(form.stores() ? "bulk_group" : "mbarrier::complete_tx::bytes")) decoder.unsupported();
  form.rank = *axes + 1;
  form.isIm2col = !decoder.take("tile") && decoder.take(form.stores() ? "im2col_no_offs" : "im2col");
  if (form.isIm2col && form.rank < 3) decoder.unsupported();
  if (form.stores() && decoder.take("reduce")) {
    const auto* found =
        std::ranges::find_if(kTensorReductions, [&](const auto& one) { return decoder.take(one.name); });
    if (found == std::end(kTensorReductions)) decoder.unsupported();
    form.reduction = found - kTensorReductions + 1;
  }
  decoder.take("L2::cache_hint");
  decoder.take("cta_group::1");  // the barrier is in the block that gets the bytes, as on sm_90
  return form;
}

// Returns the words of the map.
std::vector<Operand> emitMapRead(Decoder& decoder, Term tensor) {
  tensor.elements.clear();
  decoder.ordering = Ordering{.proxy = Proxy::TensorMap};
  const AddressOperand map = bindAddress(decoder, tensor, Space::Generic);
  std::vector<Operand> operands(kMapWords);
  for (Operand& word : operands) word = decoder.temporary(Type::U64);
  operands.push_back(map.base);
  decoder.emit(readMap, operands, bitsOf(map.space)).immediate = map.offset;
  operands.pop_back();
  for (Operand& word : operands) word = reading(word);
  return operands;
}

}  // namespace

unsigned boxOperandOfTensorCopy() { return kBoxAddress; }

void decodeTensorCopy(Decoder& decoder) {
  const TensorForm form = takeTensorForm(decoder);
  const Term& tensor = decoder.term(form.stores() ? 0 : 1);
  if (tensor.elements.size() != 1 || tensor.elements[0].elements.size() != form.rank) decoder.unsupported();
  decoder.function().linker.kernel.usesTensorMaps = true;
  std::vector<Operand> operands = emitMapRead(decoder, tensor);
  const bool hasOffsets = form.isIm2col && !form.stores();
  const bool multicasts = form.kind == TensorForm::Kind::Multicast;
  const AddressOperand box = bindAddress(decoder, decoder.term(form.stores() ? 1 : 0), Space::Shared);
  const Operand barrier =
      form.stores() ? decoder.constant(0, Type::U64) : bindWholeAddress(decoder, 2, Space::Shared).base;
  const Operand ranks = multicasts ? decoder.in(hasOffsets ? 4 : 3, Type::U16) : decoder.constant(0, Type::U16);
  operands.insert(operands.end(), {box.base, barrier, ranks});
  for (const Term& coordinate : tensor.elements[0].elements) operands.push_back(decoder.in(coordinate, Type::S32));
  if (hasOffsets) {
    for (const Term& offset : decoder.vector(3, form.rank - 2)) operands.push_back(decoder.in(offset, Type::U16));
  }
  orderAsBulkCopy(decoder, !form.stores(), form.reduction != 0);
  decoder.emit(copyTensor, operands, std::bit_cast<U32>(form)).immediate = box.offset;
}

}  // namespace rewarp::cpu
