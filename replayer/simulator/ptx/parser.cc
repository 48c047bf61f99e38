#include "replayer/simulator/ptx/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "format/base/bytes.h"

namespace rewarp::cpu {
namespace {

using Token = Lexer::Kind;

constexpr std::uint64_t kMaxAlignment = 64 * kKiB;

std::optional<Space> spaceNamed(std::string_view directive) {
  constexpr std::array<std::string_view, 6> kNames = {".global", ".const", ".shared", ".local", ".param", ".reg"};
  const auto* found = std::ranges::find(kNames, directive);
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<Space>(found - kNames.begin() + 1));
}

template <class T, class... Base>
T wholeNumber(std::string_view digits, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base...);
  if (error != std::errc() || end != digits.end()) {
    throw BadPtx(fmt::format("\"{}\" is no number that fits 64 bits", digits.substr(0, 60)));
  }
  return value;
}

Term parseNumber(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  std::string_view text = lexer.expect(Token::Number, "a number");
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '0';
  Term term;
  term.kind = prefix == 'f' ? Term::Kind::Float : Term::Kind::Double;
  if (prefix == 'f' || prefix == 'd') {
    term.value = wholeNumber<std::uint64_t>(text.substr(2), 16);
  } else if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    term.value = std::bit_cast<std::uint64_t>(wholeNumber<double>(text));
  } else {
    if (text.ends_with('U')) text.remove_suffix(1);
    term.kind = Term::Kind::Integer;
    term.value = prefix == 'x' || prefix == 'b' ? wholeNumber<std::uint64_t>(text.substr(2), prefix == 'x' ? 16 : 2)
                                                : wholeNumber<std::uint64_t>(text, text[0] == '0' ? 8 : 10);
    if (negative) term.value = -term.value;
    return term;
  }
  term.value ^= std::uint64_t{negative} << (prefix == 'f' ? 31 : 63);
  return term;
}

std::uint64_t parseOffset(Lexer& lexer) {
  std::uint64_t offset = 0;
  while (lexer.accept("+") || lexer.peek() == "-") offset += parseInteger(lexer);
  return offset;
}

Term parseScalar(Lexer& lexer) {
  Term term;
  term.negated = lexer.accept("!");
  if (lexer.kind() == Token::Name) {
    term.name = lexer.next();
  } else {
    term = parseNumber(lexer);
  }
  term.value += parseOffset(lexer);
  return term;
}

Term parseGroupOrScalar(Lexer& lexer) {
  if (lexer.peek() != "{" && lexer.peek() != "(") return parseScalar(lexer);
  Term term;
  term.kind = lexer.next() == "{" ? Term::Kind::Vector : Term::Kind::List;
  const std::string_view close = term.kind == Term::Kind::Vector ? "}" : ")";
  for (bool more = lexer.peek() != close; more; more = lexer.accept(",")) term.elements.push_back(parseScalar(lexer));
  lexer.expect(close);
  return term;
}

// Such as "generic(table)+8", or "0xFF00(table)" for one of its bytes.
void parseInitialValue(Lexer& lexer, Variable& variable) {
  const unsigned size = std::min(sizeOf(variable.type), 8U);
  Variable::Pointer pointer{.at = variable.initial.size(), .symbol = {}, .size = static_cast<std::uint8_t>(size)};
  variable.initial.resize(pointer.at + sizeOf(variable.type));
  const bool masked = lexer.kind() != Token::Name;
  if (masked) {
    const std::uint64_t bits = bitsOf(parseNumber(lexer), variable.type);
    if (!lexer.accept("(")) {
      std::memcpy(&variable.initial[pointer.at], &bits, size);
      return;
    }
    pointer.firstByte = std::countr_zero(bits) / 8 % 8;
    pointer.size = 1;
  }
  pointer.symbol = lexer.expect(Token::Name, "a name");
  if (pointer.symbol == "generic" && lexer.accept("(")) {
    pointer.symbol = lexer.expect(Token::Name, "a name");
    lexer.expect(")");
  }
  pointer.addend = parseOffset(lexer);
  if (masked) lexer.expect(")");
  variable.pointers.push_back(pointer);
}

// Compilers write arrays flat, so inner braces mean nothing more.
void parseInitializer(Lexer& lexer, Variable& variable) {
  std::size_t depth = 0;
  do {
    while (lexer.accept("{")) ++depth;
    if (lexer.peek() != "}") parseInitialValue(lexer, variable);
    while (depth > 0 && lexer.accept("}")) --depth;
  } while (depth > 0 && lexer.accept(","));
  if (depth > 0) lexer.fail("\"}\"");
  if (variable.size == 0) variable.size = variable.initial.size();
  if (variable.initial.size() > variable.size) throw BadPtx(fmt::format("{} has too many values", variable.name));
}

// All that comes before the names.
Variable parseQualifiers(Lexer& lexer) {
  Variable variable;
  const auto space = spaceNamed(lexer.peek());
  if (!space) lexer.fail("a state space");
  variable.space = *space;
  std::uint64_t elements = 1;
  std::optional<Type> type;
  bool ofPointee = false;
  for (lexer.next(); lexer.kind() == Token::Directive;) {
    if (lexer.peek() == ".attribute") {
      variable.managed |= readAttributes(lexer).managed;
      continue;
    }
    const std::string_view word = lexer.next();
    if (word == ".align") {
      const std::uint64_t alignment = parseInteger(lexer);
      if (!ofPointee) variable.alignment = alignment;
    } else if (word == ".v2" || word == ".v4") {
      elements = word.back() - '0';
    } else if (word == ".ptr") {
      ofPointee = true;
    } else if (!ofPointee) {
      type = word.ends_with("ref") ? Type::B64 : typeNamed(word.substr(1));  // .texref and its like
    }
  }
  if (!type) lexer.fail("a type");
  if (variable.space == Space::Register && elements > 1) throw BadPtx("it declares a vector register");
  if (!std::has_single_bit(variable.alignment) || variable.alignment > kMaxAlignment) {
    throw BadPtx(fmt::format("an alignment of {} is no power of two up to {}", variable.alignment, kMaxAlignment));
  }
  variable.type = *type;
  variable.size = sizeOf(*type) * elements;
  variable.alignment = std::max(variable.alignment, variable.size);
  return variable;
}

Variable parseDeclarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.expect(Token::Name, "a name");
  if (lexer.accept("<")) {
    variable.registers = std::clamp<std::uint64_t>(parseInteger(lexer), 1, UINT32_MAX);
    lexer.expect(">");
  }
  for (; lexer.accept("["); lexer.expect("]")) {
    const std::uint64_t count = lexer.peek() == "]" ? 0 : parseInteger(lexer);
    if (__builtin_mul_overflow(variable.size, count, &variable.size) || variable.size > kMaxVariableBytes) {
      throw BadPtx(fmt::format("{} is larger than {} GiB", variable.name, kMaxVariableBytes / kGiB));
    }
  }
  if (lexer.accept("=")) parseInitializer(lexer, variable);
  return variable;
}

}  // namespace

std::uint64_t parseInteger(Lexer& lexer) {
  const Term number = parseNumber(lexer);
  if (number.kind != Term::Kind::Integer) throw BadPtx("its PTX has a fraction where a whole number should be");
  return number.value;
}

Term parseTerm(Lexer& lexer) {
  Term term;
  if (lexer.accept("[")) {
    term = parseScalar(lexer);
    term.kind = Term::Kind::Address;
    while (lexer.accept(",")) term.elements.push_back(parseGroupOrScalar(lexer));
    lexer.expect("]");
  } else {
    term = parseGroupOrScalar(lexer);
  }
  if (!lexer.accept("|")) return term;
  return {.kind = Term::Kind::Pair, .name = {}, .elements = {term, parseScalar(lexer)}};
}

bool atDeclaration(const Lexer& lexer) { return lexer.kind() == Token::Directive && spaceNamed(lexer.peek()); }

std::vector<Variable> parseDeclaration(Lexer& lexer) {
  const Variable common = parseQualifiers(lexer);
  std::vector<Variable> variables;
  for (bool more = true; more; more = lexer.accept(",")) variables.push_back(parseDeclarator(lexer, common));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parseParameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  for (bool more = lexer.peek() != ")"; more; more = lexer.accept(",")) {
    parameters.push_back(parseDeclarator(lexer, parseQualifiers(lexer)));
  }
  lexer.expect(")");
  return parameters;
}

Attributes readAttributes(Lexer& lexer) {
  Attributes attributes;
  if (!lexer.accept(".attribute")) return attributes;
  lexer.expect("(");
  for (int depth = 1; depth > 0; lexer.next()) {
    if (lexer.kind() == Token::End) lexer.fail("\")\"");
    depth += (lexer.peek() == "(") - (lexer.peek() == ")");
    attributes.managed |= lexer.peek() == ".managed";
  }
  return attributes;
}

}  // namespace rewarp::cpu
