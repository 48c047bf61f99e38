// The values of the debugger's expressions.
#pragma once

#include <optional>
#include <string>

#include "format/model/blocks.h"
#include "replayer/debug/symbols/data_type.h"

namespace rewarp::debug {

// A number or a pointer, and with -G any other type of the source. What is no number counts as bytes.
struct ValueType {
  // By a name of C, CUDA or PTX, with stars and qualifiers. A pointer to an unknown type points to bytes.
  static std::optional<ValueType> named(std::string_view name);
  static ValueType of(Scalar::Kind kind, std::uint64_t size);
  // That of each half of a complex number, and bytes for a type that is not known.
  static ValueType of(ElementType type);
  static ValueType of(const DataType& source);

  const Scalar* scalar = nullptr;
  std::uint32_t pointers = 0;
  const DataType* source = nullptr;
  std::uint32_t pointersToSource = 0;  // those of `pointers` that & or a cast has added

  bool operator==(const ValueType&) const = default;
  std::uint64_t size() const;
  // The source's type without typedefs and qualifiers, or null.
  const DataType* plain() const { return source != nullptr && pointersToSource == 0 ? &source->plain() : nullptr; }
  // Whether a Value's bits can hold it as a number or an address.
  bool isScalar() const;
  ValueType pointer() const { return {scalar, pointers + 1, source, source != nullptr ? pointersToSource + 1 : 0}; }
  ValueType pointee() const;
  bool isFloating() const { return pointers == 0 && scalar->kind >= Scalar::Kind::Float; }
  bool isSigned() const { return pointers == 0 && scalar->kind == Scalar::Kind::Signed; }
  std::string name() const;
};

struct Value {
  static Value integer(std::int64_t number) {
    return {ValueType::of(Scalar::Kind::Signed, 8), static_cast<std::uint64_t>(number)};
  }
  static Value real(double number, ValueType type);
  static Value fromBytes(ValueType type, ByteView bytes);
  // What lies at an address. For the type of an array, that has a count.
  static Value at(ValueType type, std::uint64_t address);
  static Value unavailable(ValueType type, const char* why, std::string_view variable);

  ValueType type;
  std::uint64_t bits = 0;
  std::optional<std::uint64_t> address{};  // it lies in memory, and `bits` are not read yet
  std::optional<std::uint64_t> count{};    // an array of so many, which lies in memory
  const Block* tensor = nullptr;           // that the array is all of

  const DataType* declared = nullptr;  // where that is an array or a reference, which `type` does not say
  std::string_view variable{};         // that it is, or is a part of
  const char* whyUnavailable = nullptr;
  std::uint64_t highBits = 0;  // of a struct that is not in memory
  std::uint8_t firstBit = 0;   // these two are of a bit field in memory
  std::uint8_t bitCount = 0;
  bool mayBeBase = false;  // of a larger object, so that its virtual bases may be anywhere

  std::string typeName() const;
  // Throws Status::Usage if it is not.
  void requireAvailable() const;

  // Extended by its sign, or with its fraction dropped.
  std::uint64_t asInteger() const;
  double asReal() const;
  bool isTrue() const { return type.isFloating() ? asReal() != 0 : asInteger() != 0; }
  // The letter is x, d, u or f, which read the same bits in another way; or 0.
  std::string format(char letter = 0) const;
};

}  // namespace rewarp::debug
