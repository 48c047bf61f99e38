#include "replayer/simulator/values/rules.h"

#include <functional>
#include <unordered_map>

#include "replayer/simulator/decode/traits.h"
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

// A load's address: a register or constant, and an offset. Unoptimised code adds some of that beforehand.
std::pair<std::pair<Operand::Bank, U32>, U64> addressOfLoad(const Kernel& kernel, const Listing& listing,
                                                            std::size_t index) {
  const RoutineDraft::Step& load = listing.steps[index].draft;
  Operand base = load.operands[0];
  U64 offset = load.instruction.immediate;
  for (std::size_t at = index; base.bank == Operand::Bank::Frame && at-- > index - std::min(index, kFurthestSibling);) {
    const std::vector<Operand>& sum = listing.steps[at].draft.operands;
    if (sum.size() != 3 || !sum[0].output || sum[0].offset != base.offset) continue;
    const auto added = stemOf(opcodeOf(listing.steps[at].draft)) == "add" ? literalOf(sum[2], kernel) : std::nullopt;
    if (!added) break;
    base = sum[1];
    offset += static_cast<S32>(*added);
  }
  return {{base.bank, base.offset}, offset};
}

// A struct is copied by loads that have one base. `holds` is given each such load, and its distance from this one.
bool anySibling(const Kernel& kernel, const KernelRules& rules, std::size_t index,
                const std::function<bool(std::size_t, S64)>& holds) {
  const auto [base, offset] = addressOfLoad(kernel, rules.listing, index);
  const std::size_t end = std::min(index + kFurthestSibling, rules.rules.size());
  for (std::size_t at = index - std::min(index, kFurthestSibling); at < end; ++at) {
    if (rules.rules[at].kind != ValueRule::Kind::Loads) continue;
    const auto [otherBase, otherOffset] = addressOfLoad(kernel, rules.listing, at);
    const bool isNear = otherBase == base && otherOffset - offset + kWidestStruct <= 2 * kWidestStruct;
    if (isNear && holds(at, static_cast<S64>(otherOffset - offset))) return true;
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
  for (Routine& routine : routines) {
    std::ranges::sort(routine.unsetRows);
    routine.unsetRows.erase(std::ranges::unique(routine.unsetRows).begin(), routine.unsetRows.end());
  }
  findPointers(kernel, *this);
}

bool KernelRules::mayLoadPadding(const Kernel& kernel, U32 instruction) const {
  const ValueRule& rule = rules[instruction];
  if (rule.kind != ValueRule::Kind::Loads || isFloating(rule.resultType)) return false;
  const auto [entry, isNew] = loadsPadding_.try_emplace(instruction);
  if (!isNew) return entry->second;
  const auto bytesOf = [&](std::size_t at) {
    return static_cast<S64>(rules[at].size * (listing.steps[at].draft.operands.size() - 1));
  };
  // Padding follows a field, and is there to align a wider one.
  return entry->second = anySibling(kernel, *this, instruction, [&](std::size_t at, S64 distance) {
           return distance + bytesOf(at) == 0 || rules[at].size > rule.size || bytesOf(at) > bytesOf(instruction);
         });
}

bool KernelRules::mayLoadMember(const Kernel& kernel, U32 instruction) const {
  if (rules[instruction].kind != ValueRule::Kind::Loads) return false;
  const auto [entry, isNew] = loadsMember_.try_emplace(instruction);
  if (isNew)
    entry->second = anySibling(kernel, *this, instruction, [](std::size_t, S64 distance) { return distance != 0; });
  return entry->second;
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
