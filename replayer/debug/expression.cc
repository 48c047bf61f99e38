#include "replayer/debug/expression.h"

#include <charconv>

#include "replayer/debug/arrays.h"
#include "replayer/debug/frame_variables.h"
#include "replayer/debug/members.h"
#include "replayer/debug/operators.h"
#include "replayer/debug/source_names.h"
#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kLongestExpression = 1000;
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
constexpr std::array<std::string_view, 9> kLongSigns = {"->", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"};

constexpr std::array<std::string_view, 5> kFunctions = {"abs", "isfinite", "isinf", "isnan", "tensor"};

bool isOfName(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; }

// Whether the text may name a type of the source: words, perhaps with template arguments, and then stars.
bool looksLikeType(std::string_view text) {
  if (text.empty() || !isOfName(text[0]) || text[0] == '$' || std::isdigit(static_cast<unsigned char>(text[0])) != 0)
    return false;
  int depth = 0;
  for (const char c : text.substr(0, text.find_last_not_of("* ") + 1)) {
    depth += (c == '<') - (c == '>');
    if (depth < 0 || (depth == 0 && !isOfName(c) && c != ':' && c != ' ' && c != '>')) return false;
  }
  return depth == 0;
}

// Unlike ValueType::named, it does not take a pointer to a type that it does not know.
std::optional<ValueType> typeOfC(const std::string& name) {
  return ValueType::named(name.substr(0, name.find('*'))) ? ValueType::named(name) : std::nullopt;
}

Value literal(std::uint64_t number, std::string_view suffix, bool isHex) {
  const bool isUnsigned = suffix.find_first_of("uU") != std::string_view::npos;
  const bool isLong = suffix.find_first_of("lL") != std::string_view::npos;
  const bool isNarrow = !isLong && number <= (isUnsigned || isHex ? UINT32_MAX : INT32_MAX);
  const bool isSigned = !isUnsigned && number <= (isNarrow ? INT32_MAX : INT64_MAX);
  return {ValueType::of(isSigned ? Scalar::Kind::Signed : Scalar::Kind::Unsigned, isNarrow ? 4 : 8), number};
}

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : rest_(text) {}

  Expression whole() {
    Expression expression = conditional();
    if (!peek().empty()) expected("an operator");
    return expression;
  }

 private:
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

  Expression conditional() {
    Expression condition = binary(0);
    if (!accept("?")) return condition;
    Expression ifTrue = conditional();
    if (!accept(":")) expected(":");
    return [condition = std::move(condition), ifTrue = std::move(ifTrue), ifFalse = conditional()](const Scope& scope) {
      return scope.load(condition(scope)).isTrue() ? ifTrue(scope) : ifFalse(scope);
    };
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
    for (const std::string_view sign : {"-", "+", "!", "~", "*", "&"}) {
      if (!accept(sign)) continue;
      return [sign, operand = unary()](const Scope& scope) { return applyUnary(sign.front(), scope, operand(scope)); };
    }
    if (auto converted = cast()) return std::move(*converted);
    Expression value = primary();
    while (peek() == "[" || peek() == "." || peek() == "->")
      value = peek() == "[" ? element(std::move(value)) : member(std::move(value));
    return value;
  }

  Expression element(Expression array) {
    std::vector<Expression> indices;
    while (accept(indices.empty() ? "[" : ",")) indices.push_back(conditional());
    if (!accept("]")) expected("]");
    return [array = std::move(array), indices](const Scope& scope) { return elementAt(scope, array(scope), indices); };
  }

  // As in gdb, either sign will do for a struct and for a pointer to one.
  Expression member(Expression object) {
    rest_.remove_prefix(peek().size());
    if (peek().empty() || !isOfName(rest_[0])) expected("the name of a member");
    return [object = std::move(object), wanted = name()](const Scope& scope) {
      const Value value = object(scope);
      return memberNamed(scope, value.type.pointers > 0 || value.count ? dereference(scope, value) : value, wanted);
    };
  }

  // As in cuda-gdb, (@shared float*) takes an address of that space.
  std::optional<Expression> cast() {
    const std::size_t close = peek() == "(" ? rest_.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) return std::nullopt;
    std::string name = withoutBlanks(rest_.substr(1, close - 1));
    std::uint64_t window = 0;
    for (const auto& [space, base] : {std::pair<std::string_view, std::uint64_t>("@shared ", cpu::kSharedWindow),
                                      {"@local ", cpu::kLocalWindow},
                                      {"@global ", 0}}) {
      if (name.starts_with(space)) {
        name = withoutBlanks(name.substr(space.size()));
        window = base;
      }
    }
    // The source's types are not known yet. Before a sign, as in (a)-b, only one of C's is taken for a type.
    const std::string after = withoutBlanks(rest_.substr(close + 1));
    const bool isOperand = !after.empty() && (isOfName(after[0]) || after.find_first_of("(#~'") == 0);
    const bool mayBeOperand =
        after.find_first_of("-+!*&%") == 0 && !after.starts_with("->") && !after.starts_with("!=");
    const auto ofC = typeOfC(name);
    const bool isType = ofC || (looksLikeType(name) && (isOperand || name.ends_with('*')));
    if (!isType || !(isOperand || mayBeOperand)) return std::nullopt;
    rest_.remove_prefix(close + 1);
    return [ofC, name, window, isOperand, operand = unary()](const Scope& scope) {
      if (!isOperand && FrameVariables(scope).find(name))
        fail(Status::Usage, "{} is a variable and a type: leave out the parentheses, or put the operand in some", name);
      const auto type = ofC ? ofC : findType(scope, name);
      if (!type) fail(Status::Usage, "expected a type such as float or u32, or one of a -G build, not \"{}\"", name);
      return convert(scope, operand(scope), *type, window);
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
    const std::string_view suffix = rest_.substr(0, rest_.find_first_not_of("uUlL"));
    rest_.remove_prefix(suffix.size());
    return literal(integer, suffix, hex);
  }

  std::optional<Value> constant() {
    if (std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return number();
    if (rest_.size() < 3 || rest_[0] != '\'' || rest_[2] != '\'') return std::nullopt;
    const Value letter{ValueType::of(Scalar::Kind::Signed, 1), static_cast<std::uint8_t>(rest_[1])};
    rest_.remove_prefix(3);
    return letter;
  }

  std::string name() {
    std::size_t length = rest_.starts_with("::") ? 2 : 1;
    while (length < rest_.size() && (isOfName(rest_[length]) || rest_.substr(length).starts_with("::")))
      length += rest_[length] == ':' ? 2 : 1;
    const std::string_view whole = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return std::string(whole);
  }

  Expression sizeOfOperand() {
    const std::size_t close = peek() == "(" ? rest_.find(')') : std::string_view::npos;
    const std::string text = close == std::string_view::npos ? "" : withoutBlanks(rest_.substr(1, close - 1));
    const auto sizeOf = [](const Value& value) {
      return Value{ValueType::of(Scalar::Kind::Unsigned, 8), value.count.value_or(1) * value.type.size()};
    };
    if (!looksLikeType(text)) return [=, operand = unary()](const Scope& scope) { return sizeOf(operand(scope)); };
    rest_.remove_prefix(close + 1);
    return [=](const Scope& scope) { return sizeOf(valueOrTypeOf(scope, text)); };
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = conditional();
      if (!accept(")")) expected(")");
      return inner;
    }
    if (rest_.empty()) expected("a value");
    if (const auto value = constant()) return [value = *value](const Scope&) { return value; };
    if (!isOfName(rest_[0]) && rest_[0] != '%' && rest_[0] != '#' && !rest_.starts_with("::")) expected("a value");
    const std::string word = name();
    if (word == "sizeof") return sizeOfOperand();
    if (word == "true" || word == "false" || word == "nullptr") {
      const Value value{word == "nullptr" ? *ValueType::named("void*") : *ValueType::named("bool"), word == "true"};
      return [value](const Scope&) { return value; };
    }
    if (const auto* function = std::ranges::find(kFunctions, word); function != kFunctions.end() && peek() == "(") {
      return [function, argument = primary()](const Scope& scope) {
        return applyFunction(*function, scope, argument(scope));
      };
    }
    return [word](const Scope& scope) { return scope.lookUp(word); };
  }

  std::string_view rest_;
};

}  // namespace

Expression parseExpression(std::string_view text) {
  if (text.size() > kLongestExpression) fail(Status::Usage, "an expression may have {} characters", kLongestExpression);
  return ExpressionParser(text).whole();
}

Evaluation::Evaluation(Scope scope, const Expression& expression) {
  scope.localsNamed = &locals;
  value = expression(scope);
}

Value valueOrTypeOf(const Scope& scope, const std::string& text) try {
  return parseExpression(text)(scope);
} catch (const Error&) {
  if (!looksLikeType(text)) throw;
  const auto type = typeOfC(text) ? typeOfC(text) : findType(scope, text);
  if (!type) throw;
  return Value::unavailable(*type, "a type", {});
}

Value objectOf(const Scope& scope, const Value& value, ValueType ifUntyped) {
  const bool isParameter = value.address && roundDown(*value.address, cpu::kAreaBytes) == cpu::kParameterWindow;
  Value object = value;
  if (!value.address || (!value.count && isParameter && value.type.isScalar())) {
    const Value pointer = scope.load(value);
    if (pointer.type.isFloating()) fail(Status::Usage, "{} is no address", pointer.format());
    object = pointer.type.pointers > 0 ? Value::at(pointer.type.pointee(), pointer.bits)
                                       : Value{ifUntyped, 0, pointer.asInteger()};
  }
  if (object.type.source == nullptr) return object;
  const Array numbers = numbersIn(object);
  return {numbers.type, 0, numbers.address,
          object.count || numbers.count() != 1 ? std::optional(numbers.count()) : std::nullopt};
}

}  // namespace rewarp::debug
