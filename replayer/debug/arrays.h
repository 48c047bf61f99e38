// Tensors and other runs of numbers, as the commands that take a whole buffer see them.
#pragma once

#include "replayer/debug/scope.h"

namespace rewarp::debug {

struct Array {
  ValueType type;
  std::uint64_t address = 0;
  std::vector<std::uint64_t> shape{};
  std::vector<std::uint64_t> strides{};  // in elements; empty if rows follow each other
  const Block* tensor = nullptr;         // if it is all of that, in its own type. A complex one has a last axis of 2

  std::uint64_t count() const;
  // Such as "[3, 17]", for an element by its place in the order of rows.
  std::string indexOf(std::uint64_t place) const;
  std::uint64_t addressOf(std::span<const std::uint64_t> index) const;
  std::uint64_t addressOf(std::uint64_t place) const;
};

// Bytes for a block that has no type.
Array arrayOf(const Block& tensor);
// As an expression's value.
Value valueOf(const Block& tensor);

// A pointer stands for all from there to the end of its tensor, or else of its buffer. One with no type takes the
// tensor's. With `ignoresTensors` it goes on to the end of the buffer all the same.
Array arrayOf(const Scope& scope, const Value& value, bool ignoresTensors = false);

// An object in memory as plain numbers. An array of arrays or of structs gets an axis for each level.
Array numbersIn(const Value& object);

// Gives all elements in the order of rows, some at a time. Throws before the first unless all are there.
void readElements(const Scope& scope, const Array& array, const ByteSink& sink);

}  // namespace rewarp::debug
