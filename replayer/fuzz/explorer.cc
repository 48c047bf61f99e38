#include "replayer/fuzz/explorer.h"

#include <numeric>

#include "format/model/thresholds.h"
#include "replayer/core/launch_size.h"

namespace rewarp {
namespace {

using RuleKind = Rule::Kind;

}  // namespace

Explorer::Explorer(const Baseline& baseline, Strategy strategy, std::vector<std::vector<Rule>> hostOrders, Shard shard,
                   Explored& explored)
    : baseline_(baseline),
      program_(baseline.program),
      strategy_(strategy),
      shard_(shard),
      explored_(explored),
      orders_(program_, std::move(hostOrders), baseline.focus.levels.has(Level::Streams)) {
  if (baseline.focus.levels.has(Level::Threads)) callSwaps_.emplace(program_);
  for (auto& [name, launches] : program_.launchesByKernel()) kernels_[name].launches = std::move(launches);
  const std::set<WorkKey>& only = baseline.focus.launches;
  for (auto& [name, kernel] : kernels_) {
    std::erase_if(kernel.launches, [&](VertexId id) { return !only.empty() && !only.contains(program_.keyOf(id)); });
    if (baseline.focus.takes(name) && !kernel.launches.empty()) listPerturbations(kernel);
    if (kernel.perturbations.empty()) continue;
    explored_.uses[name].resize(kernel.perturbations.size());
    kernel.uses = explored_.uses[name];
  }
  std::erase_if(kernels_, [](const auto& entry) { return entry.second.perturbations.empty(); });
}

void Explorer::listPerturbations(KernelChoices& kernel) const {
  const bool schedulesThreads = baseline_.engine().schedulesThreads;
  const Levels& levels = baseline_.focus.levels;
  std::uint64_t blocks = 0;
  std::uint64_t threads = 0;
  bool dependent = false;
  bool issuesAsyncWork = false;
  bool hasStrongLoads = false;
  std::set<std::uint32_t> syncSites;
  std::map<Level, std::set<std::uint32_t>> contested;
  for (const VertexId id : kernel.launches) {
    blocks = std::max(blocks, volumeOf(program_.vertex(id).work.getLaunch().getGrid()));
    threads = std::max(threads, volumeOf(program_.vertex(id).work.getLaunch().getBlock()));
    dependent |= program_.primaryOf(id).has_value();
    if (const auto seen = baseline_.seen().find(program_.keyOf(id)); seen != baseline_.seen().end()) {
      issuesAsyncWork |= seen->second.issuesAsyncWork;
      hasStrongLoads |= seen->second.hasStrongLoads;
      syncSites.insert(seen->second.syncSites.begin(), seen->second.syncSites.end());
      for (const auto& [level, sites] : seen->second.contested) contested[level].insert(sites.begin(), sites.end());
    }
  }
  if (threads == 1) {  // as a kernel with __block_size__ is launched
    const LaunchSize size = trueSizeOf(program_, kernel.launches.front());
    blocks = std::max(blocks, size.blocks);
    threads = size.threads;
  }
  std::vector<Level> narrowestFirst;
  for (const auto& [level, hasSeveral] : {std::pair(Level::Lanes, threads > 1), std::pair(Level::Warps, threads > 32),
                                          std::pair(Level::Blocks, blocks > 1)}) {
    if (!levels.has(level) || !hasSeveral || !baseline_.replayOptions.seesInsideKernels()) continue;
    narrowestFirst.push_back(level);
    kernel.perturbations.push_back({schedulesThreads ? RuleKind::Shuffle : RuleKind::Delay, level});
    if (schedulesThreads) kernel.perturbations.push_back({RuleKind::Hold, level});
  }
  const auto holdAtSites = [&](Level level) {
    for (const std::uint32_t site : syncSites) {
      const bool isContested = narrowestFirst.size() > 1 && contested[level].contains(site);
      kernel.perturbations.push_back(
          {RuleKind::Hold, level, site, isContested, !isContested && level != narrowestFirst.back()});
    }
  };
  if (!narrowestFirst.empty()) holdAtSites(narrowestFirst.back());
  if (levels.has(Level::Streams) && dependent) kernel.perturbations.push_back({RuleKind::StartEarly});
  if (levels.has(Level::Streams) && schedulesThreads && orders_.streamCount() > 1 && !syncSites.empty())
    kernel.perturbations.push_back({RuleKind::Overlap});
  // A saved campaign counts uses by their place in this list, so new kinds go at its end.
  for (std::size_t i = 0; i + 1 < narrowestFirst.size(); ++i) holdAtSites(narrowestFirst[i]);
  if (issuesAsyncWork) kernel.perturbations.push_back({RuleKind::Late});
  if (hasStrongLoads && !narrowestFirst.empty()) kernel.perturbations.push_back({RuleKind::Stale});
  kernel.isContested = std::ranges::any_of(kernel.perturbations, &Perturbation::isContested);
  kernel.timesMemory = issuesAsyncWork || hasStrongLoads;
}

void Explorer::perturb(VertexId launch, const Perturbation& perturbation, std::uint64_t uses, std::uint64_t seed,
                       std::vector<Rule>& rules) const {
  const bool evenUse = uses % 2 == 0;
  const auto shape = program_.vertex(launch).work.getLaunch();
  const std::uint64_t drawn = drawFrom(seed, launch);
  Rule rule{perturbation.kind, program_.keyOf(launch)};
  if (rule.kind == RuleKind::Shuffle || rule.kind == RuleKind::Delay) {
    rule.value = drawn % UINT32_MAX;
    rule.level = perturbation.level;
    if (rule.kind == RuleKind::Delay && !evenUse) rule.sites = drawFrom(drawn);
  } else if (rule.timesMemory()) {
    // The first use goes to the extreme. Later ones draw, and shuffle the threads too.
    if (uses > 0) rule.value = 1 + drawn % UINT32_MAX;
    if (uses > 0) rules.push_back({.kind = RuleKind::Shuffle, .work = rule.work, .value = rule.value});
  } else if (rule.kind == RuleKind::Hold) {
    rule.hold.instruction = perturbation.instruction;
    // Every other time, all threads are held at the instruction, which makes a race there most likely.
    const bool all = perturbation.instruction && evenUse;
    if (perturbation.level == Level::Lanes) rule.hold.lanes = drawn >> 32;
    if (perturbation.level == Level::Blocks && !all)
      rule.hold.block = drawn % std::max<std::uint64_t>(volumeOf(shape.getGrid()), 1);
    if (perturbation.level == Level::Warps && !all)
      rule.hold.warp = drawn % std::clamp<std::uint64_t>(volumeOf(shape.getBlock()) / 32, 1, 32);
  } else if (const auto primary = program_.primaryOf(launch); rule.kind == RuleKind::StartEarly) {
    if (!primary) return;
    // The CPU engine keeps the primary at its trigger by itself.
    if (baseline_.replayOptions.patches) rules.push_back({RuleKind::Hold, program_.keyOf(*primary)});
  }
  rules.push_back(rule);
}

void Explorer::perturbKernels(std::uint64_t seed, std::vector<Rule>& rules) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, KernelChoices*>> byUse;
  for (auto& [name, kernel] : kernels_) {
    if (explored_.avoided.contains(name)) continue;
    byUse.emplace_back(std::reduce(kernel.uses.begin(), kernel.uses.end()), drawFrom(seed, kernel.launches[0]),
                       &kernel);
  }
  std::ranges::sort(byUse);
  const std::size_t most =
      baseline_.engine().schedulesThreads ? thresholds::kKernelsOfCpuRun : thresholds::kKernelsOfGpuRun;
  for (const auto& place : std::span(byUse).first(std::min(byUse.size(), most))) {
    const KernelChoices& kernel = *std::get<KernelChoices*>(place);
    const bool favoursContested = std::get<0>(place) % 2 == 0;
    std::uint64_t& uses = *std::ranges::min_element(kernel.uses, {}, [&](const std::uint64_t& one) {
      const auto index = &one - kernel.uses.data();
      const Perturbation& perturbation = kernel.perturbations[index];
      const bool isAtSite = perturbation.instruction.has_value();
      const bool isFavoured = favoursContested ? perturbation.isContested : kernel.isContested && !isAtSite;
      return std::tuple(one + (perturbation.isRemote ? 1 : 0), !isFavoured,
                        isAtSite && !isFavoured && kernel.timesMemory, drawFrom(seed, index));
    });
    const std::size_t count = kernel.launches.size();
    for (std::size_t i = 0; i < std::min(count, thresholds::kLaunchesOfKernel); ++i) {
      perturb(kernel.launches[(drawFrom(seed, count) % count + i) % count],
              kernel.perturbations[&uses - kernel.uses.data()], uses, seed, rules);
    }
    ++uses;
  }
}

WorkOrders::Order Explorer::newestOrder(std::uint64_t seed, std::uint64_t attempt) {
  const std::uint64_t candidates =
      strategy_ == Strategy::Mix
          ? std::clamp<std::uint64_t>(thresholds::kCandidatesOfAllShards / shard_.count, 1, thresholds::kCandidates)
          : 1;
  WorkOrders::Order best;
  for (std::uint64_t i = 0; i < candidates; ++i) {
    WorkOrders::Order order = orders_.draw(strategy_, drawFrom(seed, attempt, i));
    std::erase_if(order.swaps, [&](std::uint64_t swap) { return explored_.swaps.contains(swap); });
    if (i == 0 || order.swaps.size() > best.swaps.size()) best = std::move(order);
  }
  return best;
}

std::optional<std::vector<Rule>> Explorer::draw(std::uint64_t seed, const std::function<void()>& tick) {
  if (strategy_ == Strategy::Recorded || strategy_ == Strategy::Directed) return std::nullopt;
  seed = drawFrom(seed, explored_.draws * shard_.count + shard_.index);
  std::optional<std::vector<Rule>> found;
  const auto swapCalls = [&] {
    return callSwaps_ ? callSwaps_->draw(seed, shard_, explored_.schedules) : std::nullopt;
  };
  if (explored_.draws % 2 == 1 && explored_.attempts == 0) found = swapCalls();
  // Perturbations take turns, and perhaps only one has anything new left. So repeats end the search only if no kernel
  // has more than one.
  std::uint64_t turns = 1;
  for (const auto& [name, kernel] : kernels_) {
    if (!explored_.avoided.contains(name)) turns = std::max<std::uint64_t>(turns, kernel.perturbations.size());
  }
  while (!found && (turns > 1 || explored_.repeats < thresholds::kDrawsForNewOrder) &&
         explored_.attempts < thresholds::kDrawsPerShard * shard_.count * turns) {
    if (tick) tick();
    WorkOrders::Order order = newestOrder(seed, explored_.attempts);
    perturbKernels(drawFrom(seed, explored_.attempts++), order.rules);
    const std::uint64_t identity = identityOf(order.rules);
    if (!order.rules.empty() && !shard_.owns(identity)) continue;
    explored_.swaps.insert(order.swaps.begin(), order.swaps.end());
    if (!order.rules.empty() && explored_.schedules.insert(identity).second) {
      found = std::move(order.rules);
    } else {
      ++explored_.repeats;
    }
  }
  if (!found) found = swapCalls();
  ++explored_.draws;
  explored_.attempts = 0;
  explored_.repeats = 0;
  return found;
}

}  // namespace rewarp
