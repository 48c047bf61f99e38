#include "replayer/debug/operators.h"

#include <cmath>

#include "replayer/debug/arrays.h"
#include "replayer/debug/members.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kLongestArray = std::uint64_t{1} << 40;

const DataType kSourceInt{DataType::Kind::Number, "int", 4, Scalar::Kind::Signed};
const DataType kSourceUnsigned{DataType::Kind::Number, "unsigned int", 4, Scalar::Kind::Unsigned};
const DataType kSourceFloat{DataType::Kind::Number, "float", 4, Scalar::Kind::Float};

template <class Number>
std::optional<bool> compareBy(std::string_view sign, Number a, Number b) {
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "<" || sign == ">") return sign == "<" ? a < b : a > b;
  if (sign == "<=" || sign == ">=") return sign == "<=" ? a <= b : a >= b;
  return std::nullopt;
}

Value combineReals(std::string_view sign, double a, double b, ValueType type) {
  if (const auto holds = compareBy(sign, a, b)) return Value::integer(*holds);
  if (sign.find_first_of("+-*/") != 0) fail(Status::Usage, "{} needs integers", sign);
  return Value::real(sign == "+" ? a + b : sign == "-" ? a - b : sign == "*" ? a * b : a / b, type);
}

std::uint64_t combineBits(std::string_view sign, std::uint64_t a, std::uint64_t b, bool isSigned) {
  const auto x = static_cast<std::int64_t>(a);
  const auto y = static_cast<std::int64_t>(b);
  switch (sign.front()) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '&':
      return a & b;
    case '|':
      return a | b;
    case '^':
      return a ^ b;
    case '<':
      return b < 64 ? a << b : 0;
    case '>':
      return isSigned ? x >> std::min<std::uint64_t>(b, 63) : b < 64 ? a >> b : 0;
    default:
      if (b == 0) fail(Status::Usage, "division by zero");
      if (!isSigned) return sign == "/" ? a / b : a % b;
      if (y == -1) return sign == "/" ? -a : 0;
      return sign == "/" ? x / y : x % y;
  }
}

// Over the source's own types, arithmetic wraps and rounds as it does in the kernel. Over others it has 64 bits.
std::optional<ValueType> narrowTypeOf(std::string_view sign, ValueType left, ValueType right) {
  const auto isOfSource = [](ValueType type) { return type.source != nullptr && !type.source->isBuiltIn; };
  if (!isOfSource(left) && !isOfSource(right)) return std::nullopt;
  if (sign == "<<" || sign == ">>") right = left;
  const auto either = [&](auto has) { return has(left) || has(right); };
  if (either([](ValueType type) { return type.isFloating(); })) {
    const bool isDouble = either([](ValueType type) { return type.isFloating() && type.size() == 8; });
    return isDouble ? std::nullopt : std::optional(ValueType::of(kSourceFloat));
  }
  if (either([](ValueType type) { return type.size() == 8; })) return std::nullopt;
  return ValueType::of(either([](ValueType type) { return type.size() == 4 && !type.isSigned(); }) ? kSourceUnsigned
                                                                                                   : kSourceInt);
}

Value combine(std::string_view sign, Value left, Value right) {
  const std::optional<ValueType> narrow = narrowTypeOf(sign, left.type, right.type);
  if (left.type.isFloating() || right.type.isFloating()) {
    const ValueType type = narrow.value_or(ValueType::of(Scalar::Kind::Float, 8));
    return combineReals(sign, Value::real(left.asReal(), type).asReal(), Value::real(right.asReal(), type).asReal(),
                        type);
  }
  if (sign == "+" && right.type.pointers > 0) std::swap(left, right);
  const std::uint64_t a = narrow ? Value{*narrow, left.asInteger()}.asInteger() : left.asInteger();
  const std::uint64_t b = narrow ? Value{*narrow, right.asInteger()}.asInteger() : right.asInteger();
  if (left.type.pointers > 0 && (sign == "+" || sign == "-")) {
    const std::uint64_t step = left.type.pointee().size();
    if (step == 0 && b != 0) fail(Status::Usage, "the size of {} is not known", left.type.pointee().name());
    if (right.type.pointers == 0) return {left.type, combineBits(sign, a, b * step, false)};
    return Value::integer(static_cast<std::int64_t>(combineBits("/", a - b, step, true)));
  }
  const auto isWideUnsigned = [](const Value& value) { return value.type.size() == 8 && !value.type.isSigned(); };
  const bool isSigned = !isWideUnsigned(left) && !isWideUnsigned(right);
  const auto holds = isSigned ? compareBy<std::int64_t>(sign, a, b) : compareBy(sign, a, b);
  if (holds) return Value::integer(*holds);
  const ValueType wide = isWideUnsigned(left) ? left.type : right.type;
  return {narrow.value_or(isSigned ? Value::integer(0).type : wide), combineBits(sign, a, b, isSigned)};
}

}  // namespace

Value dereference(const Scope& scope, const Value& pointer) {
  if (pointer.whyUnavailable != nullptr && (pointer.count || pointer.type.pointers > 0))
    return Value::unavailable(pointer.count ? pointer.type : pointer.type.pointee(), pointer.whyUnavailable,
                              pointer.variable);
  const Value loaded = scope.load(pointer);
  if (loaded.type.pointers == 0)
    fail(Status::Usage, "{} is no pointer: cast it, as in *(float*)ADDRESS", loaded.format());
  Value object = Value::at(loaded.type.pointee(), loaded.bits);
  object.mayBeBase = !pointer.count;
  return object;
}

Value elementOf(const Scope& scope, const Value& array, const Value& index) {
  if (array.whyUnavailable != nullptr) return dereference(scope, array);
  Value element = dereference(scope, combine("+", scope.load(array), index));
  element.mayBeBase = !array.count;
  return element;
}

Value applyUnary(char sign, const Scope& scope, const Value& operand) {
  if (sign == '*') return dereference(scope, operand);
  if (sign == '&') {
    operand.requireAvailable();
    if (!operand.address || operand.bitCount != 0) fail(Status::Usage, "only what lies in memory has an address");
    return {operand.type.pointer(), *operand.address};
  }
  const Value value = scope.load(operand);
  if (sign == '+') return value;
  if (sign == '!') return Value::integer(!value.isTrue());
  if (sign == '-' && value.type.isFloating()) return Value::real(-value.asReal(), value.type);
  const ValueType plainInt = ValueType::of(Scalar::Kind::Signed, 4);
  return sign == '-' ? combine("-", {plainInt, 0}, value) : combine("^", value, {plainInt, UINT64_MAX});
}

Value applyBinary(std::string_view sign, const Scope& scope, const Value& left, const Expression& right) {
  if (sign == "||" || sign == "&&") {
    const bool first = scope.load(left).isTrue();
    return Value::integer(first == (sign == "||") ? first : scope.load(right(scope)).isTrue());
  }
  const Value second = scope.load(right(scope));
  if (sign != "@") return combine(sign, scope.load(left), second);
  left.requireAvailable();
  if (!left.address || left.bitCount != 0)
    fail(Status::Usage, "@ needs something in memory on its left, as in *pointer@10");
  if (second.asInteger() == 0 || second.asInteger() > kLongestArray)
    fail(Status::Usage, "@ takes a count from 1 to 2^40");
  return {left.type, 0, left.address, second.asInteger()};
}

Value convert(const Scope& scope, const Value& operand, ValueType type, std::uint64_t window) {
  if (!type.isScalar())
    fail(Status::Usage, "nothing can be cast to {}: cast an address to a pointer to it", type.name());
  const Value value = scope.load(operand);
  if (type.isFloating()) return Value::real(value.asReal(), type);
  if (type.pointers == 0) return {type, type.scalar->kind == Scalar::Kind::Bool ? value.isTrue() : value.asInteger()};
  const std::uint64_t address = value.asInteger();
  if (value.type.pointers == 0) return {type, address + (address < cpu::kAreaBytes ? window : 0)};
  if (address < cpu::kAreaBytes && window != 0) return {type, address + window};
  // Between a class and its base, as a static_cast goes.
  const DataType* from = value.type.pointee().plain();
  const DataType* to = type.pointee().plain();
  if (address == 0 || from == nullptr || to == nullptr) return {type, address};
  return {type, address + offsetOfBase(*from, *to).value_or(-offsetOfBase(*to, *from).value_or(0))};
}

Value applyFunction(std::string_view name, const Scope& scope, const Value& argument) {
  const Value value = scope.load(argument);
  if (name == "tensor") {
    const Block* tensor = argument.tensor != nullptr ? argument.tensor : scope.replay.tensorAt(value.asInteger());
    if (tensor == nullptr)
      fail(Status::Usage, "{} lies in no tensor at this moment", describeAddress(value.asInteger()));
    return valueOf(*tensor);
  }
  const double number = value.asReal();
  if (name == "abs") return number < 0 ? applyUnary('-', scope, value) : value;
  return Value::integer(name == "isnan"   ? std::isnan(number)
                        : name == "isinf" ? std::isinf(number)
                                          : std::isfinite(number));
}

Value elementAt(const Scope& scope, const Value& array, const std::vector<Expression>& indices) {
  const auto indexOf = [&](const Expression& index) { return scope.load(index(scope)); };
  if (indices.size() == 1 && (array.tensor == nullptr || array.tensor->shape.size() != 1))
    return elementOf(scope, array, indexOf(indices.front()));
  if (array.tensor == nullptr) fail(Status::Usage, "only a tensor takes several indices: see `info tensors`");
  const Array tensor = arrayOf(*array.tensor);
  if (indices.size() != tensor.shape.size())
    fail(Status::Usage, "{} indices do not fit {}", indices.size(), scope.replay.describe(*array.tensor));
  std::vector<std::uint64_t> index;
  for (const Expression& one : indices) {
    index.push_back(indexOf(one).asInteger());
    if (index.back() >= tensor.shape[index.size() - 1])
      fail(Status::Usage, "index {} lies outside {}", static_cast<std::int64_t>(index.back()),
           scope.replay.describe(*array.tensor));
  }
  return {tensor.type, 0, tensor.addressOf(index)};
}

}  // namespace rewarp::debug
