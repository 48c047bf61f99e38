#include "tools/reports/thread_timelines.h"

#include <fmt/format.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp {
namespace {

bool holds(const Rule& rule, schema::Launch::Reader launch, const ThreadSite& site) {
  const std::uint64_t thread = cpu::numberIn(cpu::shapeOf(launch.getBlock()), site.thread);
  const std::uint64_t block = cpu::numberIn(cpu::shapeOf(launch.getGrid()), site.block);
  return rule.kind == Rule::Kind::Hold && rule.hold.block.value_or(block) == block &&
         rule.hold.warp.value_or(thread / cpu::kLanes) == thread / cpu::kLanes &&
         (rule.hold.lanes & cpu::kLaneBit[thread % cpu::kLanes]) != 0;
}

// The sites are in the order that was seen. A rule turns that round if it holds the first thread alone, lets its access
// land late, hides its write from the second's load, or starts the second one's launch early.
bool reverses(const Rule& rule, const Program& program, const Site& first, const Site& second) {
  if (first.work() != second.work()) return rule.kind == Rule::Kind::StartEarly && rule.work == second.work();
  if (rule.kind == Rule::Kind::Late) return first.access >= AccessKind::AsyncRead;
  if (rule.kind == Rule::Kind::Stale) return isWrite(first.access) && !isWrite(second.access);
  const Work::Reader work = program.vertex(program.find(first.work()).value_or(0)).work;
  return work.isLaunch() && holds(rule, work.getLaunch(), *first.gpuThread) &&
         !holds(rule, work.getLaunch(), *second.gpuThread);
}

Json sequenceOfAccesses(const Site& first, const Site& second) {
  Json sequence = {{"lane", {0, 1}},
                   {"caption", {0, 1}},
                   {"operationDelta", {first.operation, static_cast<std::int64_t>(second.operation - first.operation)}},
                   {"waits", Json::array()}};
  for (const Site* site : {&first, &second}) {
    const std::string kernel = first.work() == second.work() ? "" : briefName(site->kernel) + ": ";
    sequence["lanes"].push_back(kernel + site->gpuThread->describe());
    sequence["captions"].push_back(nameOf(site->access) +
                                   (site->source.line == 0 ? "" : fmt::format(", line {}", site->source.line)));
  }
  return sequence;
}

std::string describeHeld(const ThreadHold& hold) {
  std::vector<std::string> parts;
  if (std::has_single_bit(hold.lanes)) {
    parts.push_back(fmt::format("lane {}", std::countr_zero(hold.lanes)));
  } else if (hold.lanes != UINT32_MAX) {
    parts.push_back(fmt::format("the lanes {:#x}", hold.lanes));
  }
  if (hold.warp) parts.push_back(fmt::format("warp {}", *hold.warp));
  if (hold.block) parts.push_back(fmt::format("block {}", *hold.block));
  return parts.empty() ? "the threads" : fmt::format("{}", fmt::join(parts, " of "));
}

std::string describeRuleInLaunch(const Rule& rule) {
  const std::string launch = nameOf(rule.work);
  const std::string_view level = rule.level ? kLevelNames.at(static_cast<std::size_t>(*rule.level)) : "threads";
  switch (rule.kind) {
    case Rule::Kind::Hold:
      return fmt::format("holds back {} in {}{}", describeHeld(rule.hold), launch,
                         rule.hold.instruction ? " at one instruction" : "");
    case Rule::Kind::Shuffle:
      return fmt::format("shuffles the {} of {}", level, launch);
    case Rule::Kind::Delay:
      return fmt::format("delays some {} of {}", level, launch);
    case Rule::Kind::StartEarly:
      return fmt::format("starts {} before the launch ahead of it has ended", launch);
    case Rule::Kind::Overlap:
      return fmt::format("lets {} overlap the next work", launch);
    case Rule::Kind::Late:
      return fmt::format("lets the asynchronous copies and products of {} land late", launch);
    case Rule::Kind::Stale:
      return fmt::format("gives older values to the loads of {}", launch);
    default:
      return {};
  }
}

}  // namespace

Json timelinesOfThreads(const Program& program, const Finding& finding, const Schedule& schedule, Json& sequences) {
  const Site& first = finding.sites.at(0);
  const Site& second = finding.sites.at(1);
  if (!first.gpuThread || !second.gpuThread) return Json::array();
  const bool reversed =
      std::ranges::any_of(schedule.rules, [&](const Rule& rule) { return reverses(rule, program, first, second); });
  if (first.work() != second.work() && !reversed) return Json::array();
  sequences.push_back(sequenceOfAccesses(first, second));
  const bool fails = finding.certainty == Certainty::Confirmed;
  const int early = reversed ? 1 : 0;  // in the schedule's order
  const auto one = [&](const char* title, const char* tone, int leader) {
    return Json{
        {"title", title},  {"tone", tone}, {"sequence", sequences.size() - 1}, {"runs", {leader, 1, 1 - leader, 1}},
        {"marks", {0, 1}}, {"edge", true}, {"edgeFrom", fails ? 1 - early : 0}};
  };
  if (!fails)
    return {one("The order that was seen", "plain", 0), one("The other order, which CUDA also allows", "plain", 1)};
  return {one(reversed ? "Passing order of the two threads" : "The other order of the two threads",
              reversed ? "passing" : "plain", 1 - early),
          one("Failing order of the two threads", "failing", early)};
}

std::string describeRulesInLaunches(const Schedule& schedule) {
  constexpr std::size_t kMostTold = 3;
  std::vector<std::string> told;
  for (const Rule& rule : schedule.rules) {
    if (std::string words = describeRuleInLaunch(rule); !words.empty()) told.push_back(std::move(words));
  }
  for (const Decision& decision : schedule.decisions) {
    if (decision.action == Decision::Action::Shuffle)
      told.push_back(describeRuleInLaunch({Rule::Kind::Shuffle, {decision.operation, decision.node}}));
  }
  if (told.size() > kMostTold) {
    told.resize(kMostTold);
    told.emplace_back("more");
  }
  return fmt::format("{}", fmt::join(told, ", and "));
}

}  // namespace rewarp
