// Floating-point numbers in an engine's memory, and what a scan finds among them.
#pragma once

#include <array>
#include <limits>

#include "format/base/range_set.h"
#include "format/model/elements.h"

namespace rewarp {

enum class FloatClass : std::uint8_t { Nan, PlusInfinity, MinusInfinity, Finite };
constexpr std::array kNonFiniteClasses = {FloatClass::Nan, FloatClass::PlusInfinity, FloatClass::MinusInfinity};

// A set of classes has a bit for each.
constexpr std::uint8_t bitOf(FloatClass one) { return 1U << static_cast<unsigned>(one); }
constexpr std::uint8_t kNonFiniteBits = bitOf(FloatClass::Finite) - 1;

struct Floats {
  RangeSet bytes;                         // of whole, aligned elements
  ElementType type{};                     // floating, and not complex
  std::uint8_t classes = kNonFiniteBits;  // that are meant, where some are replaced or counted

  bool operator==(const Floats&) const = default;
};

struct FloatScan {
  struct OfClass {
    std::uint64_t count = 0;
    std::uint64_t first = 0;  // addresses of elements
    std::uint64_t last = 0;

    bool operator==(const OfClass&) const = default;
  };

  std::array<OfClass, kNonFiniteClasses.size()> nonFinite{};
  // Of the finite ones. The least is the greater if there is none.
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();

  const OfClass& operator[](FloatClass one) const { return nonFinite.at(static_cast<std::size_t>(one)); }
  std::uint64_t countOf(std::uint8_t classes) const {
    std::uint64_t count = 0;
    for (const FloatClass one : kNonFiniteClasses) count += (classes & bitOf(one)) != 0 ? (*this)[one].count : 0;
    return count;
  }
};

// What stands in for a number that is replaced. A half is harmless to a root, a logarithm and a division.
enum class StandIn : std::uint8_t { Half, Zero };

}  // namespace rewarp
