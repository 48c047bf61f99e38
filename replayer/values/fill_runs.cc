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

// Drift spreads from the first output that differs. Those behind it are not worth the runs that would show as much.
bool mayBeSteady(const CheckContext& context, const UnequalOutput& output) {
  const std::vector<UnequalOutput>& unequal = context.watched.unequal;
  return context.repeats || (!output.isInLastDigits && (unequal.empty() || output.id <= unequal.front().id));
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
    } else if (mayBeSteady(context, output)) {
      doubtful.push_back(output);
    }
  }
  const auto keepThoseThatRepeat = [&](const RunRequest& again, const Outcome& first) {
    if (doubtful.empty()) return;
    const Outcome second = context.executor.tryRun(again);
    std::erase_if(doubtful,
                  [&](const UnequalOutput& output) { return second.error || !agreeOn(output.id, first, second); });
  };
  for (int i = 0; i < kRepeatsOfFill; ++i) {
    keepThoseThatRepeat(request, filled);
    keepThoseThatRepeat({}, context.watched);
  }
  changed.insert(changed.end(), doubtful.begin(), doubtful.end());
  std::ranges::sort(changed, {}, &UnequalOutput::id);
  return changed;
}

}  // namespace

FillEffect tryFills(const CheckContext& context, Contributions& contributions,
                    std::span<const FreshBuffer* const> buffers) {
  FillEffect effect;
  for (const std::uint8_t value : kFills) {
    // The last only tells a copy from a sum.
    if (value == kFills.back() && effect.outputs.empty()) break;
    // Idle patches would double the time of a whole run, which soon costs more than loading the code again.
    RunRequest request;
    request.inspections = fillsOf(context.program, buffers, value);
    contributions.watch(request);
    const Outcome filled = context.executor.tryRun(request);
    if (filled.error) return {.error = filled.error->message};
    if (filled.hungOrFaulted()) return {.failure = filled.report.findings.back()};
    if (effect.reductions.empty()) effect.reductions = contributions.changedIn(request, filled);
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
