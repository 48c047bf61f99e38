#include "replayer/simulator/decode/written_routine.h"

#include "replayer/simulator/decode/function_builder.h"

namespace rewarp::cpu {

WrittenRoutine::WrittenRoutine(const ParsedModule& module, const InstructionSet& instructions, std::uint32_t symbol) {
  Linker linker(module, instructions);
  Kernel::Routine routine;
  RoutineDraft draft = FunctionBuilder(linker, module.symbols()[symbol], &names).build(routine);
  steps = draft.steps;
  locations = std::move(linker.kernel.locations);

  // The linker's passes carry a step's location along and do not look at it, so it can stand for the step.
  for (std::uint32_t index = 0; index < draft.steps.size(); ++index) draft.steps[index].location = index;
  forwardConstants(draft);
  orderBlocks(draft, instructions.branch);
  for (const RoutineDraft::Step& step : draft.steps)
    stepOfCode.push_back(step.statement.empty() ? kNoStep : step.location);
}

}  // namespace rewarp::cpu
