#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {
namespace {

constexpr MatrixShape kWmmaShapes[] = {{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8},
                                       {8, 8, 4},    {8, 8, 32},  {8, 8, 128}};

// The k of the shapes that have factors of that type, or 0.
unsigned wmmaDepthOf(Element type) {
  switch (type) {
    case Element::F16:
    case Element::Bf16:
    case Element::S8:
    case Element::U8:
      return 16;
    case Element::Tf32:
      return 8;
    case Element::F64:
      return 4;
    case Element::S4:
    case Element::U4:
      return 32;
    case Element::B1:
      return 128;
    default:
      return 0;
  }
}

}  // namespace

MatrixShape extentsOf(WmmaShape shape) { return kWmmaShapes[bitsOf(shape)]; }

Fragment::Fragment(MatrixShape shape, MatrixRole role, Element type)
    : packed(bitsOfElement(type) < 8 ? 32 / bitsOfElement(type) : 1),
      bytesOfElement(bitsOfElement(type) * packed / 8),
      linesAreRows(role == MatrixRole::A || (role == MatrixRole::Sum && !isSwapped(shape))),
      lines(linesAreRows ? shape.m : shape.n),
      length(role == MatrixRole::Sum ? shape.m + shape.n - lines : shape.k / packed),
      together(role == MatrixRole::Sum ? 2 : bytesOfRegister() / bytesOfElement),
      stacked(linesAreRows != isSwapped(shape) && lines > 8 ? 2 : 1) {}

WmmaShape takeWmmaShape(Decoder& decoder) {
  const MatrixShape* const found = std::ranges::find(kWmmaShapes, takeMatrixShape(decoder));
  if (found == std::end(kWmmaShapes)) decoder.unsupported();
  return static_cast<WmmaShape>(found - kWmmaShapes);
}

void checkWmmaType(Decoder& decoder, MatrixShape shape, MatrixRole role, Element type) {
  const bool isSum = type == Element::F16 || type == Element::F32 || type == Element::S32 ||
                     (type == Element::F64 && shape.k == wmmaDepthOf(type));
  if (role == MatrixRole::Sum ? !isSum : shape.k != wmmaDepthOf(type)) decoder.unsupported();
}

std::span<const Term> fragmentTerms(Decoder& decoder, std::size_t index, MatrixRole role, Element type,
                                    unsigned needed) {
  const bool padded = decoder.opcode() == "wmma" && role != MatrixRole::Sum && type == Element::F16;
  return decoder.vector(index, padded ? 8 : needed);
}

}  // namespace rewarp::cpu
