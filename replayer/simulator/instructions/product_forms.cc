#include "replayer/simulator/instructions/product_forms.h"

#include <charconv>

namespace rewarp::cpu {
namespace {

constexpr unsigned kLargestExtent = 256;

bool goTogether(Element a, Element b, Element sum) {
  if (a == Element::F32 || a == Element::S32) return false;
  if (isInteger(a)) return isInteger(b) && bitsOfElement(a) == bitsOfElement(b) && sum == Element::S32;
  if (isFp8(a) ? !isFp8(b) : a != b) return false;
  if (a == Element::F64) return sum == Element::F64;
  return sum == Element::F32 || (sum == Element::F16 && (a == Element::F16 || isFp8(a)));
}

}  // namespace

MatrixShape takeMatrixShape(Decoder& decoder) {
  std::string_view text = decoder.takeStarting("m");
  const auto extentAfter = [&](char letter) {
    unsigned extent = 0;
    if (!text.starts_with(letter)) decoder.unsupported();
    text.remove_prefix(std::from_chars(text.data() + 1, text.data() + text.size(), extent).ptr - text.data());
    if (extent == 0 || extent > kLargestExtent) decoder.unsupported();
    return extent;
  };
  const MatrixShape shape{extentAfter('m'), extentAfter('n'), extentAfter('k')};
  if (!text.empty() || !decoder.take("sync")) decoder.unsupported();
  decoder.take("aligned");
  return shape;
}

Element takeElement(Decoder& decoder) {
  const auto found =
      decoder.takeOne({"f16", "bf16", "tf32", "e4m3", "e5m2", "f32", "f64", "s8", "u8", "s4", "u4", "b1", "s32"});
  if (!found) decoder.unsupported();
  return static_cast<Element>(*found);
}

Type wordOf(Element element) {
  if (element == Element::F64) return Type::F64;
  return element == Element::F32 ? Type::F32 : Type::B32;
}

void takeProductForm(Decoder& decoder, MatrixShape shape, ProductForm& form) {
  const bool isDouble = form.a == Element::F64;
  const bool isSparse = form.has(ProductForm::kSparse);
  // Each lane has one register of a tile's line, which for f64 is wide.
  const unsigned perTile = (isDouble ? 4 : kTileLineBytes * 8 / bitsOfElement(form.a)) * (isSparse ? 2 : 1);
  const unsigned depth = shape.k / perTile;
  if (!goTogether(form.a, form.b, form.sum) || shape.k % perTile != 0 || depth > (isDouble ? 4 : 2) ||
      shape.n % kTileLines != 0 || (isSparse && (isDouble || form.a == Element::B1 || shape.m != 16))) {
    decoder.unsupported();
  }
  form.rowTiles = shape.m / kTileLines;
  form.columnTiles = shape.n / kTileLines;
  form.depth = depth;
  if (form.a == Element::B1) {
    const auto xors = decoder.takeOne({"and", "xor"});
    if (!xors || !decoder.take("popc")) decoder.unsupported();
    form.flags |= *xors * ProductForm::kXors;
  } else if (isInteger(form.a)) {
    if (decoder.take("satfinite")) form.flags |= ProductForm::kSaturates;
  } else {
    decoder.markInexact();
  }
}

Operand bindMetadata(Decoder& decoder, std::size_t index, ProductForm& form) {
  const unsigned lanesOfRow = bitsOfElement(form.a) >= 16 ? form.depth : 2 * form.depth;
  const Term& selector = decoder.term(index + 1);
  if (selector.kind != Term::Kind::Integer || selector.value >= 4 / lanesOfRow) decoder.unsupported();
  form.selector = selector.value;
  return decoder.in(index, Type::B32);
}

}  // namespace rewarp::cpu
