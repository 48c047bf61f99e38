#include "replayer/simulator/ptx/syntax.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rewarp::cpu {
namespace {

struct TypeRow {
  std::string_view name;
  unsigned size;
};

// In the order of `Type`.
constexpr TypeRow kTypes[] = {{"pred", 1},   {"b8", 1},     {"b16", 2},   {"b32", 4},   {"b64", 8}, {"b128", 16},
                              {"u8", 1},     {"u16", 2},    {"u32", 4},   {"u64", 8},   {"s8", 1},  {"s16", 2},
                              {"s32", 4},    {"s64", 8},    {"u16x2", 4}, {"s16x2", 4}, {"f16", 2}, {"f16x2", 4},
                              {"bf16", 2},   {"bf16x2", 4}, {"tf32", 4},  {"f32", 4},   {"f64", 8}, {"e4m3x2", 2},
                              {"e5m2x2", 2}, {"f32x2", 8}};

}  // namespace

std::optional<Type> typeNamed(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &TypeRow::name);
  return row == std::end(kTypes) ? std::nullopt : std::optional(static_cast<Type>(row - kTypes));
}

unsigned sizeOf(Type type) { return kTypes[static_cast<unsigned>(type)].size; }

void Variable::writeInitial(std::uint8_t* into, const std::function<std::uint64_t(std::string_view)>& addressOf) const {
  std::ranges::copy(initial, into);
  for (const Pointer& pointer : pointers) {
    const std::uint64_t bytes = (addressOf(pointer.symbol) + pointer.addend) >> 8 * pointer.firstByte;
    std::memcpy(into + pointer.at, &bytes, pointer.size);
  }
}

std::uint64_t bitsOf(const Term& number, Type type) {
  using Kind = Term::Kind;
  if (number.kind != Kind::Integer && number.kind != Kind::Float && number.kind != Kind::Double) {
    throw BadPtx("a number is missing");
  }
  const bool asWritten = number.kind == (type == Type::F32 ? Kind::Float : Kind::Double);
  if (asWritten || (type != Type::F32 && type != Type::F64)) return number.value;
  const double value = number.kind == Kind::Integer  ? static_cast<double>(static_cast<std::int64_t>(number.value))
                       : number.kind == Kind::Double ? std::bit_cast<double>(number.value)
                                                     : std::bit_cast<float>(static_cast<std::uint32_t>(number.value));
  if (type == Type::F64) return std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

}  // namespace rewarp::cpu
