#include "tools/reports/step_order.h"

namespace rewarp {

void StepOrder::append(Step first, std::uint32_t count) {
  if (count == 0) return;
  if (!stretches_.empty() && stretches_.back().first + stretches_.back().count == first) {
    stretches_.back().count += count;
  } else {
    stretches_.push_back({first, count});
  }
}

void StepOrder::insert(Step step, Step next) {
  const auto split = std::ranges::find_if(stretches_, [&](Stretch one) { return next - one.first < one.count; });
  if (split == stretches_.end()) return append(step);
  const Stretch head{split->first, next - split->first};
  *split = {next, split->count - head.count};
  const auto inserted = stretches_.insert(split, {step, 1});
  if (head.count > 0) stretches_.insert(inserted, head);
}

void StepOrder::endWith(Step step) {
  const auto last = std::ranges::find_if(stretches_, [&](Stretch one) { return step - one.first < one.count; });
  if (last == stretches_.end()) return;
  last->count = step - last->first + 1;
  stretches_.erase(last + 1, stretches_.end());
}

std::uint64_t StepOrder::placeOf(Step step) const {
  std::uint64_t place = 0;
  for (const auto [first, count] : stretches_) {
    if (step - first < count) return place + (step - first);
    place += count;
  }
  return place;
}

bool StepOrder::risesBelow(Step end) const {
  auto below = stretches_ | std::views::filter([&](Stretch one) { return one.first < end; });
  return std::ranges::is_sorted(below, {}, &Stretch::first);
}

std::vector<VertexId> stepsUnder(const Program& program, Scheduler& scheduler) {
  const Run run = dryRun(program, scheduler);
  std::vector<std::pair<std::uint64_t, VertexId>> begun;
  for (VertexId id = 0; id < program.size(); ++id) {
    if (run.spans[id].begin != 0) begun.emplace_back(run.spans[id].begin, id);
  }
  std::ranges::sort(begun);
  const auto steps = begun | std::views::values;
  return {steps.begin(), steps.end()};
}

RecordedSteps::RecordedSteps(const Program& program)
    : program_(program),
      vertices_(stepsUnder(program, *recordedOrder())),
      stepOf_(program.size(), kNoStep),
      firstStepAfter_(program.size(), kNoStep),
      stepsAwaited_(program.size()) {
  for (Step step = 0; step < count(); ++step) stepOf_[vertices_[step]] = step;
  for (VertexId id = program.size(); id-- > 1;) firstStepAfter_[id - 1] = std::min(firstStepAfter_[id], stepOf_[id]);
  const auto turned = [](const Edge& edge) { return Edge{edge.to, edge.from}; };
  predecessors_ = SuccessorLists(program.size(), program.graph().edges() | std::views::transform(turned));
  for (const VertexId id : program.topologicalOrder()) {
    if (stepOf_[id] != kNoStep && program.isChoice(id)) stepsAwaited_[id] = stepOf_[id] + 1;
    for (const VertexId before : predecessors_.of(id))
      stepsAwaited_[id] = std::max(stepsAwaited_[id], stepsAwaited_[before]);
  }
}

Step RecordedSteps::stepOf(WorkKey work) const {
  const auto id = program_.find(work);
  return id ? stepOf_[*id] : kNoStep;
}

std::optional<StepOrder> RecordedSteps::orderUnder(const Schedule& schedule) const {
  const auto shuffles = [](const Decision& decision) { return decision.action == Decision::Action::Shuffle; };
  if (!std::ranges::all_of(schedule.decisions, shuffles)) return std::nullopt;
  std::vector<Rule> rules = schedule.rules;
  std::erase_if(rules, std::mem_fn(&Rule::movesKernelThreads));
  if (rules.size() == 1 && rules[0].kind == Rule::Kind::Before) return withFirst(rules[0].work, rules[0].other);
  if (!rules.empty()) return std::nullopt;
  StepOrder recorded;
  recorded.append(0, count());
  return recorded;
}

std::optional<StepOrder> RecordedSteps::withFirst(WorkKey first, WorkKey second) const {
  const Step moved = stepOf(first);
  const Step held = stepOf(second);
  if (moved == kNoStep || held == kNoStep || program_.vertex(vertices_[moved]).work.isSharedChange())
    return std::nullopt;
  std::set<Step> pulled;
  if (moved > held) pulled.insert(moved);
  std::unordered_set<VertexId> seen;
  for (std::vector<VertexId> open = {vertices_[moved]}; !open.empty();) {
    const auto awaited = predecessors_.of(open.back());
    open.pop_back();
    for (const VertexId id : awaited) {
      if (stepsAwaited_[id] <= held || !seen.insert(id).second) continue;
      // The dry run names a rule that CUDA's order contradicts, and knows when a free is made.
      if (stepOf_[id] == held || (stepOf_[id] != kNoStep && !program_.isChoice(id))) return std::nullopt;
      if (stepOf_[id] != kNoStep) pulled.insert(stepOf_[id]);
      open.push_back(id);
    }
  }
  StepOrder order;
  order.append(0, held);
  for (const Step step : pulled) order.append(step);
  Step next = held;
  for (const Step step : pulled) {
    order.append(next, step - next);
    next = step + 1;
  }
  order.append(next, count() - next);
  return order;
}

}  // namespace rewarp
