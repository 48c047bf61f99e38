#include "replayer/analysis/rounding.h"

#include "replayer/analysis/float_atomics.h"

namespace rewarp {
namespace {

constexpr int kRepeats = 3;

// The launch that was submitted first, so that it precedes the most outputs.
std::optional<VertexId> findFirstAtomics(const Program& program, const Run& run, std::uint32_t architecture) {
  std::map<std::uint32_t, std::map<std::uint32_t, VertexId>> launches;  // by module and function
  for (const VertexId id : run.order) {
    if (!program.vertex(id).work.isLaunch()) continue;
    const auto function = program.graph().objects().function(program.vertex(id).work.getLaunch().getFunction());
    VertexId& first = launches[function.getModule()].try_emplace(function.getId(), id).first->second;
    first = std::min(first, id);
  }
  std::optional<VertexId> first;
  for (const RecordedOp& op : program.graph().operations()) {
    if (!op.get().isModuleLoad() || !launches.contains(op.get().getModuleLoad().getId())) continue;
    if (first && op.id > program.vertex(*first).op->id) break;
    const Bytes image = program.trace().payload(op.get().getPayload());
    const std::vector<CodeForm> forms = codeForms(image);
    const CodeForm* form = formFor(forms, architecture);
    if (form == nullptr) continue;
    const KernelCode code(*form);
    for (const auto& [function, id] : launches[op.get().getModuleLoad().getId()]) {
      if (code.addsFloatsAtomically(text(program.graph().objects().function(function).getName()))) {
        first = std::min(first.value_or(id), id);
      }
    }
  }
  return first;
}

}  // namespace

Rounding explainRounding(const Program& program, const Run& run, const Outputs& outputs, std::uint32_t architecture,
                         const RepeatRun& repeat) {
  Rounding rounding;
  if (std::ranges::all_of(outputs.checked(), [](const auto& entry) { return entry.second.equal(); })) return rounding;
  rounding.firstAtomics = findFirstAtomics(program, run, architecture);
  if (!rounding.firstAtomics) return rounding;

  std::set<OpId> undecided;
  for (const auto& [id, output] : outputs.checked()) {
    if (output.equal() || id < program.vertex(*rounding.firstAtomics).op->id) continue;
    const auto size = output.difference ? output.difference->size : Difference::Size::Small;  // past the kept bytes
    if (size == Difference::Size::LastDigits) rounding.outputs.insert(id);
    if (size == Difference::Size::Small) undecided.insert(id);
  }
  // A difference that the schedule causes comes back the same each time.
  for (int i = 0; i < kRepeats && !undecided.empty() && run.end == Run::End::Finished; ++i) {
    for (const auto& [id, again] : repeat()) {
      if (undecided.contains(id) && again.hash != outputs.checked().at(id).hash) {
        rounding.outputs.insert(undecided.extract(id));
      }
    }
  }
  return rounding;
}

}  // namespace rewarp
