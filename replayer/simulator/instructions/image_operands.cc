#include "replayer/simulator/instructions/image_operands.h"

#include <fmt/core.h>

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

template <class Object>
const Object& existing(const Object* object, std::string_view kind, std::uint64_t handle, unsigned lane) {
  if (object != nullptr) return *object;
  Warp::fault(Fault::Kind::IllegalAddress, lane,
              fmt::format("use of the {} object {}, which was never created or is destroyed", kind, handle));
}

}  // namespace

Geometry takeGeometry(Decoder& decoder) {
  const auto geometry = decoder.takeOne({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  if (!geometry) decoder.unsupported();
  return static_cast<Geometry>(*geometry);
}

unsigned axesOf(Geometry geometry) {
  if (geometry == Geometry::Line || geometry == Geometry::LayeredLine) return 1;
  return geometry == Geometry::Plane || geometry == Geometry::LayeredPlane ? 2 : 3;
}

Operand bindHandle(Decoder& decoder, const Term& address) {
  if (address.kind != Term::Kind::Address || address.value != 0) decoder.unsupported();
  const auto meaning = decoder.function().find(address.name);
  if (!meaning || meaning->kind != FunctionBuilder::Meaning::Kind::Register)
    throw BadPtx("it uses a texture or surface reference, and the engine has only objects");
  return decoder.in({.name = address.name, .elements = {}}, Type::B64);
}

void bindAxes(Decoder& decoder, std::span<const Term> elements, unsigned axes, Type type, std::vector<Operand>& into) {
  if (elements.size() < axes) decoder.unsupported();
  for (unsigned axis = 0; axis < 3; ++axis)
    into.push_back(axis < axes ? decoder.in(elements[axis], type) : decoder.constant(0, type));
}

std::vector<Operand> bindImagePlace(Decoder& decoder, const Term& address, Geometry geometry, Type type) {
  std::vector operands = {bindHandle(decoder, address)};
  if (address.elements.size() != 1) decoder.unsupported();  // a sampler of its own is OpenCL's
  const Term& whole = address.elements[0];
  const auto elements = whole.kind == Term::Kind::Vector ? std::span(whole.elements) : std::span(&whole, 1);
  if (elements.empty()) decoder.unsupported();
  operands.push_back(isLayered(geometry) ? decoder.in(elements[0], Type::U32) : decoder.constant(0, Type::U32));
  bindAxes(decoder, elements.subspan(isLayered(geometry) ? 1 : 0), axesOf(geometry), type, operands);
  return operands;
}

const Texture& textureIn(Warp& warp, const Instruction& instruction, unsigned lane) {
  const std::uint64_t handle = warp.read<std::uint64_t>(instruction[0])[lane];
  return existing(warp.grid.machine.images->findTexture(handle), "texture", handle, lane);
}

const Image& surfaceIn(Warp& warp, const Instruction& instruction, unsigned lane) {
  const std::uint64_t handle = warp.read<std::uint64_t>(instruction[0])[lane];
  return existing(warp.grid.machine.images->findSurface(handle), "surface", handle, lane);
}

}  // namespace rewarp::cpu
