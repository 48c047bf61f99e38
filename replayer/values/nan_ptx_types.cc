#include "replayer/values/nan_ptx_types.h"

#include <ranges>
#include <set>

#include "format/base/numbers.h"
#include "replayer/simulator/ptx/lexer.h"

namespace rewarp::first_nan {
namespace {

// Compilers write a value before its uses, so only loops need more than one.
constexpr int kPassesOverPtx = 3;

struct PtxStatement {
  std::string_view opcode;
  std::vector<std::string_view> operands{};  // names and numbers, outside brackets
  std::vector<std::string_view> address{};   // and inside

  std::string_view verb() const { return opcode.substr(0, opcode.find('.')); }
  bool has(std::string_view part) const { return opcode.find(part) != std::string_view::npos; }
  bool isAccess() const { return verb() == "ld" || verb() == "st" || verb() == "atom" || verb() == "red"; }
};

std::vector<PtxStatement> statementsOf(std::string_view body) {
  std::vector<PtxStatement> statements;
  PtxStatement open;
  bool isInBrackets = false;
  for (cpu::Lexer lexer(body); lexer.kind() != cpu::Lexer::Kind::End;) {
    const cpu::Lexer::Kind kind = lexer.kind();
    const std::string_view token = lexer.next();
    if (token == ";") {
      if (!open.operands.empty()) statements.push_back(open);
      open = {};
    } else if (kind == cpu::Lexer::Kind::Sign) {
      isInBrackets = token == "[" || (isInBrackets && token != "]");
    } else if (!open.opcode.empty()) {
      (isInBrackets ? open.address : open.operands).push_back(token);
    } else if (kind == cpu::Lexer::Kind::Name && token.find('.') != std::string_view::npos && token.front() != '%') {
      open.opcode = token;
    }
  }
  return statements;
}

// The types that an opcode names, in order. Bits with no meaning are of no known type.
std::vector<ElementType> typesOfOpcode(std::string_view opcode) {
  std::vector<ElementType> types;
  for (std::size_t dot = opcode.find('.'); dot != std::string_view::npos; dot = opcode.find('.')) {
    opcode.remove_prefix(dot + 1);
    const auto type = cpu::typeNamed(opcode.substr(0, opcode.find('.')));
    using enum cpu::Type;
    if (!type) continue;
    types.push_back(type == F16 || type == F16x2     ? ElementType::FLOAT16
                    : type == Bf16 || type == Bf16x2 ? ElementType::BFLOAT16
                    : type == F32 || type == F32x2   ? ElementType::FLOAT32
                    : type == F64                    ? ElementType::FLOAT64
                    : type == U8 || type == S8       ? ElementType::UINT8
                    : type >= U8 && type <= S16x2    ? ElementType::INT32
                                                     : ElementType::UNKNOWN);
  }
  return types;
}

class RegisterFlow {
 public:
  explicit RegisterFlow(const cpu::Function& kernel) {
    const std::vector<std::uint32_t> offsets = cpu::offsetsOf(kernel.parameters);
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) parameters_[kernel.parameters[i].name] = offsets[i];
  }

  void follow(const PtxStatement& statement) {
    followPointers(statement);
    followFloats(statement);
  }

  std::set<std::uint32_t> pointersOf(const PtxStatement& access) {
    if (access.address.empty() || access.has(".param") || access.has(".shared") || access.has(".local")) return {};
    const std::set<std::uint32_t>& known = pointers_[access.address.front()];
    return known.empty() && access.has(".global") ? std::set{kOtherPointers} : known;
  }

  // None for a zero, which is stored alike for all types.
  std::optional<ElementType> typeMovedBy(const PtxStatement& access, std::string_view operand) {
    const std::vector<ElementType> named = typesOfOpcode(access.opcode);
    const ElementType own = named.empty() ? ElementType::UNKNOWN : named.back();
    if (isFloating(own)) return own;
    // Halves are moved as integers. Wider floats that are may be keys or bits.
    const ElementType held = floats_[operand];
    if (isFloating(held) && (own == ElementType::UNKNOWN || sizeOf(held) == 2)) return held;
    const bool isZero = operand == "0" || (zeros_.contains(operand) && definitions_[operand].size() == 1);
    return isZero ? std::nullopt : std::optional(own);
  }

 private:
  void followPointers(const PtxStatement& statement) {
    const std::string_view verb = statement.verb();
    const std::string_view result = statement.operands.front();
    if (verb == "ld" && statement.has(".param") && !statement.address.empty()) {
      const auto parameter = parameters_.find(statement.address.front());
      if (parameter != parameters_.end())
        pointers_[result].insert(parameter->second + parseNumber(statement.address.back()).value_or(0));
    } else if (statement.has("64") &&
               (verb == "mov" || verb == "cvta" || verb == "add" || verb == "sub" || verb == "selp" || verb == "mad")) {
      for (const std::string_view source : statement.operands) pointers_[result].merge(std::set(pointers_[source]));
    } else if (verb == "mad" && statement.has(".wide")) {
      pointers_[result].merge(std::set(pointers_[statement.operands.back()]));
    }
  }

  void followFloats(const PtxStatement& statement) {
    const std::vector<ElementType> types = typesOfOpcode(statement.opcode);
    const std::string_view result = statement.operands.front();
    if (statement.verb() != "st") definitions_[result].insert(&statement);
    if (statement.verb() == "mov" && statement.operands.back() == "0") zeros_.insert(result);
    if (types.empty()) return;
    ElementType moved{};
    for (const std::string_view operand : statement.operands) {
      const ElementType type = operand == result ? types.front() : types.back();
      if (isFloating(type)) floats_[operand] = type;
      if (operand.front() == '%' && isFloating(floats_[operand])) moved = floats_[operand];
    }
    if (!statement.opcode.starts_with("mov.b") && !statement.opcode.starts_with("selp.b")) return;
    const std::size_t values = statement.operands.size() - (statement.verb() == "selp" ? 1 : 0);
    for (const std::string_view operand : std::span(statement.operands).first(values)) {
      if (operand.front() == '%' && !isFloating(floats_[operand])) floats_[operand] = moved;
    }
  }

  std::map<std::string_view, std::uint32_t> parameters_;
  // By register.
  std::unordered_map<std::string_view, std::set<std::uint32_t>> pointers_;
  std::unordered_map<std::string_view, ElementType> floats_;
  std::unordered_map<std::string_view, std::set<const PtxStatement*>> definitions_;
  std::set<std::string_view> zeros_;
};

}  // namespace

std::map<std::uint32_t, ElementType> pointerTypesInPtx(const cpu::Function& kernel) try {
  const std::vector<PtxStatement> statements = statementsOf(kernel.body);
  RegisterFlow flow(kernel);
  for (int pass = 0; pass < kPassesOverPtx; ++pass) {
    for (const PtxStatement& statement : statements) flow.follow(statement);
  }
  std::map<std::uint32_t, ElementType> types;
  for (const PtxStatement& access : statements | std::views::filter(&PtxStatement::isAccess)) {
    for (const std::uint32_t pointer : flow.pointersOf(access)) {
      for (const std::string_view operand : access.operands) {
        const std::optional<ElementType> type = flow.typeMovedBy(access, operand);
        if (type && types.try_emplace(pointer, *type).first->second != *type) types[pointer] = ElementType::UNKNOWN;
      }
    }
  }
  return types;
} catch (const cpu::BadPtx&) {
  return {};
}

}  // namespace rewarp::first_nan
