// What the statements of mma, wmma and wgmma have in common: shapes, types, and the modifiers that go with the types.
#pragma once

#include "replayer/simulator/instructions/decoder.h"
#include "replayer/simulator/instructions/tile_products.h"

namespace rewarp::cpu {

struct MatrixShape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;

  bool operator==(const MatrixShape&) const = default;
};

// Takes "sync", "aligned" and a shape such as m16n8k16.
MatrixShape takeMatrixShape(Decoder& decoder);
// The first remaining type.
Element takeElement(Decoder& decoder);
// The type of the registers that hold such elements.
Type wordOf(Element element);

// Completes a form that has its types, for the shape that one warp computes. Takes the modifiers that those types
// allow, and refuses types and shapes that do not go together.
void takeProductForm(Decoder& decoder, MatrixShape shape, ProductForm& form);
// Binds the metadata of a sparse product, which are that operand. The next is the selector.
Operand bindMetadata(Decoder& decoder, std::size_t index, ProductForm& form);

}  // namespace rewarp::cpu
