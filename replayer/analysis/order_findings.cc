#include "replayer/analysis/order_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "replayer/analysis/atomic_order.h"
#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/host_notes.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/thread_race_findings.h"
#include "replayer/analysis/wait_graph.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostRulesShown = 4;

// A launch may have many volatile and atomic accesses that meet in no fixed order, and most are as they should be. So
// a pair whose order is suspect goes before any other, then one whose threads the rule can part, and then one at the
// instruction where it holds them.
Observation withLikeliestPairs(const Rule& rule, Observation observation) {
  const auto partsLanes = rule.level ? rule.level == Level::Lanes : rule.hold.lanes != UINT32_MAX;
  const auto rankOf = [&](const ThreadRace& race) {
    const bool waits = race.first.use == StrongUse::Wait || race.second.use == StrongUse::Wait;
    const bool mayBeStale = race.first.writes && !race.second.writes;
    return std::tuple(isSuspectOrder(race, observation), !waits, rule.kind != Rule::Kind::Stale || mayBeStale,
                      partsLanes || race.level != Level::Lanes);
  };
  std::vector<ThreadRace> races = observation.threadRaces;
  const auto best = rankOf(*std::ranges::max_element(races, {}, rankOf));
  std::erase_if(races, [&](const ThreadRace& race) { return rankOf(race) != best; });
  observation.threadRaces = std::move(races);
  return observation;
}

void blameAccesses(const Program& program, const Rule& rule, const Observation& observation, Finding& finding) {
  const Observations likeliest = {{rule.work, withLikeliestPairs(rule, observation)}};
  const auto races = describeThreadRaces(program, likeliest, [](const ThreadRace&) { return true; });
  const DescribedThreadRace& blamed = *std::ranges::max_element(races, {}, [&](const DescribedThreadRace& one) {
    return std::ranges::any_of(one.instances, [&](const DescribedThreadRace::Instance& instance) {
      return instance.race->first.instruction == rule.hold.instruction ||
             instance.race->second.instruction == rule.hold.instruction;
    });
  });
  const ThreadRace& race = *blamed.instances.front().race;
  finding.sites.insert(finding.sites.end(), blamed.finding.sites.begin(), blamed.finding.sites.end());
  Conflict conflict = blamed.finding.conflict();
  conflict.missing = "the accesses are volatile or atomic, so they do not race, but nothing fixes their order";
  const std::string at = race.second.site.file.empty() ? "" : ", at " + briefLine(blamed.finding.sites[1].source);
  // Anything else is data that passes through volatile memory, where a barrier helps.
  const bool isProtocol = std::max(race.first.use, race.second.use) >= StrongUse::StoreConstant;
  finding.edits.clear();
  if (!isSuspectOrder(race, observation)) {
    finding.fix =
        fmt::format("give each thread a place of its own{}, such as from a prefix sum; or sort the result", at);
  } else if (rule.kind == Rule::Kind::Stale) {
    conflict.missing =
        "the accesses are volatile or relaxed, so they do not race, but no fence keeps the load from getting an older "
        "value";
    finding.fix = blamed.finding.fix;
    finding.edits = blamed.finding.edits;
  } else if (race.level == Level::Blocks || isProtocol) {
    finding.fix = "make the check and the update one atomic, or take a lock around them" + at;
  } else {
    finding.fix = blamed.finding.fix;
    finding.edits = blamed.finding.edits;
  }
  finding.details = OrderDetails{std::move(conflict)};
}

// Adds the sites of one rule, and says what it does.
std::string explain(const Program& program, const Rule& rule, const Observations& seen, Finding& finding) {
  if (rule.kind == Rule::Kind::HoldThread) return describeCallOrder(program, rule);
  if (rule.kind == Rule::Kind::HoldStream) return fmt::format("stream {} is late", rule.value);
  const VertexId id = program.find(rule.work).value_or(0);
  const auto found = seen.find(rule.work);
  const Observation& observation = found == seen.end() ? Observation() : found->second;
  if (!rule.movesKernelThreads()) finding.key += '\n' + siteKeyOf(program, id);
  if (rule.movesKernelThreads() && !observation.threadRaces.empty()) {
    blameAccesses(program, rule, observation, finding);
  } else {
    finding.sites.push_back(observation.delayed ? siteOf(program, id, *observation.delayed) : siteOf(program, id));
  }
  if (rule.kind == Rule::Kind::StartEarly) {
    finding.fix =
        "call cudaGridDependencySynchronize() before the dependent launch touches what the one before it does";
    return fmt::format("{} starts at the trigger of the launch before it", program.describe(id));
  }
  if (rule.kind == Rule::Kind::Overlap) return fmt::format("{} overlaps the next step", program.describe(id));
  if (rule.movesKernelThreads()) {
    finding.key += '\n' + program.kernelName(id);
    if (finding.fix.empty()) finding.fix = "run this with --engine cpu, if the kernel has PTX, to see the two accesses";
    if (rule.kind == Rule::Kind::Stale) return fmt::format("loads of {} get older values", program.describe(id));
    if (rule.kind == Rule::Kind::Late) return fmt::format("copies or products of {} land late", program.describe(id));
    return fmt::format(
        "{} of {} are late",
        rule.level ? "some " + std::string(kLevelNames.at(static_cast<std::size_t>(*rule.level))) : "threads",
        program.describe(id));
  }
  const VertexId other = program.find(rule.other).value_or(0);
  finding.key += '\n' + siteKeyOf(program, other);
  finding.sites.push_back(siteOf(program, other));
  if (rule.kind == Rule::Kind::CallBefore) {
    finding.fix = kFixOfCallOrder;
    return describeCallOrder(program, rule);
  }
  return fmt::format("{} comes before {}", program.describe(id), program.describe(other));
}

}  // namespace

Finding describeOrder(const Program& program, Finding symptom, const std::vector<Rule>& rules,
                      const Observations& seen) {
  if (symptom.kind() != FindingKind::Divergence) return symptom;
  Finding finding;
  finding.details = OrderDetails();
  finding.key = nameOf(finding.kind());
  std::string causes;
  for (const Rule& rule : std::span(rules).first(std::min(rules.size(), kMostRulesShown))) {
    causes += (causes.empty() ? "" : " and ") + explain(program, rule, seen, finding);
  }
  finding.summary = fmt::format("outputs change when {}{}. {}", causes,
                                rules.size() > kMostRulesShown ? ", and more" : "", symptom.summary);
  if (std::ranges::all_of(rules, &Rule::movesCalls)) keyBySwappedCalls(program, rules, finding);
  return finding;
}

Finding describeEnding(const TraceReader& trace, bool timedOut) {
  using Kind = schema::Ending::Kind;
  const Kind kind = timedOut ? Kind::HANG : trace.ending().getKind();
  const int code = trace.ending().getCode();
  Finding finding;
  finding.details = OrderDetails();
  if (kind == Kind::HANG) finding.details = HangDetails{.waitGraph = waitGraphOf(trace.ending())};
  if (kind == Kind::FAULT) finding.details = FaultDetails();
  finding.summary = "the command that ran the program failed";
  if (kind == Kind::HANG) finding.summary = "the program did not end";
  if (trace.ending().getIdleTimeoutNs() != 0) finding.summary = "the program stopped giving the device work";
  if (kind == Kind::FAULT) finding.summary = fmt::format("the program's work faulted with CUDA error {}", code);
  if (kind == Kind::SIGNAL) finding.summary = fmt::format("the program was ended by signal {}", code);
  if (kind == Kind::EXIT && code != 0) finding.summary = fmt::format("the program ended with status {}", code);
  finding.key = finding.summary;

  if (trace.header().getChaos()) finding.summary += fmt::format(" under --chaos {}", trace.header().getChaosSeed());
  return finding;
}

}  // namespace rewarp
