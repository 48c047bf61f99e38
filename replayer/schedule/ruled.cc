// Follows a schedule's rules, and the recorded order as far as they allow.
#include <ranges>

#include "format/base/error.h"
#include "format/base/words.h"
#include "kernels/instrumentation/probe.h"
#include "replayer/core/launch_size.h"
#include "replayer/schedule/runner.h"
#include "replayer/schedule/sorting.h"

namespace rewarp {
namespace {

// A rule such as "A before B" is one more edge of the graph; rules that close a cycle are refused. Many orders obey
// them, and this scheduler picks the one that stays closest to the recording, so that one rule changes little else and
// a finding can be blamed on it.
//
// Each choice has a rank: its step in the recorded order. Its urgency is the lowest rank of anything that waits for it,
// itself included, through the graph or through rules. The runnable choice of lowest urgency runs. So A, with all that
// it needs, is pulled forward to the moment at which B would have run, and nothing is pushed back further than it must
// be. Rules about the threads of a launch do not affect this order: they become that launch's Plan.
class RuledScheduler final : public Scheduler {
 public:
  RuledScheduler(const Program& program, const std::vector<Rule>& rules) : program_(program) {
    for (const Edge& edge : program.graph().edges()) edges_.push_back({edge.from, edge.to});
    for (const Rule& rule : rules) take(rule);
    if (const auto edge = firstContradiction(program.size(), edges_, program.graph().edges().size())) {
      fail(Status::BadFile, "the schedule puts {} before {}, but CUDA's order, or another rule, needs it the other way",
           program.describe(edge->from), program.describe(edge->to));
    }
    rank();
  }

  VertexId pick(std::uint64_t /*step*/, const Runnable& runnable) override {
    const auto placeOf = [this](const Choice& choice) {
      const Urgency urgency = urgencies_[choice.vertex];
      const bool held =
          urgency.rule == UINT32_MAX && heldStreams_.contains(program_.vertex(choice.vertex).op->get().getStream());
      return std::tuple(held, urgency, ranks_[choice.vertex]);
    };
    return std::ranges::min_element(runnable, {}, placeOf)->vertex;
  }

  Plan plan(std::uint64_t /*step*/, VertexId picked, const Runnable& /*others*/) override {
    const auto found = plans_.find(picked);
    return found == plans_.end() ? Plan() : found->second;
  }

  bool delaysFree(VertexId free) const override { return !pulled_.contains(free); }

 private:
  // The place of the earliest work that waits for a vertex, and the rule through which it does.
  struct Urgency {
    std::uint32_t rank = UINT32_MAX;
    std::uint32_t rule = UINT32_MAX;
    auto operator<=>(const Urgency&) const = default;
  };

  VertexId vertexOf(WorkKey work) const {
    const auto vertex = program_.find(work);
    if (!vertex) fail(Status::BadFile, "the schedule names {}, which this trace lacks", nameOf(work));
    return *vertex;
  }

  VertexId launchOf(WorkKey work) const {
    const VertexId id = vertexOf(work);
    if (!program_.vertex(id).work.isLaunch()) {
      fail(Status::BadFile, "the schedule has a rule for the threads of {}, which is no launch", program_.describe(id));
    }
    return id;
  }

  void take(const Rule& rule) {
    switch (rule.kind) {
      case Rule::Kind::Before:
        return putBefore(vertexOf(rule.work), vertexOf(rule.other));
      case Rule::Kind::HoldStream:
        return hold(rule.value);
      case Rule::Kind::Hold:
        return hold(launchOf(rule.work), rule.hold);
      case Rule::Kind::Shuffle:
      case Rule::Kind::Delay: {
        KernelOrder& threads = plans_[launchOf(rule.work)].threads;
        threads.seed = rule.value;
        threads.level = rule.level;
        threads.sites = rule.sites;
        return;
      }
      case Rule::Kind::Late: {
        MemoryTiming& memory = plans_[launchOf(rule.work)].threads.memory;
        memory.lateAgents |= rule.only == Agent::Thread ? MemoryTiming::kAllAgents : MemoryTiming::bitOf(rule.only);
        memory.lateSeed = rule.value;
        return;
      }
      case Rule::Kind::Stale:
        plans_[launchOf(rule.work)].threads.memory.staleSeed = rule.value;
        return;
      case Rule::Kind::StartEarly: {
        const VertexId id = vertexOf(rule.work);
        if (!program_.mayStartEarly(id))
          fail(Status::BadFile, "the schedule starts {} early, which is no dependent launch", program_.describe(id));
        if (const auto primary = program_.triggerOf(id)) plans_[*primary].dependent = id;
        return;
      }
      case Rule::Kind::Overlap:
        plans_[launchOf(rule.work)].leaveRunning = true;
        return;
      default:  // rules about host threads were applied when the program was built
        return;
    }
  }

  void putBefore(VertexId first, VertexId second) {
    // The host made such a change at some time before the recorder saw it.
    if (program_.vertex(first).work.isSharedChange()) return plans_[second].changes.push_back(first);
    if (!program_.isChoice(second)) {
      fail(Status::BadFile, "the schedule holds back {}, which is no step: it happens as soon as it may",
           program_.describe(second));
    }
    edges_.push_back({first, second});
    pulled_.insert(first);
  }

  void hold(std::uint64_t stream) {
    const auto isOn = [&](const RecordedOp& op) { return op.get().getStream() == stream; };
    if (!heldStreams_.insert(stream).second || std::ranges::any_of(program_.graph().operations(), isOn)) return;
    fail(Status::BadFile, "the schedule holds stream {}, which has no work in this trace", stream);
  }

  void hold(VertexId id, const ThreadHold& hold) {
    const auto lacksThem = [&](LaunchSize size) {
      return hold.block.value_or(0) >= size.blocks || hold.warp.value_or(0) >= size.warps();
    };
    const LaunchSize given = givenSizeOf(program_, id);
    if (const LaunchSize size = lacksThem(given) ? trueSizeOf(program_, id) : given; lacksThem(size)) {
      fail(Status::BadFile, "the schedule holds threads that {} lacks: it has {} of {}, counted from 0",
           program_.describe(id), counted(size.blocks, "block"), counted(size.warps(), "warp"));
    }
    if (plans_[id].threads.holds.size() == probe::kHolds) {
      fail(Status::BadFile, "the schedule has more than {} holds for {}", probe::kHolds, program_.describe(id));
    }
    plans_[id].threads.holds.push_back(hold);
  }

  void rank() {
    ranks_.assign(program_.size(), UINT32_MAX);
    Scheduler recorded;
    for (std::uint32_t rank = 0; const VertexId id : dryRun(program_, recorded).order) ranks_[id] = rank++;
    std::unordered_multimap<VertexId, std::uint32_t> rulesFrom;
    for (std::size_t i = program_.graph().edges().size(); i < edges_.size(); ++i) rulesFrom.emplace(edges_[i].from, i);
    urgencies_.resize(program_.size());
    const std::vector<std::uint32_t> order = sortTopologically(program_.size(), edges_);
    for (const VertexId id : std::views::reverse(order)) {
      Urgency& urgency = urgencies_[id] = {ranks_[id]};
      for (const VertexId next : program_.successors(id)) urgency = std::min(urgency, urgencies_[next]);
      for (auto [rule, end] = rulesFrom.equal_range(id); rule != end; ++rule) {
        const Urgency next = urgencies_[edges_[rule->second].to];
        urgency = std::min(urgency, {next.rank, std::min(next.rule, rule->second)});
      }
    }
  }

  const Program& program_;
  std::vector<Precedence> edges_;  // the graph's, then the rules'
  std::vector<std::uint32_t> ranks_;
  std::vector<Urgency> urgencies_;
  std::unordered_set<VertexId> pulled_;
  std::unordered_set<std::uint64_t> heldStreams_;
  std::unordered_map<VertexId, Plan> plans_;
};

}  // namespace

std::unique_ptr<Scheduler> ruledScheduler(const Program& program, const std::vector<Rule>& rules) {
  return std::make_unique<RuledScheduler>(program, rules);
}

std::unique_ptr<Scheduler> schedulerFor(const Program& program, const Schedule& schedule) {
  if (!schedule.rules.empty()) return ruledScheduler(program, schedule.rules);
  if (schedule.version >= kRuleVersion && schedule.decisions.empty()) return recordedOrder();
  return scriptedScheduler(program, schedule.decisions, schedule.version >= kRuleVersion);
}

}  // namespace rewarp
