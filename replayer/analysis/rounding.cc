#include "replayer/analysis/rounding.h"

namespace rewarp {

Rounding explainRounding(const Program& program, const Run& run, const Outputs& outputs, const RoundingProbes& probes) {
  Rounding rounding;
  if (std::ranges::all_of(outputs.checked(), [](const auto& entry) { return entry.second.equal(); })) return rounding;
  rounding.inexact = probes.findInexact();
  if (!rounding.inexact) return rounding;

  const Vertex& inexact = program.vertex(*rounding.inexact);
  // Where a later output is right but for its last digits, nothing gross has happened before it.
  OpId lastNearlyRight = 0;
  for (const auto& [id, output] : outputs.checked()) {
    if (!output.equal() && output.difference && output.difference->size == Difference::Size::LastDigits)
      lastNearlyRight = id;
  }
  std::optional<std::map<OpId, CheckedOutput>> inRecordedOrder;
  for (const auto& [id, output] : outputs.checked()) {
    const bool isSmall = output.difference && output.difference->size != Difference::Size::Large;
    const bool mayHaveGrown = inexact.work.isCollectives() && (!rounding.outputs.empty() || id < lastNearlyRight);
    if (output.equal() || (!isSmall && !mayHaveGrown)) continue;
    if (id <= inexact.op->id) continue;
    if (!inRecordedOrder) inRecordedOrder = run.steered ? probes.runRecordedOrder() : outputs.checked();
    const auto other = inRecordedOrder->find(id);
    if (other != inRecordedOrder->end() && other->second.hash == output.hash) rounding.outputs.insert(id);
  }
  return rounding;
}

}  // namespace rewarp
