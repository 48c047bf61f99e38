#include "replayer/simulator/values/rules.h"

#include <unordered_map>

#include "replayer/simulator/module.h"

namespace rewarp::cpu {
namespace {

// Fields of a struct lie no further apart than this.
constexpr U64 kWidestStruct = 64;
constexpr std::size_t kFurthestSibling = 32;  // in instructions

U64 bitsOfWidth(Width width) { return lowBits(width == Width::Predicate ? 1 : width == Width::Wide ? 64 : 32); }

// Numbers the rows of one routine's frame.
class RowNumbers {
 public:
  RowNumbers(const Listing::Routine& listed, KernelRules::Routine& routine) : listed_(listed), routine_(routine) {}

  OperandRule ruleOf(Operand operand) {
    OperandRule rule{bitsOfWidth(operand.width)};
    if (operand.bank != Operand::Bank::Frame) return rule;
    const RoutineDraft::Register& named = listed_.registers.at(operand.offset);
    if (!named.place || named.place->bank != Operand::Bank::Frame) return rule;
    if (!named.name.empty() && named.type != Type::Pred) rule.bits &= lowBits(8 * sizeOf(named.type));
    const auto [entry, isNew] = rows_.try_emplace(named.place->offset, routine_.rows);
    if (isNew) ++routine_.rows;
    rule.row = entry->second;
    rule.mayBeUnset = named.mayBeUnset && !named.name.empty();
    if (rule.mayBeUnset) routine_.unsetRows.push_back(rule.row);
    return rule;
  }

 private:
  const Listing::Routine& listed_;
  KernelRules::Routine& routine_;
  std::unordered_map<U32, U32> rows_;
};

// Padding is there to align a wider field. So a load of integers may be of padding if a wider one has the same base.
bool isBesideWiderLoad(const KernelRules& rules, std::size_t index) {
  const auto bytesOf = [&](std::size_t at) {
    return rules.rules[at].size * (rules.listing.steps[at].draft.operands.size() - 1);
  };
  const RoutineDraft::Step& own = rules.listing.steps[index].draft;
  const std::size_t end = std::min(index + kFurthestSibling, rules.rules.size());
  for (std::size_t at = index - std::min(index, kFurthestSibling); at < end; ++at) {
    if (rules.rules[at].kind != ValueRule::Kind::Loads) continue;
    const RoutineDraft::Step& other = rules.listing.steps[at].draft;
    const bool hasSameBase =
        other.operands[0].offset == own.operands[0].offset && other.operands[0].bank == own.operands[0].bank;
    const bool isNear = other.instruction.immediate - own.instruction.immediate + kWidestStruct <= 2 * kWidestStruct;
    if (hasSameBase && isNear && (bytesOf(at) > bytesOf(index) || rules.rules[at].size > rules.rules[index].size))
      return true;
  }
  return false;
}

}  // namespace

KernelRules::KernelRules(const Kernel& kernel) : listing(listingOf(kernel)), routines(kernel.routines.size()) {
  std::vector<RowNumbers> numbers;
  numbers.reserve(routines.size());
  for (std::size_t i = 0; i < routines.size(); ++i) {
    numbers.emplace_back(listing.routines[i], routines[i]);
    hasStack |= kernel.routines[i].stackBytes != 0;
  }
  rules.reserve(listing.steps.size());
  const char* statement = nullptr;
  unsigned earlier = 0;
  for (const auto& [step, routine] : listing.steps) {
    if (std::exchange(statement, step.statement.data()) != step.statement.data()) earlier = 0;
    ValueRule& rule = rules.emplace_back();
    rule.firstOperand = operands.size();
    if (step.guard) rule.guard = numbers[routine].ruleOf(*step.guard);
    rule.readsUnset = rule.guard.mayBeUnset;
    for (const Operand operand : step.operands) {
      operands.push_back(numbers[routine].ruleOf(operand));
      rule.readsUnset |= operands.back().mayBeUnset && !operand.output;
    }
    classify(step, earlier, rule, std::span(operands).subspan(rule.firstOperand));
    if (step.helper == RoutineDraft::Helper::None) ++earlier;
  }
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].kind == ValueRule::Kind::Loads && !isFloating(rules[i].resultType))
      rules[i].besideWider = isBesideWiderLoad(*this, i);
  }
  for (Routine& routine : routines) {
    std::ranges::sort(routine.unsetRows);
    routine.unsetRows.erase(std::ranges::unique(routine.unsetRows).begin(), routine.unsetRows.end());
  }
  findPointers(kernel, *this);
}

const Listing::Shared* KernelRules::arrayAt(U64 offset) const {
  const auto found = std::ranges::find_if(listing.shared, [&](const Listing::Shared& array) {
    return array.bytes.holds(offset) || (array.bytes.empty() && offset >= array.bytes.begin);
  });
  return found == listing.shared.end() ? nullptr : &*found;
}

std::string_view KernelRules::nameOfRegister(U32 instruction, std::optional<unsigned> operand) const {
  const auto& [step, routine] = listing.steps[instruction];
  const Operand named = operand ? step.operands[*operand] : *step.guard;
  return listing.routines[routine].registers[named.offset].name;
}

}  // namespace rewarp::cpu
