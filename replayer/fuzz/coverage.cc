#include "replayer/fuzz/coverage.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/core/launch_size.h"
#include "replayer/schedule/host_order.h"

namespace rewarp {
namespace {

constexpr std::size_t kKernelsNamed = 3;

std::string someOf(const std::vector<std::string>& kernels) {
  std::vector<std::string> named;
  std::ranges::transform(std::span(kernels).first(std::min(kernels.size(), kKernelsNamed)), std::back_inserter(named),
                         briefName);
  return fmt::format("{}{}", fmt::join(named, ", "),
                     kernels.size() > named.size() ? fmt::format(" and {} more", kernels.size() - named.size()) : "");
}

Coverage coverageOfOutputs(const std::map<std::string, std::vector<VertexId>>& kernels, const Report& report) {
  Coverage coverage;
  coverage.kernels = kernels.size();
  for (const auto& [name, launches] : kernels) coverage.launches += launches.size();
  if (report.checked == 0) coverage.gaps.emplace_back("results, since no output was compared");
  std::ranges::move(gapsOfValues(report), std::back_inserter(coverage.gaps));
  if (!report.findings.empty() && report.findings.back().isHangOrFault())
    coverage.gaps.push_back("the work behind the " + nameOf(report.findings.back().kind()));
  return coverage;
}

void addGapsOfHostThreads(const Program& program, Coverage& coverage) {
  std::set<std::uint32_t> threads;
  for (const RecordedOp& op : program.graph().operations()) {
    if (op.get().isWork() && op.get().getStream() != 0) threads.insert(op.get().getThread());
  }
  if (threads.size() < 2) return;
  if (program.trace().header().getHostSyncObserved().size() == 0) {
    coverage.gaps.emplace_back(
        "other orders of the host's threads, since the trace does not hold how they synchronise");
    return;
  }
  std::size_t moved = 0;
  for (const std::uint32_t thread : movableThreads(program.graph().operations())) {
    if (moved++ < thresholds::kMostLateThreads) threads.erase(thread);
  }
  if (!threads.empty())
    coverage.gaps.push_back(fmt::format("orders in which host thread {} is late", fmt::join(threads, " or ")));
}

// One for each reason.
void addGapsOfHandOvers(Coverage& coverage, std::string_view before, std::string_view after) {
  std::map<std::string, std::vector<std::string>> kernelsOfReason;
  for (const LaunchCheck& check : coverage.handedOver) {
    if (check.blocksRun > 0) continue;
    std::vector<std::string>& kernels = kernelsOfReason[check.shortfall];
    if (std::ranges::count(kernels, check.kernel) == 0) kernels.push_back(check.kernel);
  }
  for (const auto& [reason, kernels] : kernelsOfReason) {
    coverage.gaps.push_back(fmt::format("{} {}{}. {} handed to the CPU engine: {}", before, someOf(kernels), after,
                                        kernels.size() == 1 ? "It was not" : "None was", reason));
  }
}

}  // namespace

std::vector<std::string> gapsOfValues(const Report& report) {
  std::vector<std::string> gaps;
  if (report.unchecked > 0) {
    gaps.push_back(fmt::format("{} {} behind a collective, since the trace lacks what other ranks sent", kGapOfValues,
                               counted(report.unchecked, "output")));
  }
  if (report.rounding > 0)
    gaps.push_back(fmt::format("{} {} as rounding", kGapOfValues,
                               counted(report.rounding, "output that counts", "outputs that count")));
  return gaps;
}

Coverage coverageOfReplay(const Program& program, const Report& report, const std::set<Analysis>& analyses) {
  Coverage coverage = coverageOfOutputs(program.launchesByKernel(), report);
  const bool looksForRaces = analyses.contains(Analysis::Operations) || analyses.contains(Analysis::Kernels);
  coverage.gaps.emplace_back(looksForRaces
                                 ? "other races than those of the schedule, and other orders; `fuzz` looks for them"
                                 : "races and other orders; `fuzz` looks for them");
  return coverage;
}

Coverage coverageOfCheck(const Baseline& baseline, const std::vector<LaunchCheck>& handedOver) {
  const Report& recorded = baseline.recorded().report;
  Coverage coverage = coverageOfReplay(baseline.program, recorded, {});
  coverage.handedOver = handedOver;
  addGapsOfHandOvers(coverage, "shared memory, registers and undefined uses in", "");
  const bool fails = baseline.recorded().hungOrFaulted();
  coverage.ending = fails ? "the run met a " + nameOf(recorded.findings.back().kind()) : "the trace was run to its end";
  return coverage;
}

std::set<std::string> kernelsOfOneThread(const Program& program) {
  const auto isOne = [](LaunchSize size) { return size.blocks == 1 && size.threads == 1; };
  std::set<std::string> kernels;
  for (const auto& [name, launches] : program.launchesByKernel()) {
    const bool isGivenOne = std::ranges::all_of(launches, [&](VertexId id) { return isOne(givenSizeOf(program, id)); });
    if (isGivenOne && isOne(trueSizeOf(program, launches.front()))) kernels.insert(name);
  }
  return kernels;
}

Coverage coverageOfCampaign(const Baseline& baseline, const std::set<std::string>& explored,
                            const std::vector<LaunchCheck>& handedOver) {
  const Program& program = baseline.program;
  const Levels& levels = baseline.focus.levels;
  const Capabilities& engine = baseline.engine();
  const auto kernels = program.launchesByKernel();
  Coverage coverage = coverageOfOutputs(kernels, baseline.recorded().report);

  coverage.handedOver = handedOver;
  std::set<std::string> onCpu;
  for (const LaunchCheck& check : handedOver) {
    if (check.blocksRun > 0) onCpu.insert(check.kernel);
  }
  const bool seesAllInside = engine.runsKernels && baseline.replayOptions.seesInsideKernels();
  const bool seesInside = seesAllInside || !onCpu.empty();
  std::vector<std::string> skippedLevels;
  for (std::size_t i = 0; i < kLevelNames.size(); ++i) {
    const auto level = static_cast<Level>(i);
    const bool isSearched = baseline.isWatched() && levels.has(level) && (level < Level::Blocks || seesInside);
    std::vector<std::string>& into = isSearched ? coverage.levels : skippedLevels;
    into.emplace_back(kLevelNames.at(i));
  }
  if (!skippedLevels.empty()) coverage.gaps.push_back(fmt::format("the levels {}", fmt::join(skippedLevels, ", ")));
  if (!baseline.isWatched()) return coverage;
  if (levels.has(Level::Threads)) addGapsOfHostThreads(program, coverage);

  std::vector<std::string> unwatched;
  std::vector<std::string> unopened;
  for (const auto& [name, launches] : kernels) {
    const auto hasFootprint = [&](VertexId id) { return baseline.footprints().find(program.keyOf(id)) != nullptr; };
    if (std::ranges::none_of(launches, hasFootprint)) unwatched.push_back(name);
    const bool isOpened = engine.seesThreadRaces ? baseline.focus.takes(name) : explored.contains(name);
    if ((!(isOpened && seesAllInside) && !onCpu.contains(name)) || !levels.insideKernels()) unopened.push_back(name);
  }
  coverage.kernelsWithFootprints = kernels.size() - unwatched.size();
  coverage.kernelsCheckedInside = kernels.size() - unopened.size();
  if (!unwatched.empty() && (levels.has(Level::Streams) || levels.has(Level::Threads)))
    coverage.gaps.push_back(
        fmt::format("what {} touch, so their races show only if a run changes an output", someOf(unwatched)));
  if (!seesInside || !levels.insideKernels() || kernels.empty()) return coverage;
  if (!unopened.empty()) coverage.gaps.push_back("the threads of " + someOf(unopened));
  addGapsOfHandOvers(coverage, "races inside", " that no delay brings out");
  if (!engine.seesThreadRaces && handedOver.empty())
    coverage.gaps.emplace_back("races inside kernels that no delay brings out; with PTX, --engine cpu finds them");
  return coverage;
}

}  // namespace rewarp
