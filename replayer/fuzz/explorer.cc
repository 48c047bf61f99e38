#include "replayer/fuzz/explorer.h"

#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

using RuleKind = Rule::Kind;

constexpr std::uint64_t kCandidates = 4;
constexpr std::uint64_t kDrawsForNewOrder = 8;
constexpr std::size_t kLaunchesOfKernel = 4;
// A delayed launch takes milliseconds.
constexpr std::size_t kKernelsOfGpuRun = 8;
constexpr std::size_t kKernelsOfCpuRun = 64;

// Writes down each departure from the recorded order as a rule.
class Transcriber final : public Scheduler {
 public:
  Transcriber(const Program& program, std::unique_ptr<Scheduler> strategy)
      : program_(program), strategy_(std::move(strategy)) {}

  VertexId pick(std::uint64_t step, const Runnable& runnable) override {
    const VertexId picked = strategy_->pick(step, runnable);
    const VertexId usual = runnable.begin()->vertex;
    if (picked != usual && !program_.vertex(picked).work.isSharedChange()) {
      rules.push_back({RuleKind::Before, program_.keyOf(picked), program_.keyOf(usual)});
    }
    return picked;
  }

  std::vector<Rule> rules;

 private:
  const Program& program_;
  std::unique_ptr<Scheduler> strategy_;
};

}  // namespace

Explorer::Explorer(const Survey& survey, Strategy strategy, std::vector<std::vector<Rule>> hostOrders)
    : survey_(survey), program_(survey.program), strategy_(strategy), hostOrders_(std::move(hostOrders)) {
  std::set<std::uint32_t> streams;
  for (VertexId id = 0; id < program_.size(); ++id) {
    if (!program_.isChoice(id)) continue;
    sites_[program_.keyOf(id)] = hash64(bytesOfText(siteKeyOf(program_, id)));
    streams.insert(program_.vertex(id).op->get().getStream());
    if (program_.vertex(id).work.isLaunch()) kernels_[program_.kernelName(id)].launches.push_back(id);
  }
  streams_.assign(streams.begin(), streams.end());
  for (auto& [name, kernel] : kernels_) {
    if (survey.focus.takes(name)) listTreatments(kernel);
  }
  std::erase_if(kernels_, [](const auto& entry) { return entry.second.treatments.empty(); });
}

void Explorer::listTreatments(KernelChoices& kernel) const {
  const bool onCpu = survey_.lab.engine == LabOptions::Engine::Cpu;
  const Levels& levels = survey_.focus.levels;
  std::uint64_t blocks = 0;
  std::uint64_t threads = 0;
  bool dependent = false;
  std::set<std::uint32_t> syncSites;
  for (const VertexId id : kernel.launches) {
    blocks = std::max(blocks, volumeOf(program_.vertex(id).work.getLaunch().getGrid()));
    threads = std::max(threads, volumeOf(program_.vertex(id).work.getLaunch().getBlock()));
    dependent |= program_.primaryOf(id).has_value();
    if (const auto seen = survey_.seen().find(program_.keyOf(id)); seen != survey_.seen().end()) {
      syncSites.insert(seen->second.syncSites.begin(), seen->second.syncSites.end());
    }
  }
  std::optional<Level> widest;
  for (const auto& [level, hasSeveral] : {std::pair(Level::Lanes, threads > 1), std::pair(Level::Warps, threads > 32),
                                          std::pair(Level::Blocks, blocks > 1)}) {
    if (!levels.has(level) || !hasSeveral || (!onCpu && !survey_.lab.patches)) continue;
    widest = level;
    kernel.treatments.push_back({onCpu ? RuleKind::Shuffle : RuleKind::Delay, level});
    if (onCpu) kernel.treatments.push_back({RuleKind::Hold, level});
  }
  if (widest) {
    for (const std::uint32_t site : syncSites) kernel.treatments.push_back({RuleKind::Hold, *widest, site});
  }
  if (!levels.has(Level::Streams)) return;
  if (dependent) kernel.treatments.push_back({RuleKind::StartEarly});
  if (onCpu && streams_.size() > 1 && !syncSites.empty()) kernel.treatments.push_back({RuleKind::Overlap});
}

void Explorer::treat(VertexId launch, const Treatment& treatment, std::uint64_t seed, std::vector<Rule>& rules) const {
  const auto shape = program_.vertex(launch).work.getLaunch();
  const std::uint64_t drawn = drawFrom(seed, launch);
  Rule rule{treatment.kind, program_.keyOf(launch)};
  if (rule.kind == RuleKind::Shuffle || rule.kind == RuleKind::Delay) {
    rule.value = drawn % UINT32_MAX, rule.level = treatment.level;
    if (rule.kind == RuleKind::Delay && treatment.uses % 2 != 0) rule.sites = drawFrom(drawn);
  } else if (rule.kind == RuleKind::Hold) {
    rule.hold.instruction = treatment.instruction;
    // At a site all stop the first time, which opens its window widest.
    const bool all = treatment.instruction && treatment.uses % 2 == 0;
    if (treatment.level == Level::Lanes) rule.hold.lanes = drawn >> 32;
    if (treatment.level == Level::Blocks && !all)
      rule.hold.block = drawn % std::max<std::uint64_t>(volumeOf(shape.getGrid()), 1);
    if (treatment.level == Level::Warps && !all)
      rule.hold.warp = drawn % std::clamp<std::uint64_t>(volumeOf(shape.getBlock()) / 32, 1, 32);
  } else if (const auto primary = program_.primaryOf(launch); rule.kind == RuleKind::StartEarly) {
    if (!primary) return;
    // The CPU engine keeps the primary at its trigger by itself.
    if (survey_.lab.patches) rules.push_back({RuleKind::Hold, program_.keyOf(*primary)});
  }
  rules.push_back(rule);
}

void Explorer::treatKernels(std::uint64_t seed, std::vector<Rule>& rules) {
  std::vector<KernelChoices*> kernels;
  kernels.reserve(kernels_.size());
  for (auto& [name, kernel] : kernels_) kernels.push_back(&kernel);
  std::ranges::sort(kernels, {}, [&](const KernelChoices* kernel) {
    return std::pair(kernel->uses, drawFrom(seed, kernel->launches[0]));
  });
  const std::size_t most = survey_.lab.engine == LabOptions::Engine::Cpu ? kKernelsOfCpuRun : kKernelsOfGpuRun;
  for (KernelChoices* kernel : std::span(kernels).first(std::min(kernels.size(), most))) {
    Treatment& treatment = *std::ranges::min_element(kernel->treatments, {}, [&](const Treatment& one) {
      return std::pair(one.uses, drawFrom(seed, &one - kernel->treatments.data()));
    });
    const std::size_t count = kernel->launches.size();
    for (std::size_t i = 0; i < std::min(count, kLaunchesOfKernel); ++i) {
      treat(kernel->launches[(drawFrom(seed, count) % count + i) % count], treatment, seed, rules);
    }
    ++treatment.uses, ++kernel->uses;
  }
}

std::vector<Rule> Explorer::orderOfWork(std::uint64_t seed, std::set<std::uint64_t>& swaps) const {
  std::vector<Rule> rules = hostOrders_[drawFrom(seed, 1) % 2 == 0 ? 0 : drawFrom(seed, 2) % hostOrders_.size()];
  for (const Rule& rule : rules) swaps.insert(drawFrom(rule.value));
  if (streams_.empty() || (rules.empty() && !survey_.focus.levels.has(Level::Streams))) return rules;
  const std::optional<Program> reordered = program_.reordered(rules);
  const Program& program = reordered ? *reordered : program_;
  constexpr std::array kMixed = {Strategy::Serial, Strategy::Random, Strategy::Pct, Strategy::Pct, Strategy::Starve};
  const Strategy strategy = strategy_ == Strategy::Mix ? kMixed.at(drawFrom(seed, 3) % kMixed.size()) : strategy_;
  const auto siteAt = [&](VertexId id) { return sites_.at(program.keyOf(id)); };
  const Rule starving{.kind = RuleKind::HoldStream, .value = streams_[drawFrom(seed, 4) % streams_.size()]};
  Transcriber order(program, strategy == Strategy::Serial   ? serialScheduler(program, seed)
                             : strategy == Strategy::Random ? randomScheduler(seed)
                             : strategy == Strategy::Pct    ? pctScheduler(program, seed, siteAt)
                                                            : ruledScheduler(program, {starving}));
  dryRun(program, order);
  for (const Rule& rule : order.rules) swaps.insert(drawFrom(sites_.at(rule.work), sites_.at(rule.other)));
  rules.insert(rules.end(), order.rules.begin(), order.rules.end());
  return rules;
}

std::optional<std::vector<Rule>> Explorer::draw(std::uint64_t seed) {
  if (strategy_ == Strategy::Recorded || strategy_ == Strategy::Directed) return std::nullopt;
  for (std::uint64_t attempt = 0; attempt < kDrawsForNewOrder; ++attempt) {
    std::vector<Rule> best;
    std::set<std::uint64_t> bestSwaps;
    for (std::uint64_t i = 0; i < (strategy_ == Strategy::Mix ? kCandidates : 1); ++i) {
      std::set<std::uint64_t> swaps;
      std::vector<Rule> rules = orderOfWork(drawFrom(seed, attempt, i), swaps);
      std::erase_if(swaps, [&](std::uint64_t swap) { return seenSwaps_.contains(swap); });
      if (i == 0 || swaps.size() > bestSwaps.size()) best = std::move(rules), bestSwaps = std::move(swaps);
    }
    seenSwaps_.merge(bestSwaps);
    treatKernels(drawFrom(seed, attempt), best);
    const std::uint64_t identity = hash64(bytesOfText(formatSchedule(scheduleOf(best))));
    if (!best.empty() && seenSchedules_.insert(identity).second) return best;
  }
  return std::nullopt;
}

}  // namespace rewarp
