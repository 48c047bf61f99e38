// Finds the registers that may hold a pointer on its way to an access. Only for those is it worth following, lane by
// lane, which array or block the pointer derives from.
#include <unordered_map>

#include "replayer/simulator/decode/traits.h"
#include "replayer/simulator/values/rules.h"

namespace rewarp::cpu {
namespace {

using Pointer = ValueRule::Pointer;

constexpr U8 kOfAny = kOfArrays | kOfParameters;
constexpr U32 kNoRegister = UINT32_MAX;

Pointer pointerRuleOf(const RoutineDraft::Step& step, const ValueRule& rule, bool hasStack) {
  using Kind = ValueRule::Kind;
  const std::string_view opcode = opcodeOf(step);
  const std::string_view stem = stemOf(opcode);
  if (step.operands.size() < 2) return Pointer::Clears;
  if (step.copies || step.helper != RoutineDraft::Helper::None) return Pointer::Keeps;
  const bool mayBeOnStack = rule.space == Space::Local || (rule.space == Space::Generic && hasStack);
  if (rule.kind == Kind::Loads && rule.size >= 4 && (mayBeOnStack || rule.space == Space::Param)) return Pointer::Loads;
  if (rule.kind == Kind::Stores && mayBeOnStack) return Pointer::Stores;
  if (rule.kind == Kind::Shuffles) return Pointer::Loses;
  if (!rule.computes() || isFloating(rule.resultType) || !step.operands[0].output ||
      step.operands[0].width == Width::Predicate || step.instruction.ordering.proxy == Proxy::TensorMap)
    return Pointer::Clears;
  if (isAmong(stem, {"cvta", "mapa"})) return Pointer::Keeps;
  if (stem == "cvt" && rule.kind == Kind::Moves && rule.inputBits >= 32 && sizeOf(rule.resultType) >= 4)
    return Pointer::Keeps;
  if (rule.kind == Kind::Adds) return stem == "sub" ? Pointer::Subtracts : Pointer::Adds;
  if (rule.kind == Kind::Multiplies && stem == "mad") return Pointer::MultipliesAndAdds;
  if (isAmong(stem, {"or", "xor"})) return Pointer::Adds;
  return stem == "and" ? Pointer::Masks : stem == "selp" ? Pointer::Selects : Pointer::Loses;
}

// All registers of a kernel, and which feed which.
class PointerGraph {
 public:
  PointerGraph(const Kernel& kernel, KernelRules& rules) : rules_(rules) {
    for (const Listing::Routine& routine : rules.listing.routines) {
      firstOfRoutine_.push_back(nodes_.size());
      nodes_.resize(nodes_.size() + routine.registers.size());
    }
    sources_.insert(rules.listing.sharedOfConstant.begin(), rules.listing.sharedOfConstant.end());
    for (std::size_t i = 0; i < kernel.parameterRows.size(); ++i) {
      if (kernel.parameterRows[i].size == sizeof(U64))
        sources_[kernel.parameterRows[i].offset] = rules.listing.shared.size() + i;
    }
  }

  void addStep(std::size_t index) {
    const Listing::Step& step = rules_.listing.steps[index];
    ValueRule& rule = rules_.rules[index];
    rule.pointer = pointerRuleOf(step.draft, rule, rules_.hasStack);
    for (std::size_t i = 0; i < step.draft.operands.size(); ++i) {
      const Operand operand = step.draft.operands[i];
      OperandRule& own = rules_.operands[rule.firstOperand + i];
      if (const auto found = sources_.find(operand.offset);
          operand.bank == Operand::Bank::Constants && found != sources_.end()) {
        own.source = found->second;
        own.families = own.source < rules_.listing.shared.size() ? kOfArrays : kOfParameters;
      }
      const U32 node = nodeOf(step, operand);
      const bool isAddress = i == rule.address || (rule.kind == ValueRule::Kind::Copies && i == 1);
      if (node != kNoRegister && (isAddress || rule.pointer == Pointer::Stores)) nodes_[node].needed = kOfAny;
      if (operand.output && node != kNoRegister && rule.pointer == Pointer::Loads) nodes_[node].families = kOfAny;
      const bool passesOn = rule.pointer != Pointer::Clears && rule.pointer < Pointer::Loads;
      if (passesOn && !operand.output) connect(step, node, own.families);
    }
  }

  void spread() {
    spread(&Node::families, &Node::readers);
    spread(&Node::needed, &Node::inputs);
  }

  void finishStep(std::size_t index) {
    const Listing::Step& step = rules_.listing.steps[index];
    ValueRule& rule = rules_.rules[index];
    if (rule.pointer == Pointer::Stores) rule.families = kOfAny;
    for (std::size_t i = 0; i < step.draft.operands.size(); ++i) {
      const U32 node = nodeOf(step, step.draft.operands[i]);
      if (node == kNoRegister) continue;
      const U8 families = rules_.operands[rule.firstOperand + i].families = nodes_[node].families & nodes_[node].needed;
      if (step.draft.operands[i].output) rule.families |= families;
    }
  }

 private:
  struct Node {
    U8 families = 0;
    U8 needed = 0;
    std::vector<U32> readers;
    std::vector<U32> inputs;
  };

  U32 nodeOf(const Listing::Step& step, Operand operand) const {
    const bool isNumber = operand.bank == Operand::Bank::Frame && operand.width != Width::Predicate;
    return isNumber ? firstOfRoutine_[step.routine] + operand.offset : kNoRegister;
  }

  void connect(const Listing::Step& step, U32 input, U8 familiesOfConstant) {
    for (const Operand operand : step.draft.operands) {
      const U32 output = nodeOf(step, operand);
      if (!operand.output || output == kNoRegister) continue;
      nodes_[output].families |= familiesOfConstant;
      if (input == kNoRegister) continue;
      nodes_[input].readers.push_back(output);
      nodes_[output].inputs.push_back(input);
    }
  }

  void spread(U8 Node::* bits, std::vector<U32> Node::* edges) {
    std::vector<U32> open;
    for (U32 node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].*bits != 0) open.push_back(node);
    }
    while (!open.empty()) {
      const Node& from = nodes_[open.back()];
      open.pop_back();
      for (const U32 to : from.*edges) {
        if ((from.*bits & ~(nodes_[to].*bits)) == 0) continue;
        nodes_[to].*bits |= from.*bits;
        open.push_back(to);
      }
    }
  }

  KernelRules& rules_;
  std::vector<Node> nodes_;
  std::vector<U32> firstOfRoutine_;
  std::unordered_map<U32, U32> sources_;  // by the offset of a constant
};

}  // namespace

void findPointers(const Kernel& kernel, KernelRules& rules) {
  PointerGraph graph(kernel, rules);
  for (std::size_t i = 0; i < rules.rules.size(); ++i) graph.addStep(i);
  graph.spread();
  for (std::size_t i = 0; i < rules.rules.size(); ++i) graph.finishStep(i);
}

}  // namespace rewarp::cpu
