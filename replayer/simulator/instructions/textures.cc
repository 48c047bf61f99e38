// tex, tld4 and txq.
#include "format/base/error.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/image_operands.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/sampling.h"

namespace rewarp::cpu {
namespace {

// Where the operands of a lookup start. The last are its level, or its two gradients.
enum LookupOperand : U8 { kLayer = 1, kCoordinates = 2, kResults = 5, kOffsets = 9, kDetail = 12 };

// The mode of a lookup. Its `immediate` is the Geometry.
enum class Reading : U8 {
  GatherRed,
  GatherGreen,
  GatherBlue,
  GatherAlpha,
  Fetch,
  FetchFromLevel,
  Base,
  Level,
  Gradients
};

constexpr unsigned kOffsetBits = 4;
constexpr unsigned kGatherOffsetBits = 6;

Texel lookUp(Warp& warp, const Instruction& instruction, unsigned lane) {
  const auto word = [&](unsigned index) { return warp.read<U32>(instruction[index])[lane]; };
  const auto words = [&](unsigned first) { return std::array{word(first), word(first + 1), word(first + 2)}; };
  const auto how = static_cast<Reading>(instruction.mode);
  Lookup lookup{static_cast<Geometry>(instruction.immediate), word(kLayer), words(kCoordinates)};
  for (unsigned axis = 0; axis < lookup.offsets.size(); ++axis)
    lookup.offsets[axis] =
        fieldOf(word(kOffsets + axis), 0, how < Reading::Fetch ? kGatherOffsetBits : kOffsetBits, true);
  // A line is a plane to a GPU, which finds the offset of y in the next bits of that of x.
  if (lookup.geometry == Geometry::Line) lookup.offsets[1] = fieldOf(word(kOffsets), kOffsetBits, kOffsetBits, true);

  auto read = [&](U64 address, U32 size) -> const U8* {
    return reach(warp, instruction, lane, Space::Global, address, size, 1, Use::Read);
  };
  TextureReader::Reach reaching = read;
  const Texture& texture = textureIn(warp, instruction, lane);
  const TextureReader reader(texture, reaching);
  switch (how) {
    case Reading::Fetch:
      return reader.fetch(lookup, std::nullopt);
    case Reading::FetchFromLevel:
      return reader.fetch(lookup, word(kDetail));
    case Reading::Base:
      return reader.sample(lookup, 0);
    case Reading::Level:
      return reader.sample(lookup, reader.biasedLevel(std::bit_cast<float>(word(kDetail))));
    case Reading::Gradients:
      if (texture.sampler.anisotropic)
        fail(Status::CannotRun, "the CPU engine has no anisotropic filtering. Use --engine gpu");
      return reader.sample(lookup, reader.levelOfGradients(std::bit_cast<Vector3>(words(kDetail)),
                                                           std::bit_cast<Vector3>(words(kDetail + 3))));
    default:
      return reader.gather(lookup, instruction.mode);
  }
}

void runLookup(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::array<Row<U32>, 4> results{};
  forEachLane(lanes, [&](unsigned lane) {
    const Texel texel = lookUp(warp, instruction, lane);
    for (std::size_t i = 0; i < results.size(); ++i) results[i][lane] = texel[i];
  });
  for (unsigned i = 0; i < results.size(); ++i) warp.write(instruction[kResults + i], lanes, results[i]);
}

std::span<const Term> elementsOf(const Term& term) {
  return term.kind == Term::Kind::Vector ? std::span(term.elements) : std::span(&term, 1);
}

void emitHalves(Decoder& decoder, std::span<const Term> results, std::span<const Operand> floats) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results.size() == floats.size()) {
      decoder.emit(lanewise([](U32 a) { return resultAsHalf(a); }),
                   {decoder.out(results[i], Type::F16), reading(floats[i])});
    } else {
      decoder.emit(lanewise([](U32 low, U32 high) { return resultAsHalf(low) | resultAsHalf(high) << 16; }),
                   {decoder.out(results[i], Type::F16x2), reading(floats[2 * i]), reading(floats[2 * i + 1])});
    }
  }
}

void emitLookup(Decoder& decoder, Reading how) {
  const Geometry geometry = takeGeometry(decoder);
  const Type type = decoder.takeType();
  const Type ofCoordinates = decoder.takeType();
  const bool givesHalves = type == Type::F16 || type == Type::F16x2;
  const bool hasPredicate = decoder.term(0).kind == Term::Kind::Pair;
  const auto results = elementsOf(hasPredicate ? decoder.term(0).elements[0] : decoder.term(0));
  const bool fetches = ofCoordinates == Type::S32;
  if (!decoder.take(type == Type::F16x2 ? "v2" : "v4") || results.size() != (type == Type::F16x2 ? 2 : 4) ||
      (sizeOf(type) != 4 && !givesHalves) || (!fetches && ofCoordinates != Type::F32) ||
      (fetches && (isCube(geometry) || (how != Reading::Base && how != Reading::Level))) ||
      (how == Reading::Gradients && isCube(geometry))) {
    decoder.unsupported();
  }

  std::vector<Operand> operands = bindImagePlace(decoder, decoder.term(1), geometry, ofCoordinates);
  for (std::size_t i = 0; i < 4; ++i)
    operands.push_back(givesHalves ? decoder.temporary(Type::F32) : decoder.out(results[i], type));
  std::size_t next = how == Reading::Gradients ? 4 : how == Reading::Level ? 3 : 2;
  if (next < decoder.count() && decoder.term(next).kind == Term::Kind::Vector) {
    bindAxes(decoder, decoder.term(next++).elements, axesOf(geometry), Type::S32, operands);
  } else {
    bindAxes(decoder, {}, 0, Type::S32, operands);
  }
  if (next < decoder.count()) throw BadPtx("it compares a texture with a depth, which only graphics can set up");
  if (how == Reading::Gradients) {
    for (const std::size_t index : {2, 3})
      bindAxes(decoder, elementsOf(decoder.term(index)), axesOf(geometry), Type::F32, operands);
  } else {
    operands.push_back(how == Reading::Level ? decoder.in(2, ofCoordinates) : decoder.constant(0, Type::U32));
  }
  if (fetches) how = how == Reading::Level ? Reading::FetchFromLevel : Reading::Fetch;
  decoder.ordering.proxy = Proxy::NonCoherent;
  decoder.emit(runLookup, operands, bitsOf(how)).immediate = bitsOf(geometry);

  if (givesHalves) emitHalves(decoder, results, std::span(operands).subspan(kResults, 4));
  // Without sparse arrays, every texel is resident.
  if (hasPredicate)
    decoder.emitCopy(decoder.out(decoder.term(0).elements[1], Type::Pred), decoder.constant(1, Type::Pred));
  // A GPU divides a cube's direction by an approximate reciprocal, and looks up the logarithm of a gradient.
  if (isCube(geometry) || how == Reading::Gradients) decoder.markInexact();
}

void decodeTex(Decoder& decoder) {
  const unsigned detail = decoder.takeOne({"base", "level", "grad"}).value_or(0);
  emitLookup(decoder, static_cast<Reading>(bitsOf(Reading::Base) + detail));
}

void decodeGather(Decoder& decoder) {
  const auto channel = decoder.takeOne({"r", "g", "b", "a"});
  if (!channel) decoder.unsupported();
  emitLookup(decoder, static_cast<Reading>(*channel));
}

U32 sideOfTexture(const Image& image, U32 level, unsigned axis) {
  if (level >= image.levels.size()) return 0;
  const auto [width, height, depth] = image.levels[level].size;
  switch (image.geometry) {
    case Geometry::Buffer:
      return axis == 0 ? width : 0;
    case Geometry::LayeredLine:
      return std::array{width, depth, 0U}[axis];
    case Geometry::Volume:
    case Geometry::LayeredPlane:
      return std::array{width, height, depth}[axis];
    case Geometry::LayeredCube:
      return std::array{width, height, depth / kCubeFaces}[axis];
    default:
      return std::array{width, height, 0U}[axis];
  }
}

// Operands: the handle, the level and the result. The mode is the axis.
void queryTexture(Warp& warp, const Instruction& instruction, Mask lanes) {
  Row<U32> sides{};
  forEachLane(lanes, [&](unsigned lane) {
    sides[lane] =
        sideOfTexture(textureIn(warp, instruction, lane).image, warp.read<U32>(instruction[1])[lane], instruction.mode);
  });
  warp.write(instruction[2], lanes, sides);
}

// CUDA's driver does not load a kernel that asks for anything else.
void decodeTextureQuery(Decoder& decoder) {
  const Operand level = decoder.take("level") ? decoder.in(2, Type::S32) : decoder.constant(0, Type::S32);
  const auto axis = decoder.takeOne({"width", "height", "depth"});
  if (!axis || !decoder.take("b32")) decoder.unsupported();
  decoder.emit(queryTexture, {bindHandle(decoder, decoder.term(1)), level, decoder.out(0, Type::B32)}, *axis);
}

}  // namespace

void addTextureInstructions(InstructionTable& table) {
  table.add("tex", decodeTex);
  table.add("tld4", decodeGather);
  table.add("txq", decodeTextureQuery);
}

}  // namespace rewarp::cpu
