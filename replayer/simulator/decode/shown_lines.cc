// The compiler gives line 0 to what it has moved, or merged from several lines. A report needs a line all the same.
#include "replayer/simulator/decode/traits.h"

namespace rewarp::cpu {

std::vector<std::uint32_t> shownLocations(const RoutineDraft& draft, const Kernel& kernel) {
  const auto& steps = draft.steps;
  const auto lacksLine = [&](std::uint32_t location) {
    while (!kernel.locations[location].isOwn && kernel.locations[location].line != 0 &&
           kernel.locations[location].inlinedAt != 0)
      location = kernel.locations[location].inlinedAt;
    return kernel.locations[location].line == 0;
  };
  std::vector<std::uint32_t> shown(steps.size());
  std::vector<std::uint32_t> nextUse(draft.registers.size());
  std::uint32_t next = 0;
  // What makes a value, such as a load, takes the line that uses it first.
  for (std::size_t i = steps.size(); i-- > 0;) {
    const bool isLocated = !lacksLine(steps[i].location);
    if (isLocated) next = shown[i] = steps[i].location;
    for (const Operand& operand : steps[i].operands) {
      if (operand.output && shown[i] == 0) shown[i] = nextUse[operand.offset];
    }
    if (shown[i] == 0) continue;
    for (const Operand& operand : steps[i].operands) {
      if (!operand.output && operand.bank == Operand::Bank::Frame) nextUse[operand.offset] = shown[i];
    }
    if (steps[i].guard && steps[i].guard->bank == Operand::Bank::Frame) nextUse[steps[i].guard->offset] = shown[i];
  }
  // Anything else, such as a store, takes the last line that is sure to come before it: that of an instruction which
  // the compiler cannot move at will, or else the routine's first statement.
  std::uint32_t previous = next;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (shown[i] == 0) shown[i] = previous;
    if (lacksLine(steps[i].location)) continue;
    if (isPinned(steps[i]) || kernel.locations[previous].column == 0) previous = steps[i].location;
  }
  return shown;
}

}  // namespace rewarp::cpu
