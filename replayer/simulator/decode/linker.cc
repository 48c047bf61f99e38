#include "replayer/simulator/decode/linker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/decode/traits.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kMaxConstantBytes = 256 * kMiB;

}  // namespace

Operand Linker::addRow(Width width) {
  const std::uint64_t offset = kernel.constants.size() * sizeof(Line);
  if (offset > kMaxConstantBytes) throw BadPtx("it has over a million different constants");
  kernel.constants.resize((offset + roundUp(bytesOfRow(width), sizeof(Line))) / sizeof(Line));
  return {static_cast<std::uint32_t>(offset), Operand::Bank::Constants, width};
}

void Linker::fillRow(Operand row, std::uint64_t bits) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(kernel.constants.data()) + row.offset;
  if (row.width == Width::Predicate) bits = bits != 0 ? kAllLanes : 0;
  const std::size_t size = row.width == Width::Wide ? 8 : 4;
  for (std::size_t at = 0; at < bytesOfRow(row.width); at += size) std::memcpy(bytes + at, &bits, size);
}

Operand Linker::constant(std::uint64_t bits, Width width) {
  const auto [entry, isNew] = constants_.try_emplace({width, bits});
  if (isNew) fillRow(entry->second = addRow(width), bits);
  return entry->second;
}

Operand Linker::parameter(std::uint32_t at, Type type) {
  const auto [entry, isNew] = parameters_.try_emplace({at, type});
  if (isNew) {
    entry->second = addRow(widthOf(type));
    kernel.parameterRows.push_back({entry->second.offset, at, sizeOf(type), isSigned(type)});
  }
  return entry->second;
}

Operand Linker::addressOfSymbol(std::uint32_t symbol, std::uint64_t addend) {
  const auto& variable = module.symbols()[symbol].variable;
  if (variable && variable->external) throw BadPtx(fmt::format("it uses {}, which has no PTX", variable->name));
  const auto [entry, isNew] = addresses_.try_emplace({symbol, addend});
  if (isNew) {
    fillRow(entry->second = addRow(Width::Wide), addend);
    kernel.relocations.push_back({entry->second.offset, symbol});
  }
  return entry->second;
}

Operand Linker::addressInShared(const Variable& variable, std::uint64_t addend, Width width) {
  if (variable.external) {
    dynamicAlignment_ = std::max(dynamicAlignment_, variable.alignment);
    return inDynamicShared_.emplace_back(Placed{addRow(width), addend, &variable}).row;
  }
  const auto [entry, isNew] =
      shared_.try_emplace(&variable, roundUp(kReservedSharedBytes + kernel.sharedBytes, variable.alignment));
  if (isNew) {
    const std::uint64_t total = entry->second + variable.size - kReservedSharedBytes;
    if (total > kMaxSharedBytes)
      throw BadPtx(fmt::format("it has over {} KiB of shared memory", kMaxSharedBytes / kKiB));
    kernel.sharedBytes = total;
  }
  // A row of its own tells the address from an equal number.
  const auto [row, isNewRow] = inStaticShared_.try_emplace({&variable, addend, width});
  if (isNewRow) fillRow(row->second = addRow(width), entry->second + addend);
  return row->second;
}

std::uint32_t Linker::needFunction(std::uint32_t symbol) {
  const auto [entry, isNew] = kernel.routineOfSymbol.try_emplace(symbol, needed_.size());
  if (isNew) needed_.push_back(symbol);
  return entry->second;
}

void Linker::listSteps(const RoutineDraft& draft) const {
  for (RoutineDraft::Step step : draft.steps) {
    if (step.target) *step.target += kernel.code.size();
    listing->steps.push_back({std::move(step), static_cast<std::uint32_t>(kernel.routines.size())});
  }
}

void Linker::listShared() const {
  std::vector<Listing::Shared>& all = listing->shared;
  for (const auto& [variable, at] : shared_)
    all.push_back({variable->name, Range::sized(at, variable->size), variable->alignment});
  std::ranges::sort(all, {}, [](const Listing::Shared& one) { return one.bytes.begin; });
  for (const Placed& placed : inDynamicShared_) {
    if (std::ranges::count(all, placed.variable->name, &Listing::Shared::name) == 0)
      all.push_back({placed.variable->name, Range::sized(kernel.dynamicSharedAt, 0), placed.variable->alignment});
    listing->sharedOfConstant[placed.row.offset] =
        std::ranges::find(all, placed.variable->name, &Listing::Shared::name) - all.begin();
  }
  for (const auto& [address, row] : inStaticShared_) {
    const std::uint64_t at = shared_.at(std::get<const Variable*>(address));
    listing->sharedOfConstant[row.offset] =
        std::ranges::lower_bound(all, at, {}, [](const Listing::Shared& one) { return one.bytes.begin; }) - all.begin();
  }
}

void Linker::addRoutine(std::uint32_t symbol) {
  Kernel::Routine routine;
  RoutineDraft draft = FunctionBuilder(*this, module.symbols()[symbol]).build(routine);
  forwardConstants(draft);
  orderBlocks(draft, instructions.branch);
  if (listing != nullptr) listSteps(draft);
  std::ranges::copy(shownLocations(draft, kernel), std::back_inserter(kernel.shownLocationOfCode));
  if (module.isWatched()) {
    std::ranges::copy(strongUses(draft, kernel), std::back_inserter(kernel.useOfCode));
    std::ranges::copy(branchSpreads(draft, kernel), std::back_inserter(kernel.spreadOfCode));
    std::ranges::copy(flowsOf(draft, instructions, kernel.code.size()), std::back_inserter(kernel.flowOfCode));
  }
  routine.registerBytes = assignRows(draft);
  if (listing != nullptr) listing->routines.push_back({module.symbols()[symbol].function->name, draft.registers});
  routine.symbol = symbol;
  routine.entry = kernel.code.size();
  routine.size = draft.steps.size();
  for (const RoutineDraft::Step& step : draft.steps) {
    Instruction& instruction = kernel.code.emplace_back(step.instruction);
    if (step.target) instruction.immediate = routine.entry + *step.target;
    if (step.guard) {
      instruction.guard = step.guard->offset;
      instruction.guardFlip = step.guard->negated ? kAllLanes : 0;
    }
    instruction.operandCount = step.operands.size();
    firstOperands_.push_back(kernel.operands.size());
    kernel.operands.insert(kernel.operands.end(), step.operands.begin(), step.operands.end());
    kernel.locationOfCode.push_back(step.location);
  }
  kernel.routines.push_back(std::move(routine));
}

Kernel Linker::link(std::uint32_t symbol) {
  needed_ = {symbol};
  for (bool hasAll = false; kernel.routines.size() < needed_.size();) {
    addRoutine(needed_[kernel.routines.size()]);
    if (!callsIndirectly_ || std::exchange(hasAll, true)) continue;
    for (std::uint32_t other = 0; other < module.symbols().size(); ++other) {
      const auto& function = module.symbols()[other].function;
      if (function && function->isDefined() && !function->isKernel) needFunction(other);
    }
  }
  for (std::size_t i = 0; i < kernel.code.size(); ++i)
    kernel.code[i].operands = kernel.operands.data() + firstOperands_[i];
  kernel.dynamicSharedAt = roundUp(kReservedSharedBytes + kernel.sharedBytes, dynamicAlignment_);
  for (const auto& [row, addend, variable] : inDynamicShared_) fillRow(row, kernel.dynamicSharedAt + addend);
  kernel.cluster = module.symbols()[symbol].function->cluster;
  kernel.fixedBlock = module.symbols()[symbol].function->fixedBlock;
  kernel.module = &module;
  kernel.symbol = symbol;
  if (listing != nullptr) listShared();
  return std::move(kernel);
}

}  // namespace rewarp::cpu
