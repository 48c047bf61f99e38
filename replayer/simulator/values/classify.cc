// From the words of a statement to the rule of each of its instructions. What is not named here mixes its inputs, which
// is never wrong, only coarse.
#include "replayer/simulator/decode/traits.h"
#include "replayer/simulator/instructions/atomics.h"
#include "replayer/simulator/instructions/matrix_moves.h"
#include "replayer/simulator/instructions/tensor_copies.h"
#include "replayer/simulator/values/rules.h"

namespace rewarp::cpu {
namespace {

constexpr U8 kFirstInput = 1 << 1;
constexpr U8 kTwoInputs = kFirstInput | 1 << 2;

bool isPair(Type type) {
  return type == Type::F16x2 || type == Type::Bf16x2 || type == Type::U16x2 || type == Type::S16x2 ||
         type == Type::E4m3x2 || type == Type::E5m2x2 || type == Type::F32x2;
}

class Classifier {
 public:
  Classifier(const RoutineDraft::Step& step, unsigned earlier, ValueRule& rule, std::span<OperandRule> operands)
      : step_(step),
        earlier_(earlier),
        rule_(rule),
        operands_(operands),
        opcode_(opcodeOf(step)),
        stem_(stemOf(opcode_)) {}

  void run() {
    readTypes();
    // Such as the address of a variable on the stack, which any statement may need first.
    if (operands_.size() == 1 && hasOutput()) return;
    if (step_.copies || step_.helper == RoutineDraft::Helper::Resizes) return moves(kFirstInput);
    if (step_.helper == RoutineDraft::Helper::Offsets) return;
    if (!classifyControl() && !classifyAccess() && !classifyCollective()) classifyComputation();
    rule_.hasEffect = !rule_.computes() && rule_.kind != Kind::Loads;
    const bool givesNumber = hasOutput() && step_.operands[0].width != Width::Predicate && !is({"set", "tex", "tld4"});
    const bool isOnTheWay =
        stem_ == "cvt" && givesNumber && step_.operands[0].width == Width::Wide && rule_.resultType != Type::F64;
    rule_.makesFloats = rule_.computes() && givesNumber && !isOnTheWay && isFloating(rule_.resultType);
  }

 private:
  using Kind = ValueRule::Kind;
  using Variant = ValueRule::Variant;

  bool is(std::initializer_list<std::string_view> stems) const { return isAmong(stem_, stems); }
  bool has(std::string_view word) const { return hasWord(opcode_, word); }
  bool hasOutput() const { return !step_.operands.empty() && step_.operands[0].output; }
  bool hasOneWidth() const {
    return std::ranges::all_of(step_.operands, [&](Operand one) { return one.width == step_.operands[0].width; });
  }

  void readTypes() {
    bool isFirst = true;
    for (std::string_view rest = opcode_.substr(stem_.size()); !rest.empty();) {
      const std::string_view word = stemOf(rest.substr(1));
      rest.remove_prefix(word.size() + 1);
      const auto type = typeNamed(word);
      if (!type) continue;
      if (std::exchange(isFirst, false)) rule_.resultType = *type;
      rule_.inputType = *type;
    }
    rule_.isSigned = isSigned(rule_.inputType);
    rule_.inputBits = std::min(8 * sizeOf(rule_.inputType), 64U);
  }

  void moves(U8 data, Kind kind = Kind::Moves) {
    rule_.kind = kind;
    rule_.data = data;
    rule_.onlyMoves = true;
  }

  bool classifyControl() {
    if (stem_ == "call") {
      rule_.kind = Kind::Calls;
    } else if (is({"", "bra", "brx", "ret", "exit", "trap", "brkpt", "bar", "barrier"})) {
      rule_.kind = Kind::Steers;
    } else if (step_.instruction.ordering.ofBarrier || stem_ == "tensormap" || (stem_ == "st" && has("bulk"))) {
      rule_.kind = Kind::Addresses;
    } else {
      return false;
    }
    return true;
  }

  void classifyAtomic() {
    if (rule_.inputType == Type::B128) {
      rule_.kind = Kind::Defines;
      return;
    }
    rule_.kind = Kind::Updates;
    rule_.address = 1;
    rule_.space = spaceOfAtomic(step_.instruction);
    rule_.size = sizeOfAtomic(step_.instruction.mode);
    rule_.variant = has("and")    ? Variant::And
                    : has("or")   ? Variant::Or
                    : has("exch") ? Variant::Exchange
                    : has("cas")  ? Variant::Swap
                                  : Variant::None;
  }

  bool classifyAccess() {
    if (is({"ld", "ldu", "st"})) {
      rule_.kind = stem_ == "st" ? Kind::Stores : Kind::Loads;
      rule_.address = 0;
      rule_.space = static_cast<Space>(step_.instruction.mode & UINT8_MAX);
      rule_.size = std::min(sizeOf(rule_.inputType), 8U);
    } else if (is({"atom", "red"})) {
      classifyAtomic();
    } else if (stem_ == "cp" && !step_.operands.empty() && !hasOutput()) {
      rule_.kind = has("tensor") ? Kind::CopiesTensor : Kind::Copies;
      rule_.address = has("tensor") ? boxOperandOfTensorCopy() : 0;
    } else if (is({"ldmatrix", "stmatrix"}) || (stem_ == "wmma" && !has("mma"))) {
      rule_.kind = stem_ == "wmma" ? Kind::MovesFragment : Kind::MovesTiles;
      rule_.address = kMatrixBase;
    } else {
      return false;
    }
    return true;
  }

  bool classifyCollective() {
    if (step_.instruction.whenGathered == nullptr) return false;
    if (stem_ == "shfl") {
      rule_.kind = Kind::Shuffles;
    } else if (stem_ == "vote") {
      rule_.kind = Kind::Votes;
      rule_.variant = has("all")      ? Variant::All
                      : has("any")    ? Variant::Any
                      : has("ballot") ? Variant::Ballot
                                      : Variant::None;
    } else if (stem_ == "movmatrix") {
      rule_.kind = Kind::Transposes;
    } else if (is({"mma", "wmma"})) {
      rule_.kind = has("m8n8k4") && !has("f64") ? Kind::MultipliesQuads : Kind::MultipliesMatrices;
    } else {
      rule_.kind = has("mma_async") ? Kind::MultipliesInGroup : Kind::Reduces;
    }
    return true;
  }

  void classifyConversion() {
    const Type to = rule_.resultType;
    const Type from = rule_.inputType;
    const bool namesBoth = !has("pack") && !has("rs") && opcode_.find("e2m") == std::string_view::npos &&
                           !has("e3m2x2") && !has("ue8m0x2");
    if (has("pack")) {
      rule_.kind = Kind::Packs;
      rule_.outputBits = has("u16") || has("s16") ? 16 : has("u8") || has("s8") ? 8 : has("u4") || has("s4") ? 4 : 2;
    } else if (!namesBoth) {
      rule_.resultType = Type::B32;
    } else if (isPair(to)) {
      rule_.kind = isPair(from) ? Kind::Halves : Kind::Packs;
      rule_.inputBits /= 2;
      rule_.outputBits = 4 * sizeOf(to);
    } else if (!isFloating(to) && !isFloating(from) && !has("sat")) {
      moves(kFirstInput);
    } else if (earlier_ == 0 && operands_.size() > 1) {
      operands_[1].bits &= lowBits(rule_.inputBits);
    }
  }

  void classifyComparison() {
    const bool givesPredicate = step_.operands[0].width == Width::Predicate;
    if (!givesPredicate && isPair(rule_.inputType)) {
      rule_.kind = Kind::Packs;
      rule_.variant = Variant::LowFirst;
      rule_.outputBits = 16;
    } else if (isPair(rule_.inputType)) {
      for (OperandRule& input : operands_.subspan(1)) input.bits &= earlier_ == 0 ? 0xffff : 0xffff0000;
    } else if (givesPredicate && !isFloating(rule_.inputType)) {
      rule_.kind = has("eq") || has("ne") ? Kind::Equates : Kind::Orders;
    }
  }

  void classifyArithmetic() {
    if (isPair(rule_.inputType) && stem_[0] != 'v') {
      rule_.kind = Kind::Halves;
      rule_.outputBits = rule_.inputBits /= 2;
    } else if (isFloating(rule_.inputType) || has("sat") || has("cc") || has("hi")) {
      return;
    } else if (is({"add", "sub"})) {
      rule_.kind = Kind::Adds;
    } else if (is({"mul", "mad"})) {
      rule_.kind = Kind::Multiplies;
    }
  }

  void classifyComputation() {
    if (!hasOutput() || operands_.size() < 2) return;
    const bool isLogic = is({"and", "or", "xor", "not", "lop3"});
    if (hasOneWidth() && (isLogic || (step_.operands[0].width == Width::Predicate && is({"mov", "setp", "set"})))) {
      rule_.kind = Kind::Bitwise;
      rule_.onlyMoves = is({"and", "or", "lop3"});
    } else if (is({"mov", "shf", "prmt", "bfi"})) {
      moves(kTwoInputs);
    } else if (is({"shl", "shr", "bfe", "szext", "brev"})) {
      moves(kFirstInput);
    } else if (is({"selp", "slct"})) {
      moves(kTwoInputs, Kind::Selects);
    } else if (stem_ == "cvt") {
      classifyConversion();
    } else if (is({"setp", "set"})) {
      classifyComparison();
    } else if (!is({"tex", "tld4", "suld"})) {
      classifyArithmetic();
    }
  }

  const RoutineDraft::Step& step_;
  unsigned earlier_;
  ValueRule& rule_;
  std::span<OperandRule> operands_;
  std::string_view opcode_;
  std::string_view stem_;
};

}  // namespace

void classify(const RoutineDraft::Step& step, unsigned earlier, ValueRule& rule, std::span<OperandRule> operands) {
  Classifier(step, earlier, rule, operands).run();
}

}  // namespace rewarp::cpu
