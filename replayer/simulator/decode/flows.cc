#include "replayer/simulator/decode/traits.h"

namespace rewarp::cpu {
namespace {

Kernel::Flow::Role roleOf(const RoutineDraft::Step& step) {
  using enum Kernel::Flow::Role;
  const std::string_view opcode = opcodeOf(step);
  if (step.copies) return Copy;
  if (opcode.starts_with("wgmma.mma_async")) return Product;
  if (opcode.starts_with("bar")) return hasWord(opcode, "warp") ? Other : Barrier;
  const bool mayStoreToStack =
      opcode.starts_with("st.") && !hasWord(opcode, "global") && opcode.find(".shared") == std::string_view::npos;
  return mayStoreToStack || opcode.starts_with("mov.") || opcode.starts_with("selp.") ? Spill : Other;
}

}  // namespace

std::vector<Kernel::Flow> flowsOf(const RoutineDraft& draft, const InstructionSet& instructions, std::uint32_t entry) {
  std::vector<Kernel::Flow> flows;
  flows.reserve(draft.steps.size());
  for (const RoutineDraft::Step& step : draft.steps) {
    const Handler run = step.instruction.run;
    flows.push_back({step.target ? entry + *step.target : Kernel::Flow::kNoTarget, step.fallsThrough,
                     run == instructions.leaveFunction || run == instructions.exitThread, roleOf(step)});
  }
  return flows;
}

}  // namespace rewarp::cpu
