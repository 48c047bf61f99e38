#include "replayer/debug/value.h"

#include <fmt/format.h>

#include <ranges>

#include "replayer/debug/stopped_replay.h"
#include "replayer/simulator/instructions/small_floats.h"

namespace rewarp::debug {
namespace {

using ScalarKind = Scalar::Kind;

// Each with its other names, between bars.
constexpr std::array<std::pair<Scalar, std::string_view>, 19> kScalars = {{
    {{"char", ScalarKind::Signed, 1}, "|signed char|int8_t|s8|i8|"},
    {{"short", ScalarKind::Signed, 2}, "|int16_t|s16|i16|"},
    {{"int", ScalarKind::Signed, 4}, "|int32_t|s32|i32|"},
    {{"long", ScalarKind::Signed, 8}, "|long long|int64_t|s64|i64|"},
    {{"unsigned char", ScalarKind::Unsigned, 1}, "|uint8_t|u8|"},
    {{"unsigned short", ScalarKind::Unsigned, 2}, "|uint16_t|u16|"},
    {{"unsigned", ScalarKind::Unsigned, 4}, "|unsigned int|uint32_t|u32|"},
    {{"unsigned long", ScalarKind::Unsigned, 8}, "|unsigned long long|uint64_t|size_t|u64|"},
    {{"b8", ScalarKind::Bits, 1}, "|void|"},
    {{"b16", ScalarKind::Bits, 2}, ""},
    {{"b32", ScalarKind::Bits, 4}, ""},
    {{"b64", ScalarKind::Bits, 8}, ""},
    {{"bool", ScalarKind::Bool, 1}, ""},
    {{"half", ScalarKind::Float, 2}, "|__half|f16|c10::Half|"},
    {{"float", ScalarKind::Float, 4}, "|f32|"},
    {{"double", ScalarKind::Float, 8}, "|f64|"},
    {{"bfloat16", ScalarKind::Bfloat, 2}, "|__nv_bfloat16|bf16|c10::BFloat16|"},
    {{"e4m3", ScalarKind::E4m3, 1}, "|__nv_fp8_e4m3|c10::Float8_e4m3fn|"},
    {{"e5m2", ScalarKind::E5m2, 1}, "|__nv_fp8_e5m2|c10::Float8_e5m2|"},
}};

const cpu::FloatFormat& smallFormatOf(ValueType type) {
  if (type.size() == 1) return type.scalar->kind == ScalarKind::E4m3 ? cpu::kE4m3 : cpu::kE5m2;
  return type.scalar->kind == ScalarKind::Bfloat ? cpu::kBfloat : cpu::kHalf;
}

}  // namespace

std::optional<ValueType> ValueType::named(std::string_view name) {
  std::string spaced(name);
  const auto pointers = static_cast<std::uint32_t>(std::ranges::count(spaced, '*'));
  std::ranges::replace(spaced, '*', ' ');
  std::string plain;
  for (const auto part : std::views::split(spaced, ' ')) {
    const std::string_view word(part.begin(), part.end());
    if (!word.empty() && word != "const" && word != "volatile" && word != "restrict")
      plain.append(plain.empty() ? "" : " ").append(word);
  }
  for (const auto& [scalar, others] : kScalars) {
    if (plain == scalar.name || others.find('|' + plain + '|') != std::string_view::npos)
      return ValueType{&scalar, pointers};
  }
  return name.ends_with('*') ? std::optional(ValueType{of(ScalarKind::Bits, 1).scalar, 1}) : std::nullopt;
}

ValueType ValueType::of(Scalar::Kind kind, std::uint64_t size) {
  for (const auto& [scalar, others] : kScalars) {
    if (scalar.kind == kind && scalar.size == size) return {&scalar};
  }
  fail(Status::Usage, "there is no such type of {} bytes", size);
}

ValueType ValueType::of(ElementType type) { return named(nameOf(partOf(type))).value_or(of(ScalarKind::Bits, 1)); }

ValueType ValueType::of(const DataType& source) {
  std::uint32_t pointers = 0;
  const DataType* type = &source.plain();
  for (; type->kind == DataType::Kind::Pointer || type->kind == DataType::Kind::Reference;
       type = &type->target->plain())
    ++pointers;
  const bool isNumber = type->number && type->bytes <= sizeof(std::uint64_t);
  return {(isNumber ? of(*type->number, type->bytes) : of(ScalarKind::Bits, 1)).scalar, pointers, &source};
}

std::uint64_t ValueType::size() const {
  return pointers > 0 ? sizeof(std::uint64_t) : source != nullptr ? source->size() : scalar->size;
}

bool ValueType::isScalar() const { return pointers > 0 || source == nullptr || scalar->kind != ScalarKind::Bits; }

ValueType ValueType::pointee() const {
  if (plain() == nullptr) return {scalar, pointers - 1, source, source != nullptr ? pointersToSource - 1 : 0};
  const DataType::Kind kind = plain()->target->plain().kind;
  return kind == DataType::Kind::Void || kind == DataType::Kind::Function ? of(ScalarKind::Bits, 1)
                                                                          : of(*plain()->target);
}

std::string ValueType::name() const {
  return source != nullptr ? source->spelling(std::string(pointersToSource, '*'))
                           : std::string(scalar->name) + std::string(pointers, '*');
}

Value Value::at(ValueType type, std::uint64_t address) {
  const DataType* plain = type.plain();
  if (plain == nullptr || plain->kind != DataType::Kind::Array) return {type, 0, address};
  return {.type = ValueType::of(*plain->target), .address = address, .count = plain->count, .declared = type.source};
}

Value Value::unavailable(ValueType type, const char* why, std::string_view variable) {
  Value value = at(type, 0);
  value.address.reset();
  value.variable = variable;
  value.whyUnavailable = why;
  return value;
}

std::string Value::typeName() const {
  if (declared != nullptr) return declared->spelling();
  if (!count) return type.name();
  const std::string bound = fmt::format("[{}]", *count);
  return type.plain() != nullptr ? type.source->spelling(bound) : type.name() + ' ' + bound;
}

void Value::requireAvailable() const {
  if (whyUnavailable != nullptr) fail(Status::Usage, "{} is {}", variable, whyUnavailable);
}

Value Value::real(double number, ValueType type) {
  if (type.size() == sizeof(double)) return {type, std::bit_cast<std::uint64_t>(number)};
  if (type.size() == sizeof(float)) return {type, std::bit_cast<std::uint32_t>(static_cast<float>(number))};
  return {type, smallFormatOf(type).encode(number)};
}

Value Value::fromBytes(ValueType type, ByteView bytes) {
  Value value{type};
  std::memcpy(&value.bits, bytes.data(), std::min({type.size(), bytes.size(), sizeof value.bits}));
  return value;
}

std::uint64_t Value::asInteger() const {
  if (type.isFloating()) return std::abs(asReal()) < 0x1p63 ? static_cast<std::int64_t>(asReal()) : 0;
  const unsigned unused = 64 - 8 * type.size();
  return type.isSigned() ? static_cast<std::int64_t>(bits << unused) >> unused : bits << unused >> unused;
}

double Value::asReal() const {
  if (!type.isFloating())
    return type.isSigned() ? static_cast<double>(static_cast<std::int64_t>(asInteger()))
                           : static_cast<double>(asInteger());
  if (type.size() == sizeof(double)) return std::bit_cast<double>(bits);
  if (type.size() == sizeof(float)) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return smallFormatOf(type).decode(bits);
}

std::string Value::format(char letter) const {
  if (letter != 0 && (letter != 'f' || !type.isFloating())) {
    const ScalarKind kind = letter == 'x'   ? ScalarKind::Bits
                            : letter == 'd' ? ScalarKind::Signed
                            : letter == 'u' ? ScalarKind::Unsigned
                                            : ScalarKind::Float;
    return Value{ValueType::of(kind, type.size()), bits}.format();
  }
  if (type.pointers > 0) return fmt::format("({}) {}", type.name(), describeAddress(bits));
  if (type.isFloating())
    return type.size() == sizeof(double) ? fmt::format("{}", asReal())
                                         : fmt::format("{}", static_cast<float>(asReal()));
  if (type.scalar->kind == ScalarKind::Bool) return asInteger() != 0 ? "true" : "false";
  if (type.scalar->kind == ScalarKind::Bits) return fmt::format("{:#x}", asInteger());
  return type.isSigned() ? std::to_string(static_cast<std::int64_t>(asInteger())) : std::to_string(asInteger());
}

}  // namespace rewarp::debug
