#include "replayer/values/fill_runs.h"

#include "replayer/run/fills.h"

namespace rewarp {
namespace {

// Null if it equals the recording's.
const UnequalOutput* findUnequal(const Outcome& outcome, OpId output) {
  const auto found = std::ranges::lower_bound(outcome.unequal, output, {}, &UnequalOutput::id);
  return found != outcome.unequal.end() && found->id == output ? &*found : nullptr;
}

bool agreeOn(OpId output, const Outcome& a, const Outcome& b) {
  const UnequalOutput* ofA = findUnequal(a, output);
  const UnequalOutput* ofB = findUnequal(b, output);
  return ofA == nullptr || ofB == nullptr ? ofA == ofB : ofA->hash == ofB->hash;
}

std::vector<UnequalOutput> changedOutputs(const CheckContext& context, const RunRequest& request,
                                          const Outcome& filled) {
  std::vector<UnequalOutput> changed;
  std::vector<UnequalOutput> doubtful;
  for (const UnequalOutput& output : filled.unequal) {
    const UnequalOutput* before = findUnequal(context.watched, output.id);
    if (agreeOn(output.id, context.watched, filled)) continue;
    if (output.addsNans && (before == nullptr || !before->addsNans)) {
      changed.push_back(output);
    } else if (context.repeats || (before == nullptr && !output.isInLastDigits)) {
      doubtful.push_back(output);
    }
  }
  if (doubtful.empty()) return changed;
  const Outcome again = context.executor.tryRun(request);
  std::erase_if(doubtful, [&](const UnequalOutput& output) { return !agreeOn(output.id, filled, again); });
  if (doubtful.empty()) return changed;
  const Outcome control = context.executor.tryRun(context.request());
  std::ranges::copy_if(doubtful, std::back_inserter(changed), [&](const UnequalOutput& output) {
    return !control.error && agreeOn(output.id, context.watched, control);
  });
  std::ranges::sort(changed, {}, &UnequalOutput::id);
  return changed;
}

}  // namespace

FillEffect tryFills(const CheckContext& context, std::span<const FreshBuffer* const> buffers) {
  FillEffect effect;
  for (const std::uint8_t value : kFills) {
    // The last only tells a copy from a sum.
    if (value == kFills.back() && !effect.any()) break;
    RunRequest request = context.request();
    request.inspections = fillsOf(context.program, buffers, value);
    const Outcome filled = context.executor.tryRun(request);
    if (filled.error) return {.error = filled.error->message};
    if (filled.hungOrFaulted()) return {.failure = filled.report.findings.back()};
    const std::vector<UnequalOutput> changed = changedOutputs(context, request, filled);
    if (changed.empty()) continue;
    // Nothing is known of bytes that the trace does not keep.
    const auto isComputed = [](const UnequalOutput& output) { return output.firstByte && !output.isOneByte; };
    effect.isVerbatim = std::ranges::none_of(changed, isComputed);
    effect.outputs.resize(changed.size());
    std::ranges::transform(changed, effect.outputs.begin(), &UnequalOutput::id);
    if (!effect.isVerbatim) break;
  }
  return effect;
}

}  // namespace rewarp
