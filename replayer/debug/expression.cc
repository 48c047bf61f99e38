#include "replayer/debug/expression.h"

#include <charconv>
#include <cmath>

#include "replayer/debug/arrays.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kLongestExpression = 1000;
constexpr std::uint64_t kLongestArray = std::uint64_t{1} << 40;
// From the weakest to the strongest.
constexpr std::array<std::array<std::string_view, 4>, 11> kOperators = {{{"||"},
                                                                         {"&&"},
                                                                         {"|"},
                                                                         {"^"},
                                                                         {"&"},
                                                                         {"==", "!="},
                                                                         {"<=", ">=", "<", ">"},
                                                                         {"<<", ">>"},
                                                                         {"@"},
                                                                         {"+", "-"},
                                                                         {"*", "/", "%"}}};
constexpr std::array<std::string_view, 8> kLongSigns = {"||", "&&", "==", "!=", "<=", ">=", "<<", ">>"};

template <class Number>
std::optional<bool> compareBy(std::string_view sign, Number a, Number b) {
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "<" || sign == ">") return sign == "<" ? a < b : a > b;
  if (sign == "<=" || sign == ">=") return sign == "<=" ? a <= b : a >= b;
  return std::nullopt;
}

Value combineReals(std::string_view sign, double a, double b) {
  if (const auto holds = compareBy(sign, a, b)) return Value::integer(*holds);
  if (sign.find_first_of("+-*/") != 0) fail(Status::Usage, "{} needs integers", sign);
  return Value::real(sign == "+"   ? a + b
                     : sign == "-" ? a - b
                     : sign == "*" ? a * b
                                   : a / b,
                     ValueType::of(Scalar::Kind::Float, 8));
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

Value combine(std::string_view sign, Value left, Value right) {
  if (left.type.isFloating() || right.type.isFloating()) return combineReals(sign, left.asReal(), right.asReal());
  if (sign == "+" && right.type.pointers > 0) std::swap(left, right);
  const std::uint64_t a = left.asInteger();
  const std::uint64_t b = right.asInteger();
  if (left.type.pointers > 0 && (sign == "+" || sign == "-")) {
    const std::uint64_t step = ValueType{left.type.scalar, left.type.pointers - 1}.size();
    if (right.type.pointers == 0) return {left.type, combineBits(sign, a, b * step, false)};
    return Value::integer(static_cast<std::int64_t>(combineBits("/", a - b, step, true)));
  }
  const auto isWideUnsigned = [](const Value& value) { return value.type.size() == 8 && !value.type.isSigned(); };
  const bool isSigned = !isWideUnsigned(left) && !isWideUnsigned(right);
  const auto holds = isSigned ? compareBy<std::int64_t>(sign, a, b) : compareBy(sign, a, b);
  if (holds) return Value::integer(*holds);
  const ValueType wide = isWideUnsigned(left) ? left.type : right.type;
  return {isSigned ? Value::integer(0).type : wide, combineBits(sign, a, b, isSigned)};
}

Value dereference(const Value& pointer) {
  if (pointer.type.pointers == 0)
    fail(Status::Usage, "{} is no pointer: cast it, as in *(float*)ADDRESS", pointer.format());
  return {{pointer.type.scalar, pointer.type.pointers - 1}, 0, pointer.bits};
}

Value applyUnary(char sign, const Scope& scope, const Value& operand) {
  if (sign == '&') {
    if (!operand.address) fail(Status::Usage, "only what lies in memory has an address");
    return {{operand.type.scalar, operand.type.pointers + 1}, *operand.address};
  }
  const Value value = scope.load(operand);
  if (sign == '*') return dereference(value);
  if (sign == '!') return Value::integer(!value.isTrue());
  if (sign == '-' && value.type.isFloating()) return Value::real(-value.asReal(), value.type);
  return sign == '-' ? combine("-", Value::integer(0), value) : combine("^", value, Value::integer(-1));
}

Value applyBinary(std::string_view sign, const Scope& scope, const Value& left, const Expression& right) {
  if (sign == "||" || sign == "&&") {
    const bool first = scope.load(left).isTrue();
    return Value::integer(first == (sign == "||") ? first : scope.load(right(scope)).isTrue());
  }
  const Value second = scope.load(right(scope));
  if (sign != "@") return combine(sign, scope.load(left), second);
  if (!left.address) fail(Status::Usage, "@ needs something in memory on its left, as in *pointer@10");
  if (second.asInteger() == 0 || second.asInteger() > kLongestArray)
    fail(Status::Usage, "@ takes a count from 1 to 2^40");
  return {left.type, 0, left.address, second.asInteger()};
}

constexpr std::array<std::string_view, 5> kFunctions = {"abs", "isfinite", "isinf", "isnan", "tensor"};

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

// One index counts through memory, as in C. A tensor also takes one for each of its axes.
Value elementAt(const Scope& scope, const Value& array, const std::vector<Expression>& indices) {
  const auto indexOf = [&](const Expression& index) { return scope.load(index(scope)); };
  if (indices.size() == 1 && (array.tensor == nullptr || array.tensor->shape.size() != 1))
    return dereference(combine("+", scope.load(array), indexOf(indices.front())));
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

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : rest_(text) {}

  Expression whole() {
    Expression expression = binary(0);
    if (!peek().empty()) expected("an operator");
    return expression;
  }

 private:
  static bool isOfName(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == ':' || c == '$';
  }

  [[noreturn]] void expected(const char* what) const {
    fail(Status::Usage, "expected {} {}", what, rest_.empty() ? "at the end" : fmt::format("at \"{}\"", rest_));
  }

  // One sign.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    return rest_.substr(0, std::ranges::count(kLongSigns, rest_.substr(0, 2)) > 0 ? 2 : 1);
  }

  bool accept(std::string_view sign) {
    if (sign.empty() || peek() != sign) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  Expression binary(std::size_t strength) {
    if (strength == kOperators.size()) return unary();
    for (Expression left = binary(strength + 1);;) {
      const auto* found =
          std::ranges::find_if(kOperators.at(strength), [&](std::string_view sign) { return accept(sign); });
      if (found == kOperators.at(strength).end()) return left;
      left = [sign = *found, first = std::move(left), second = binary(strength + 1)](const Scope& scope) {
        return applyBinary(sign, scope, first(scope), second);
      };
    }
  }

  Expression unary() {
    for (const std::string_view sign : {"-", "!", "~", "*", "&"}) {
      if (!accept(sign)) continue;
      return [sign, operand = unary()](const Scope& scope) { return applyUnary(sign.front(), scope, operand(scope)); };
    }
    if (auto converted = cast()) return std::move(*converted);
    Expression value = primary();
    while (accept("[")) {
      std::vector<Expression> indices = {binary(0)};
      while (accept(",")) indices.push_back(binary(0));
      value = [array = std::move(value), indices](const Scope& scope) {
        return elementAt(scope, array(scope), indices);
      };
      if (!accept("]")) expected("]");
    }
    return value;
  }

  // As in cuda-gdb, (@shared float*) takes an address of that space.
  std::optional<Expression> cast() {
    const std::size_t close = peek() == "(" ? rest_.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) return std::nullopt;
    std::string_view name = rest_.substr(1, close - 1);
    std::uint64_t window = 0;
    for (const auto& [space, base] : {std::pair<std::string_view, std::uint64_t>("@shared ", cpu::kSharedWindow),
                                      {"@local ", cpu::kLocalWindow},
                                      {"@global ", 0}}) {
      if (name.starts_with(space)) {
        name.remove_prefix(space.size());
        window = base;
      }
    }
    const auto type = name.find('(') == std::string_view::npos ? ValueType::named(name) : std::nullopt;
    if (!type) return std::nullopt;
    if (name.ends_with('*') && !ValueType::named(name.substr(0, name.find('*'))))
      expected("a type such as float or u32");
    rest_.remove_prefix(close + 1);
    return [type = *type, window, operand = unary()](const Scope& scope) {
      const Value value = scope.load(operand(scope));
      if (type.isFloating()) return Value::real(value.asReal(), type);
      const bool isOffset = type.pointers > 0 && value.asInteger() < cpu::kAreaBytes;
      return Value{type, value.asInteger() + (isOffset ? window : 0)};
    };
  }

  Value number() {
    const bool hex = rest_.starts_with("0x");
    std::uint64_t integer = 0;
    double real = 0;
    const auto whole = std::from_chars(rest_.begin() + (hex ? 2 : 0), rest_.end(), integer, hex ? 16 : 10);
    const auto fraction = std::from_chars(rest_.begin(), rest_.end(), real);
    const bool isReal = !hex && fraction.ptr > whole.ptr;
    if ((isReal ? fraction : whole).ec != std::errc()) expected("a number of 64 bits");
    rest_.remove_prefix((isReal ? fraction : whole).ptr - rest_.begin());
    if (isReal) return Value::real(real, ValueType::of(Scalar::Kind::Float, accept("f") ? 4 : 8));
    return {ValueType::of(integer <= INT64_MAX ? Scalar::Kind::Signed : Scalar::Kind::Unsigned, 8), integer};
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = binary(0);
      if (!accept(")")) expected(")");
      return inner;
    }
    if (rest_.empty() || (!isOfName(rest_[0]) && rest_[0] != '%' && rest_[0] != '#')) expected("a value");
    if (std::isdigit(static_cast<unsigned char>(rest_[0])) != 0)
      return [value = number()](const Scope&) { return value; };
    const std::string name(rest_.begin(), std::find_if_not(rest_.begin() + 1, rest_.end(), isOfName));
    rest_.remove_prefix(name.size());
    if (const auto* function = std::ranges::find(kFunctions, name); function != kFunctions.end() && peek() == "(") {
      return [function, argument = primary()](const Scope& scope) {
        return applyFunction(*function, scope, argument(scope));
      };
    }
    return [name](const Scope& scope) { return scope.lookUp(name); };
  }

  std::string_view rest_;
};

}  // namespace

Expression parseExpression(std::string_view text) {
  if (text.size() > kLongestExpression) fail(Status::Usage, "an expression may have {} characters", kLongestExpression);
  return ExpressionParser(text).whole();
}

Value objectOf(const Scope& scope, const Value& value, ValueType ifUntyped) {
  const bool isParameter = value.address && roundDown(*value.address, cpu::kAreaBytes) == cpu::kParameterWindow;
  if (value.address && (value.count || !isParameter)) return value;
  const Value pointer = scope.load(value);
  if (pointer.type.isFloating()) fail(Status::Usage, "{} is no address", pointer.format());
  return pointer.type.pointers > 0 ? dereference(pointer) : Value{ifUntyped, 0, pointer.asInteger()};
}

}  // namespace rewarp::debug
