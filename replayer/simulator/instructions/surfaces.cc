// suld, sust, sured and suq.
#include <fmt/core.h>

#include "format/base/words.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/atomics.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/image_operands.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/texels.h"

namespace rewarp::cpu {
namespace {

// The values follow the operands of `bindImagePlace`.
enum SurfaceOperand : U8 { kSurfaceLayer = 1, kSurfaceCoordinates = 2, kValues = 5 };

enum class Outside : U8 { Trap, Clamp, Zero };

// The mode of an access.
struct SurfaceForm {
  Geometry geometry{};
  Outside outside{};
  U8 valueBytes = 0;
  bool formatted = false;  // x counts texels and not bytes, and values are converted to the texels' format
};

using SurfaceBytes = std::array<U8, 32>;

SurfaceForm formOf(const Instruction& instruction) { return std::bit_cast<SurfaceForm>(instruction.mode); }

bool isRowOnly(Geometry geometry) { return geometry == Geometry::Line || geometry == Geometry::LayeredLine; }

// Null for an access that lies outside, and so reads zeros or is dropped.
U8* reachSurface(Warp& warp, const Instruction& instruction, unsigned lane, U32 size, Use use,
                 const U8* stored = nullptr) {
  const SurfaceForm form = formOf(instruction);
  const Image& image = surfaceIn(warp, instruction, lane);
  const Image::Level& level = image.levels[0];
  const auto word = [&](unsigned index) { return warp.read<U32>(instruction[index])[lane]; };
  const auto coordinate = [&](unsigned axis) -> S64 { return static_cast<S32>(word(kSurfaceCoordinates + axis)); };
  const S64 x = coordinate(0) * (form.formatted ? size : 1);
  const U16 layer = word(kSurfaceLayer);  // a GPU drops the higher bits
  std::array<S64, 3> index = {x / size, coordinate(1), isLayered(form.geometry) ? layer : coordinate(2)};
  const std::array<S64, 3> counts = {static_cast<S64>(level.pitch / size), level.size[1], level.size[2]};
  const auto fault = [&](Fault::Kind kind, std::string_view what) {
    Warp::fault(kind, lane,
                fmt::format("{} {} of {} at ({},{},{}) of a surface of {} by {} by {}", what,
                            use == Use::Read ? "read" : "write", counted(size, "byte"), x, index[1], index[2],
                            counted(level.pitch, "byte"), counts[1], counts[2]));
  };
  if (x % size != 0) fault(Fault::Kind::MisalignedAddress, "misaligned");
  bool inside = isRowOnly(form.geometry) == isRowOnly(image.geometry) && counts[0] != 0;
  for (std::size_t axis = 0; axis < index.size() && inside; ++axis) {
    if (form.outside == Outside::Clamp) index[axis] = std::clamp<S64>(index[axis], 0, counts[axis] - 1);
    inside = index[axis] >= 0 && index[axis] < counts[axis];
  }
  if (!inside && form.outside == Outside::Trap) fault(Fault::Kind::IllegalAddress, "illegal");
  if (!inside) return nullptr;
  return reach(warp, instruction, lane, Space::Global, level.startOfRow(index[1], index[2]) + index[0] * size, size, 1,
               use, stored);
}

U64 valueIn(Warp& warp, const Operand& operand, unsigned lane) {
  return operand.width == Width::Wide ? warp.read<U64>(operand)[lane] : warp.read<U32>(operand)[lane];
}

void loadSurface(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::size_t size = formOf(instruction).valueBytes;
  const std::size_t count = instruction.operandCount - kValues;
  Row<SurfaceBytes> loaded{};
  forEachLane(lanes, [&](unsigned lane) {
    if (const U8* bytes = reachSurface(warp, instruction, lane, size * count, Use::Read))
      std::memcpy(loaded[lane].data(), bytes, size * count);
  });
  for (std::size_t i = 0; i < count; ++i) {
    Row<U64> wide{};
    for (unsigned lane = 0; lane < kLanes; ++lane) std::memcpy(&wide[lane], &loaded[lane][i * size], size);
    if (size == sizeof(U64)) {
      warp.write(instruction[kValues + i], lanes, wide);
    } else {
      Row<U32> narrow;
      std::ranges::copy(wide, narrow.begin());
      warp.write(instruction[kValues + i], lanes, narrow);
    }
  }
}

// Integers saturate.
U32 channelFromWord(const TexelFormat& format, U32 word) {
  const S64 count = S64{1} << 8 * format.channelBytes;
  if (format.kind == TexelFormat::Kind::Unsigned) return std::min<S64>(word, count - 1);
  if (format.kind == TexelFormat::Kind::Signed)
    return std::clamp<S64>(static_cast<S32>(word), -count / 2, count / 2 - 1);
  return channelFromFloat(format, word);
}

void storeSurface(Warp& warp, const Instruction& instruction, Mask lanes) {
  const SurfaceForm form = formOf(instruction);
  const std::size_t given = instruction.operandCount - kValues;
  warp.noteStore();
  forEachLane(lanes, [&](unsigned lane) {
    const TexelFormat& format = surfaceIn(warp, instruction, lane).format;
    const std::size_t size = form.formatted ? format.channelBytes : form.valueBytes;
    const std::size_t count = form.formatted ? format.channels : given;
    SurfaceBytes stored{};
    for (std::size_t i = 0; i < std::min(count, given); ++i) {
      U64 value = valueIn(warp, instruction[kValues + i], lane);
      if (form.formatted) value = channelFromWord(format, value);
      std::memcpy(&stored[i * size], &value, size);
    }
    if (U8* bytes = reachSurface(warp, instruction, lane, size * count, Use::Write, stored.data()))
      std::memcpy(bytes, stored.data(), size * count);
  });
}

// The `immediate` has the codes of the update for a surface of unsigned integers and, above it, of signed ones.
void reduceSurface(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.noteStore();
  forEachLane(lanes, [&](unsigned lane) {
    const bool ofSigned = surfaceIn(warp, instruction, lane).format.kind == TexelFormat::Kind::Signed;
    const U32 code = instruction.immediate >> (ofSigned ? 32 : 0);
    if (U8* bytes = reachSurface(warp, instruction, lane, sizeOfAtomic(code), Use::Write))
      updateAtomically(code, bytes, valueIn(warp, instruction[kValues], lane));
  });
}

SurfaceForm takeSurfaceForm(Decoder& decoder) {
  const auto formatted = decoder.takeOne({"b", "p"});
  const Geometry geometry = takeGeometry(decoder);
  if (!formatted || isCube(geometry)) decoder.unsupported();
  decoder.takeOne({"ca", "cg", "cs", "cv", "wb", "wt"});
  return {geometry, static_cast<Outside>(decoder.takeOne({"trap", "clamp", "zero"}).value_or(0)), 0, *formatted == 1};
}

template <Use Direction>
void decodeSurfaceAccess(Decoder& decoder) {
  constexpr bool kLoads = Direction == Use::Read;
  SurfaceForm form = takeSurfaceForm(decoder);
  const auto vector = decoder.takeOne({"v2", "v4"});
  const Type type = decoder.takeType();
  if (type < Type::B8 || type > Type::B64 || (form.formatted && (kLoads || type != Type::B32))) decoder.unsupported();
  form.valueBytes = sizeOf(type);
  std::vector<Operand> operands = bindImagePlace(decoder, decoder.term(kLoads ? 1 : 0), form.geometry, Type::S32);
  for (const Term& value : decoder.vector(kLoads ? 0 : 1, vector ? 2 << *vector : 1))
    operands.push_back(kLoads ? decoder.out(value, type) : decoder.in(value, type));
  decoder.emit(kLoads ? loadSurface : storeSurface, operands, std::bit_cast<U32>(form));
}

void decodeSurfaceReduction(Decoder& decoder) {
  const SurfaceForm form = takeSurfaceForm(decoder);
  const AtomicForm update(decoder);
  if (isFloating(update.type) || (sizeOf(update.type) != 4 && sizeOf(update.type) != 8) || update.compares)
    decoder.unsupported();
  // The formatted kind names only a size, and takes the sign from the surface.
  const Type ofSigned = !form.formatted ? update.type : sizeOf(update.type) == 4 ? Type::S32 : Type::S64;
  decoder.ordering.strong = decoder.ordering.updates = decoder.ordering.blind = true;
  std::vector<Operand> operands = bindImagePlace(decoder, decoder.term(0), form.geometry, Type::S32);
  operands.push_back(decoder.in(1, update.type));
  decoder.emit(reduceSurface, operands, std::bit_cast<U32>(form)).immediate =
      update.code | U64{update.code - bitsOf(update.type) + bitsOf(ofSigned)} << 32;
}

U32 sideOfSurface(const Image& image, unsigned axis) {
  const auto [width, height, depth] = image.levels[0].size;
  if (isRowOnly(image.geometry)) return std::array{width, isLayered(image.geometry) ? depth : 0, 0U}[axis];
  return std::array{width, height, image.geometry == Geometry::Plane ? 0 : depth}[axis];
}

// Operands: the handle and the result. The mode is the axis.
void querySurface(Warp& warp, const Instruction& instruction, Mask lanes) {
  Row<U32> sides{};
  forEachLane(
      lanes, [&](unsigned lane) { sides[lane] = sideOfSurface(surfaceIn(warp, instruction, lane), instruction.mode); });
  warp.write(instruction[1], lanes, sides);
}

// CUDA's driver does not load a kernel that asks for anything else.
void decodeSurfaceQuery(Decoder& decoder) {
  const auto axis = decoder.takeOne({"width", "height", "depth"});
  if (!axis || !decoder.take("b32")) decoder.unsupported();
  decoder.emit(querySurface, {bindHandle(decoder, decoder.term(1)), decoder.out(0, Type::B32)}, *axis);
}

}  // namespace

void addSurfaceInstructions(InstructionTable& table) {
  table.add("suld", decodeSurfaceAccess<Use::Read>);
  table.add("sust", decodeSurfaceAccess<Use::Write>);
  table.add("sured", decodeSurfaceReduction);
  table.add("suq", decodeSurfaceQuery);
}

}  // namespace rewarp::cpu
