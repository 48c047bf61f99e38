// PTX as it is written, before any instruction is given a meaning. All text is a view into the module.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace rewarp::cpu {

// PTX that is malformed, past a limit, or outside what the engine covers.
class BadPtx : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// clang-format off
enum class Type : std::uint8_t {
  Pred, B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, U16x2, S16x2,
  F16, F16x2, Bf16, Bf16x2, Tf32, F32, F64, E4m3x2, E5m2x2, F32x2,
};
// clang-format on

// `name` has no leading dot.
std::optional<Type> typeNamed(std::string_view name);
unsigned sizeOf(Type type);
constexpr bool isSigned(Type type) { return type >= Type::S8 && type <= Type::S64; }
constexpr bool isFloating(Type type) { return type >= Type::F16; }

// One operand.
struct Term {
  enum class Kind : std::uint8_t {
    Name,     // a register, variable, label or function, plus `value`
    Integer,  // `value`
    Float,    // `value` has the bits of a float
    Double,   // `value` has the bits of a double
    Address,  // [name + value]; the name may be empty. Any `elements` follow a comma, as in [map, {x, y}]
    Vector,   // {a, b}
    Pair,     // a|b
    List,     // (a, b)
  };

  Kind kind = Kind::Name;
  bool negated = false;  // !p
  std::string_view name;
  std::uint64_t value = 0;
  std::vector<Term> elements;
};

// A number as that type holds it. Throws BadPtx for any other term.
std::uint64_t bitsOf(const Term& number, Type type);

enum class Space : std::uint8_t { Generic, Global, Const, Shared, Local, Param, Register };

struct Variable {
  // Bytes of a pointer in an initial value.
  struct Pointer {
    std::uint64_t at = 0;
    std::string_view symbol;
    std::uint64_t addend = 0;
    std::uint8_t firstByte = 0;
    std::uint8_t size = 8;
  };

  std::string_view name;
  Space space{};
  Type type{};
  bool external = false;
  bool managed = false;
  std::uint32_t registers = 0;  // the 5 of %r<5>
  std::uint64_t alignment = 1;
  std::uint64_t size = 0;
  std::vector<std::uint8_t> initial;  // the rest is zero
  std::vector<Pointer> pointers;

  // Into bytes that are zero.
  void writeInitial(std::uint8_t* into, const std::function<std::uint64_t(std::string_view symbol)>& addressOf) const;
};

}  // namespace rewarp::cpu
