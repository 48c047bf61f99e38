// The values of the debugger's expressions.
#pragma once

#include <optional>
#include <string>

#include "format/model/blocks.h"

namespace rewarp::debug {

struct Scalar {
  enum class Kind : std::uint8_t { Signed, Unsigned, Bits, Bool, Float, Bfloat, E4m3, E5m2 };

  std::string_view name;
  Kind kind{};
  std::uint8_t size = 0;
};

struct ValueType {
  // By a name of C, CUDA or PTX, with stars and qualifiers. A pointer to an unknown type points to bytes.
  static std::optional<ValueType> named(std::string_view name);
  static ValueType of(Scalar::Kind kind, std::uint64_t size);
  // That of each half of a complex number, and bytes for a type that is not known.
  static ValueType of(ElementType type);

  const Scalar* scalar = nullptr;
  std::uint32_t pointers = 0;

  bool operator==(const ValueType&) const = default;
  std::uint64_t size() const { return pointers > 0 ? sizeof(std::uint64_t) : scalar->size; }
  bool isFloating() const { return pointers == 0 && scalar->kind >= Scalar::Kind::Float; }
  bool isSigned() const { return pointers == 0 && scalar->kind == Scalar::Kind::Signed; }
  std::string name() const { return std::string(scalar->name) + std::string(pointers, '*'); }
};

struct Value {
  static Value integer(std::int64_t number) {
    return {ValueType::of(Scalar::Kind::Signed, 8), static_cast<std::uint64_t>(number)};
  }
  static Value real(double number, ValueType type);
  static Value fromBytes(ValueType type, ByteView bytes);

  ValueType type;
  std::uint64_t bits = 0;
  std::optional<std::uint64_t> address{};  // it lies in memory, and `bits` are not read yet
  std::optional<std::uint64_t> count{};    // an array of so many, which lies in memory
  const Block* tensor = nullptr;           // that the array is all of

  // Extended by its sign, or with its fraction dropped.
  std::uint64_t asInteger() const;
  double asReal() const;
  bool isTrue() const { return type.isFloating() ? asReal() != 0 : asInteger() != 0; }
  // The letter is x, d, u or f, which read the same bits in another way; or 0.
  std::string format(char letter = 0) const;
};

}  // namespace rewarp::debug
