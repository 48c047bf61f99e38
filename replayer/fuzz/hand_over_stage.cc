#include "replayer/fuzz/hand_over_stage.h"

#include <fmt/format.h>

#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/fuzz/block_sample.h"
#include "replayer/fuzz/trial_runs.h"
#include "replayer/run/hand_over_code.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp {
namespace {

class HandOverStage {
 public:
  HandOverStage(const Baseline& baseline, RunExecutor& gpu, const CampaignOptions& options,
                const Suppressions& suppressions, CampaignState::HandedOver& found)
      : baseline_(baseline),
        program_(baseline.program),
        gpu_(gpu),
        options_(options),
        suppressions_(suppressions),
        found_(found) {}

  void run() {
    const std::vector<WorkKey> picked = pickLaunches();
    if (picked.empty()) return;
    share_ = options_.handOverTime / thresholds::kTimePerFirstRunOfHandOvers / std::ssize(picked);
    const std::vector<HandOver> handOvers = chooseBlocks(picked);
    if (!handOvers.empty()) fuzz(handOvers);
  }

 private:
  struct OutOfTime {};
  using Clock = std::chrono::steady_clock;

  LaunchCheck& checkOf(WorkKey launch) { return *std::ranges::find(found_.checks, launch, &LaunchCheck::launch); }

  // Why no launch of the kernel is handed over, or empty.
  std::string obstacleTo(std::uint32_t function, const std::string& name, HandOverCode& code) const {
    if (!options_.focus.takes(name)) return "--kernels leaves it out";
    if (options_.focus.kernels.empty() && code.isOfLibrary(function))
      return "it is a library's, and --kernels does not name it";
    return code.refusalOf(function);
  }

  // Makes a check for each kernel that stays on the GPU, and for each shape of the others. Returns the launches to hand
  // over: every kernel gets its first before any gets its second.
  std::vector<WorkKey> pickLaunches() {
    using Shapes = std::tuple<cpu::Shape, cpu::Shape, cpu::Shape, std::uint32_t>;
    HandOverCode code(program_);
    std::map<std::uint32_t, std::string> obstacles;
    std::map<std::pair<std::uint32_t, Shapes>, std::size_t> places;
    std::map<std::string, std::size_t> shapesOfKernel;
    std::vector<std::pair<std::size_t, WorkKey>> ranked;
    for (VertexId id = 0; id < program_.size(); ++id) {
      if (!program_.vertex(id).work.isLaunch()) continue;
      if (options_.tick) options_.tick();
      const auto launch = program_.vertex(id).work.getLaunch();
      const auto [obstacle, isNewKernel] = obstacles.try_emplace(launch.getFunction());
      if (isNewKernel) obstacle->second = obstacleTo(launch.getFunction(), program_.kernelName(id), code);
      const Shapes shapes{cpu::shapeOf(launch.getGrid()), cpu::shapeOf(launch.getBlock()),
                          cpu::shapeOf(launch.getCluster()), launch.getSharedBytes()};
      const auto [place, isNew] = places.try_emplace(
          {launch.getFunction(), obstacle->second.empty() ? shapes : Shapes()}, found_.checks.size());
      if (isNew) {
        found_.checks.push_back({.kernel = program_.kernelName(id),
                                 .launch = program_.keyOf(id),
                                 .blocks = volumeOf(launch.getGrid()),
                                 .shortfall = obstacle->second});
      }
      LaunchCheck& check = found_.checks[place->second];
      ++check.alike;
      if (!isNew || !check.shortfall.empty()) continue;
      const Span* span = findSpan(baseline_.recorded().spans, check.launch);
      if (span == nullptr || span->end == UINT64_MAX) {
        check.shortfall = "the recorded order does not get to its end";
      } else if (span->waited) {
        check.shortfall = "it waits for other work";
      } else {
        check.shortfall = "the time did not allow it";
        ranked.emplace_back(shapesOfKernel[check.kernel]++, check.launch);
      }
    }
    std::ranges::sort(ranked);
    const auto picked = ranked | std::views::take(thresholds::kMostHandOvers) | std::views::values;
    return {picked.begin(), picked.end()};
  }

  // Of the launches that have stakes. A GPU without patches finds none.
  Observations findRivals(const WatchList& stakes) {
    if (!stakes.any() || !baseline_.replayOptions.seesInsideKernels()) return {};
    return gpu_.tryRun({{}, stakes}).seen;
  }

  // How many clusters fit the launch's share. Two at least, unless not even one got to its end in time.
  std::uint64_t clustersInTime(const HandOverResult& first) const {
    if (!first.shortfall.empty() && first.took > share_ / 2) return 1;
    return std::max<std::uint64_t>(share_ / std::max(first.took, Duration(1)), 2);
  }

  std::vector<HandOver> chooseBlocks(const std::vector<WorkKey>& picked) {
    std::vector<HandOver> handOvers(picked.size());
    std::ranges::transform(picked, handOvers.begin(), [](WorkKey launch) { return HandOver{launch, {0}}; });
    TrialRuns firstClusters(gpu_, handOvers);
    firstClusters.longestTrial = share_ / 2;
    const Outcome outcome = firstClusters.tryRun({{}, {{.footprint = Watch::Grain::Exact, .threadRaces = true}}});

    handOvers.clear();
    WatchList stakes;
    std::vector<const HandOverResult*> sampled;
    for (const auto& [launch, trial] : firstClusters.trials()) {
      if (!trial.first || trial.first->blocksRun == 0) {
        checkOf(launch).shortfall = trial.first     ? trial.first->shortfall
                                    : outcome.error ? outcome.error->message
                                                    : "the run did not get there";
        continue;
      }
      const HandOverResult& first = *trial.first;
      const std::uint64_t clusters = clustersInTime(first);
      const Footprint* footprint = outcome.footprints.find(launch);
      // A first cluster that is stuck, or still polls when its time is up, may need all the others.
      const bool polls = footprint != nullptr && !(*footprint)[Touch::ATOMIC_READ].empty();
      const bool needsOthers = !first.shortfall.empty() && (clusters > 1 || polls);
      if (needsOthers || clusters >= cpu::volumeOf(first.grid) / first.blocksRun) {
        handOvers.push_back({launch});
        continue;
      }
      sampled.push_back(&first);
      if (footprint != nullptr && clusters > 1) stakes.instead[launch].stakes = stakesOf(*footprint);
    }
    std::ranges::move(drawSamples(sampled, findRivals(stakes)), std::back_inserter(handOvers));
    return handOvers;
  }

  // Each is run once, unwatched, to see whether it waits for blocks that it lacks.
  std::vector<HandOver> drawSamples(const std::vector<const HandOverResult*>& firsts, Observations seen) {
    std::vector<HandOver> samples;
    RunRequest request;
    for (const HandOverResult* first : firsts) {
      const std::uint64_t clusters = std::min<std::uint64_t>(clustersInTime(*first), thresholds::kLargestSample);
      samples.push_back({first->launch, sampleOfBlocks(*first, seen[first->launch].rivals, clusters)});
      if (clusters > 1) request.schedule.handOvers.push_back(samples.back());
    }
    TrialRuns runs(gpu_, samples);
    runs.longestTrial = share_;
    runs.tryRun(request);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const std::optional<HandOverResult>& result = runs.trials().at(samples[i].launch).first;
      if (result && !result->shortfall.empty()) samples[i].blocks = leadingBlocks(*firsts[i], samples[i].blocks.size());
    }
    return samples;
  }

  void fuzz(const std::vector<HandOver>& handOvers) {
    ReplayOptions replayOptions = baseline_.replayOptions;
    replayOptions.engine = EngineKind::HandOver;
    replayOptions.patches = false;
    replayOptions.patchesOnDemand = false;
    CampaignOptions options = options_;
    options.handOverTime = {};
    options.batch = 1;
    options.onRun = nullptr;
    for (const Level level : {Level::Threads, Level::Streams})
      options.focus.levels.chosen.reset(static_cast<std::size_t>(level));
    for (const HandOver& handOver : handOvers) options.focus.launches.insert(handOver.launch);
    // Drawing new orders ends first, so that what was found can still be confirmed and shrunk.
    options.tick = [&] {
      if (options_.tick) options_.tick();
      if (Clock::now() - began_ > options_.handOverTime) throw OutOfTime();
    };
    TrialRuns runs(gpu_, handOvers);
    runs.beforeRuns = [&] {
      // The estimate was rough, and a launch that is given up cannot be compared. Steering slows it further.
      const bool isFirst = runs.longestTrial == Duration();
      runs.longestTrial = isFirst ? 2 * share_ : options_.handOverTime;
      if (!isFirst && Clock::now() - began_ > 2 * options_.handOverTime) throw OutOfTime();
    };
    Campaign campaign(program_, runs, replayOptions, options, suppressions_);
    std::exception_ptr interruption;
    try {
      campaign.run();
    } catch (const OutOfTime&) {
      interruption = nullptr;
    } catch (const Error& error) {
      found_.notes.push_back(fmt::format("the CPU engine's checks were given up: {}", error.what()));
    } catch (...) {
      interruption = std::current_exception();
    }
    adopt(campaign.report(), runs.trials());
    if (interruption) std::rethrow_exception(interruption);
  }

  // Triton's compiler has several warps store one value, in reductions and when it changes a layout. It also lets spare
  // warps repeat the loads of others. No line of the program could fix either.
  void noteRacesOfCompiler(std::vector<Finding>& findings) {
    turnIntoNote(findings, &Finding::storesSameValue, "all threads store the same value");
    turnIntoNote(findings, &Finding::isReadUnused, "the warps that read write nothing afterwards");
  }

  void turnIntoNote(std::vector<Finding>& findings, bool (Finding::*isHarmless)() const, std::string_view why) {
    std::set<std::string> kernels;
    std::erase_if(findings, [&](const Finding& finding) {
      if (!(finding.*isHarmless)() || finding.certainty == Certainty::Confirmed) return false;
      kernels.insert(briefName(finding.sites.front().kernel));
      return true;
    });
    if (kernels.empty()) return;
    found_.notes.push_back(fmt::format("not reported: races in which {}, in {}", why, fmt::join(kernels, ", ")));
  }

  void adopt(Report report, const std::map<WorkKey, TrialRuns::Trial>& trials) {
    for (const auto& [launch, trial] : trials) {
      if (!trial.first) continue;
      LaunchCheck& check = checkOf(launch);
      check.blocks = std::max(check.blocks, cpu::volumeOf(trial.first->grid));
      check.blocksRun = trial.first->blocksRun;
      check.orders = trial.orders;
      check.shortfall = trial.first->shortfall;
    }
    noteRacesOfCompiler(report.findings);
    for (Finding& finding : report.findings) {
      Schedule& schedule = finding.reproducer.schedule;
      for (const auto& [launch, trial] : trials) {
        if (std::ranges::count(schedule.rules, launch, &Rule::work) == 0 &&
            std::ranges::count(finding.sites, launch, &Site::work) == 0)
          continue;
        schedule.handOvers.push_back(trial.handOver);
        // With no race to show for it, the blocks that were left out might have made up for the difference.
        if (finding.kind() == FindingKind::OrderDependent && !trial.handOver.blocks.empty())
          finding.certainty = Certainty::Possible;
      }
    }
    found_.findings = std::move(report.findings);
    std::ranges::move(report.notes, std::back_inserter(found_.notes));
  }

  const Baseline& baseline_;
  const Program& program_;
  RunExecutor& gpu_;
  const CampaignOptions& options_;
  const Suppressions& suppressions_;
  CampaignState::HandedOver& found_;
  Clock::time_point began_ = Clock::now();
  Duration share_{};  // of each launch, for one run
};

}  // namespace

void handOverLaunches(const Baseline& baseline, RunExecutor& gpu, const CampaignOptions& options,
                      const Suppressions& suppressions, CampaignState::HandedOver& found) {
  found = {};
  HandOverStage(baseline, gpu, options, suppressions, found).run();
}

}  // namespace rewarp
