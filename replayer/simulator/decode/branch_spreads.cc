// Finds the branches at which the threads of a block may part: those whose condition is made from a thread's index or
// from an atomic. A register counts as one value, wherever it is written. A function's parameters count as the same
// for all threads.
#include <algorithm>

#include "replayer/simulator/decode/traits.h"

namespace rewarp::cpu {
namespace {

class SpreadFinder {
 public:
  SpreadFinder(const RoutineDraft& draft, const Kernel& kernel)
      : steps_(draft.steps),
        kernel_(kernel),
        spreads_(draft.registers.size()),
        isThreadIndex_(spreads_.size()),
        readers_(spreads_.size()) {
    for (std::uint32_t i = 0; i < steps_.size(); ++i) {
      for (const Operand& operand : steps_[i].operands) {
        if (operand.bank != Operand::Bank::Frame) continue;
        if (operand.output) isThreadIndex_[operand.offset] = names(steps_[i], "%tid.x");
        if (!operand.output) readers_[operand.offset].push_back(i);
      }
    }
  }

  std::vector<Spread> find() {
    std::vector<std::uint32_t> open;
    for (const auto& step : steps_) raiseOutputs(step, ownSpreadOf(step), open);
    while (!open.empty()) {
      const std::uint32_t raised = open.back();
      open.pop_back();
      for (const std::uint32_t reader : readers_[raised])
        raiseOutputs(steps_[reader], std::min(spreads_[raised], mostSpreadOf(steps_[reader])), open);
    }
    std::vector<Spread> ofSteps(steps_.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const std::optional<Operand>& guard = steps_[i].guard;
      if (steps_[i].target && guard && guard->bank == Operand::Bank::Frame) ofSteps[i] = spreads_[guard->offset];
    }
    return ofSteps;
  }

 private:
  using Step = RoutineDraft::Step;

  static bool names(const Step& step, std::string_view name) {
    return step.statement.find(name) != std::string_view::npos;
  }

  static Spread ownSpreadOf(const Step& step) {
    if (names(step, "%tid.x") || names(step, "%lane") || step.instruction.ordering.updates ||
        opcodeOf(step).starts_with("elect"))
      return Spread::Lanes;
    return names(step, "%tid.") || names(step, "%warpid") ? Spread::Warps : Spread::None;
  }

  // Such as `threadIdx.x < 32` and `threadIdx.x / 32`, which are the same for a whole warp.
  bool picksWarps(const Step& step) const {
    if (step.operands.size() < 3) return false;
    const Operand value = step.operands[1];
    if (value.bank != Operand::Bank::Frame || !isThreadIndex_[value.offset]) return false;
    const std::optional<std::uint32_t> literal = literalOf(step.operands[2], kernel_);
    const std::string_view opcode = opcodeOf(step);
    if (!literal) return false;
    if (hasWord(opcode, "shr")) return *literal >= 5;
    if (hasWord(opcode, "gt") || hasWord(opcode, "le")) return (*literal + 1) % kLanes == 0;
    return (hasWord(opcode, "lt") || hasWord(opcode, "ge") || opcode.starts_with("and")) && *literal % kLanes == 0;
  }

  Spread mostSpreadOf(const Step& step) const {
    const std::string_view opcode = opcodeOf(step);
    if (opcode.starts_with("bar")) return Spread::None;
    const bool isOfWarp = opcode.starts_with("vote") || opcode.starts_with("redux") || hasWord(opcode, "idx");
    return isOfWarp || picksWarps(step) ? Spread::Warps : Spread::Lanes;
  }

  void raiseOutputs(const Step& step, Spread spread, std::vector<std::uint32_t>& open) {
    for (const Operand& operand : step.operands) {
      if (!operand.output || spreads_[operand.offset] >= spread) continue;
      spreads_[operand.offset] = spread;
      open.push_back(operand.offset);
    }
  }

  const std::vector<Step>& steps_;
  const Kernel& kernel_;
  // These are by register.
  std::vector<Spread> spreads_;
  std::vector<bool> isThreadIndex_;
  std::vector<std::vector<std::uint32_t>> readers_;
};

}  // namespace

std::vector<Spread> branchSpreads(const RoutineDraft& draft, const Kernel& kernel) {
  return SpreadFinder(draft, kernel).find();
}

}  // namespace rewarp::cpu
