// Tells a ticket from a store, and a wait from a read, by the code around each volatile or atomic access.
#include <algorithm>
#include <set>

#include "format/base/hash.h"
#include "replayer/simulator/decode/traits.h"

namespace rewarp::cpu {
namespace {

class StrongUseFinder {
 public:
  StrongUseFinder(const RoutineDraft& draft, const Kernel& kernel)
      : steps_(draft.steps), kernel_(kernel), isRead_(draft.registers.size()), writers_(draft.registers.size()) {
    for (std::uint32_t i = 0; i < steps_.size(); ++i) {
      for (const Operand& operand : steps_[i].operands) {
        if (operand.bank != Operand::Bank::Frame) continue;
        if (operand.output) writers_[operand.offset].push_back(i);
        if (!operand.output) isRead_[operand.offset] = true;
      }
    }
  }

  std::vector<StrongUse> find() const {
    std::vector<StrongUse> uses(steps_.size());
    std::ranges::transform(steps_, uses.begin(), [&](const auto& step) { return useOf(step); });
    markWaits(uses);
    markLooksAhead(uses);
    return uses;
  }

 private:
  using Step = RoutineDraft::Step;

  // How many instructions may lie between a word's address and what a loop leaves unchanged.
  static constexpr unsigned kLongestAddress = 4;
  // A longer loop does more than wait.
  static constexpr std::uint32_t kLongestWait = 256;

  // An atomic's operands are the old value, the address and the new value.
  StrongUse useOfUpdate(const Step& step) const {
    const std::string_view opcode = opcodeOf(step);
    const auto is = [&](auto... words) { return (hasWord(opcode, words) || ...); };
    if (step.operands.size() < 3 || !step.operands[0].output) return StrongUse::Claim;
    const bool isUsed = isRead_[step.operands[0].offset];
    const Operand value = step.operands[2];
    if (is("add", "or", "xor") && !is("f64") && literalOf(value, kernel_) == 0U) return StrongUse::Read;
    if (is("add", "inc", "dec")) return isUsed && is("u32", "s32", "u64") ? StrongUse::Ticket : StrongUse::Sum;
    if (is("min", "max")) return StrongUse::Bound;
    if (isUsed) return StrongUse::Claim;
    if (!is("exch")) return StrongUse::Mark;
    return value.bank == Operand::Bank::Constants ? StrongUse::StoreConstant : StrongUse::Store;
  }

  StrongUse useOf(const Step& step) const {
    const Ordering ordering = step.instruction.ordering;
    if (!ordering.strong) return StrongUse::None;
    if (ordering.ofBarrier) return StrongUse::Wait;
    if (ordering.updates) return useOfUpdate(step);
    if (!hasWord(opcodeOf(step), "st")) return StrongUse::Read;
    const bool isConstant = !step.operands.empty() && step.operands.back().bank == Operand::Bank::Constants;
    return isConstant ? StrongUse::StoreConstant : StrongUse::Store;
  }

  bool isSameInEachTurn(const Step& step, std::uint32_t first, std::uint32_t last, unsigned depth) const {
    return depth <= kLongestAddress && std::ranges::all_of(step.operands, [&](const Operand& operand) {
             if (operand.output || operand.bank != Operand::Bank::Frame) return true;
             const std::vector<std::uint32_t>& writers = writers_[operand.offset];
             const auto inLoop = std::ranges::lower_bound(writers, first);
             if (inLoop == writers.end() || *inLoop > last) return true;
             const Step& writer = steps_[*inLoop];
             return writers.size() == 1 && !writer.instruction.ordering.strong &&
                    isSameInEachTurn(writer, first, last, depth + 1);
           });
  }

  static bool changesMemory(const Step& step, StrongUse use) {
    const std::string_view opcode = opcodeOf(step);
    if (hasWord(opcode, "st")) return !hasWord(opcode, "param") && !hasWord(opcode, "local");
    return use > StrongUse::Wait && use != StrongUse::Claim;
  }

  std::uint64_t placeOf(const Step& step) const {
    std::uint64_t place = 0;
    for (std::uint32_t id = step.location; id != 0; id = kernel_.locations[id].inlinedAt)
      place = drawFrom(place, kernel_.locations[id].line, kernel_.locations[id].column);
    return place;
  }

  // A loop waits for a word if it reads that same word in each turn, and changes no memory but to try a lock. The
  // compiler may copy the first turn to before the loop.
  void markWaits(std::vector<StrongUse>& uses) const {
    std::set<std::uint64_t> places;
    for (std::uint32_t last = 0; last < steps_.size(); ++last) {
      const std::uint32_t first = steps_[last].target.value_or(last + 1);
      if (first > last || last - first > kLongestWait) continue;
      bool works = false;
      for (std::uint32_t i = first; i <= last; ++i) works |= changesMemory(steps_[i], uses[i]);
      for (std::uint32_t i = first; i <= last && !works; ++i) {
        if (uses[i] != StrongUse::Read || !isSameInEachTurn(steps_[i], first, last, 0)) continue;
        uses[i] = StrongUse::Wait;
        if (steps_[i].location != 0) places.insert(placeOf(steps_[i]));
      }
    }
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (uses[i] == StrongUse::Read && places.contains(placeOf(steps_[i]))) uses[i] = StrongUse::Wait;
    }
  }

  // A loop of compare-and-swap begins with a plain load of its word, in CUDA's own guide too.
  void markLooksAhead(std::vector<StrongUse>& uses) const {
    const auto wordOf = [](const Step& step, std::size_t address) {
      return std::tuple(step.operands[address].bank, step.operands[address].offset, step.instruction.immediate);
    };
    std::set<decltype(wordOf(steps_.front(), 0))> swappedLater;
    for (std::size_t i = steps_.size(); i-- > 0;) {
      const Step& step = steps_[i];
      if (step.operands.size() < 2) continue;
      const std::string_view opcode = opcodeOf(step);
      if (step.instruction.ordering.updates && hasWord(opcode, "cas")) swappedLater.insert(wordOf(step, 1));
      if (uses[i] == StrongUse::None && hasWord(opcode, "ld") && swappedLater.contains(wordOf(step, 0)))
        uses[i] = StrongUse::Read;
    }
  }

  const std::vector<Step>& steps_;
  const Kernel& kernel_;
  std::vector<bool> isRead_;                         // by register
  std::vector<std::vector<std::uint32_t>> writers_;  // the same
};

}  // namespace

std::vector<StrongUse> strongUses(const RoutineDraft& draft, const Kernel& kernel) {
  const bool hasAny =
      std::ranges::any_of(draft.steps, [](const auto& step) { return step.instruction.ordering.strong; });
  return hasAny ? StrongUseFinder(draft, kernel).find() : std::vector<StrongUse>(draft.steps.size());
}

}  // namespace rewarp::cpu
