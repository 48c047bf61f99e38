#include "replayer/values/unwritten_reads.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/data_flow.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/fill_runs.h"
#include "replayer/values/refills.h"

namespace rewarp {
namespace {

// Later launches get an exact footprint only if they come before the first harm.
constexpr std::size_t kFewestExactLaunches = 5000;
constexpr std::size_t kReadsOfSuspect = 2;
// Each takes runs of the whole trace.
constexpr std::size_t kMostSuspectsTried = 16;

// The buffers that one line makes and another reads, with the first few of those reads.
struct SuspectBuffers {
  std::vector<const FreshBuffer*> buffers;
  std::vector<UnwrittenRead> reads;
  std::vector<VertexId> readers;
  std::optional<UnwrittenRead> use{};  // the first of those that depends on the bytes
};

class UnwrittenReadCheck {
 public:
  UnwrittenReadCheck(const CheckContext& context, CheckResult& result)
      : context_(context),
        program_(context.program),
        result_(result),
        order_(workInOrder(context)),
        buffers_(freshBuffersOf(context, order_)),
        contributions_(context, order_) {}

  void run() {
    std::vector<const FreshBuffer*> all(buffers_.size());
    std::ranges::transform(buffers_, all.begin(), [](const FreshBuffer& buffer) { return &buffer; });
    if (all.empty()) return;
    const FillEffect effect = tryFills(context_, contributions_, all);
    if (!effect.error.empty()) result_.gaps.push_back("uninitialised memory, since a run was lost: " + effect.error);
    if (!effect.any()) return;
    takeExactFootprints(effect.first());
    collectReads();
    findUses();
    const bool isExplained = confirmUses();
    const bool isOnlyPassedOn = download_ && !effect.failure && (effect.isVerbatim || effect.outputs.empty());
    if (!isExplained && !isOnlyPassedOn) {
      result_.gaps.push_back(
          fmt::format("a read of uninitialised memory that could not be named: with other contents in fresh memory, {}",
                      describeEffect(effect)));
    } else if (!isExplained) {
      result_.notes.push_back(
          fmt::format("{} {} {} that nothing wrote, of {}", siteOf(program_, download_->work).description,
                      program_.vertex(download_->work).work.isCopy() ? "downloads" : "sends",
                      counted(download_->bytes.size(), "byte"), describeBuffer(*download_->buffer)));
    }
  }

 private:
  void takeExactFootprints(OpId firstHarm) {
    std::vector<VertexId> launches;
    for (const VertexId work : order_) {
      const WorkUse use = useBy(context_, work);
      const bool isEarly = program_.vertex(work).op->id <= firstHarm || launches.size() < kFewestExactLaunches;
      if (isEarly && use.isCoarse && use.isSmall()) launches.push_back(work);
    }
    exact_ = exactFootprintsOf(context_, launches);
  }

  std::uint64_t lineOf(const FreshBuffer& buffer) {
    if (buffer.block == nullptr) return keys_.of(program_, buffer.work).hash;
    return drawFrom(buffer.block->site, buffer.block->pythonSite);
  }

  void collectReads() {
    std::map<std::uint64_t, std::size_t> places;
    forEachUnwrittenRead(context_, order_, buffers_, exact_, [&](UnwrittenRead read) {
      if (!program_.vertex(read.work).work.isLaunch()) {
        const Work::Reader work = program_.vertex(read.work).work;
        if (!download_ && (work.isCopy() || work.isCollectives())) download_ = std::move(read);
        return;
      }
      // One line of Python makes many buffers, each for its own kernel.
      const std::uint64_t reader = keys_.of(program_, read.work).hash;
      const auto [place, isNew] = places.try_emplace(drawFrom(lineOf(*read.buffer), reader), suspects_.size());
      SuspectBuffers& suspect = isNew ? suspects_.emplace_back() : suspects_[place->second];
      suspect.readers.push_back(read.work);
      if (suspect.buffers.empty() || suspect.buffers.back() != read.buffer) suspect.buffers.push_back(read.buffer);
      if (suspect.reads.size() < kReadsOfSuspect) suspect.reads.push_back(std::move(read));
    });
  }

  // A launch is run again for one of its reads at a time.
  void findUses() {
    while (true) {
      std::vector<SuspectBuffers*> tried;
      std::vector<DoubtfulRead> refills;
      std::set<VertexId> launches;
      for (SuspectBuffers& suspect : suspects_) {
        if (suspect.use || suspect.reads.empty() || !launches.insert(suspect.reads.front().work).second) continue;
        tried.push_back(&suspect);
        refills.push_back({useBy(context_, suspect.reads.front().work, exact_), suspect.reads.front().bytes});
      }
      if (tried.empty()) return;
      const std::vector<Dependence> found = tryRefills(context_, refills);
      for (std::size_t i = 0; i < tried.size(); ++i) {
        if (found[i] != Dependence::None) tried[i]->use = tried[i]->reads.front();
        tried[i]->reads.erase(tried[i]->reads.begin());
      }
    }
  }

  // True if any had an effect.
  bool confirmUses() {
    std::erase_if(suspects_, [](const SuspectBuffers& suspect) { return !suspect.use; });
    if (suspects_.size() > kMostSuspectsTried) {
      result_.gaps.push_back(
          fmt::format("{} of bytes that nothing wrote", counted(suspects_.size() - kMostSuspectsTried, "more read")));
      suspects_.resize(kMostSuspectsTried);
    }
    const DataFlow flow(program_, context_.watched.footprints);
    std::set<const FreshBuffer*> explained;
    for (const SuspectBuffers& suspect : suspects_) {
      if (!suspect.use || explained.contains(suspect.use->buffer)) continue;
      FillEffect effect = tryFills(context_, contributions_, withAllocations(suspect.buffers));
      // The same bytes may also go to an output by another way.
      DataFlow::Sources sources;
      for (const VertexId reader : suspect.readers) sources[reader] = flow.writtenBy(reader);
      const std::map<OpId, VertexId> reached = flow.outputsOf(sources);
      std::erase_if(effect.outputs, [&](OpId output) { return !reached.contains(output); });
      if (!effect.any()) continue;
      explained.insert(suspect.buffers.begin(), suspect.buffers.end());
      report(*suspect.use, suspect.readers.size(), effect);
    }
    return !explained.empty();
  }

  // With a stream-ordered allocator, a block is filled as the allocation that it is.
  std::vector<const FreshBuffer*> withAllocations(std::vector<const FreshBuffer*> buffers) const {
    std::set<std::pair<std::uint64_t, std::uint64_t>> rooms;
    for (const FreshBuffer* buffer : buffers) {
      if (buffer->block != nullptr) rooms.emplace(buffer->block->room.begin, buffer->block->room.end);
    }
    for (const FreshBuffer& buffer : buffers_) {
      if (buffer.block == nullptr && rooms.contains({buffer.bytes.begin, buffer.bytes.end})) buffers.push_back(&buffer);
    }
    return buffers;
  }

  void report(const UnwrittenRead& use, std::uint64_t count, const FillEffect& effect) {
    // What lies outside a block is seldom written either.
    const auto isOverrun = [&](const Finding& known) {
      return known.kind() != FindingKind::Uninitialised && known.sites.front().kernel == program_.kernelName(use.work);
    };
    if (use.buffer->block == nullptr && std::ranges::any_of(result_.findings, isOverrun)) return;
    const std::string kernel = briefName(program_.kernelName(use.work));
    const std::string buffer = describeBuffer(*use.buffer);
    // The elements of a tensor have no padding.
    if (effect.isVerbatim && effect.reductions.empty() &&
        (use.buffer->block == nullptr || use.buffer->block->type == ElementType::UNKNOWN)) {
      result_.notes.push_back(
          fmt::format("{} copies bytes that nothing wrote from {} to an output; they may be padding", kernel, buffer));
      return;
    }
    const Range first = use.bytes.ranges().front();
    Finding finding;
    finding.sites = sitesOf(context_, {{use.work, first.begin, false}});
    finding.key =
        fmt::format("{} {}", nameOf(FindingKind::Uninitialised), keyOfAccess(program_, finding.sites.front()));
    if (std::ranges::count(result_.findings, finding.key, &Finding::key) > 0) return;
    finding.details =
        UninitialisedDetails{{first, false, allocationAt(program_, first.begin, program_.vertex(use.work).op->id)},
                             {"with other contents there, " + describeEffect(effect)}};
    finding.summary =
        fmt::format("{} uses {} that nothing wrote, of {}", kernel, counted(use.bytes.size(), "byte"), buffer);
    finding.fix = "clear the buffer where it is made, as torch.zeros or cudaMemset do, or write all that is read";
    finding.occurrences.count = count;
    result_.findings.push_back(std::move(finding));
  }

  std::string describeBuffer(const FreshBuffer& buffer) const {
    if (buffer.block != nullptr) return program_.blocks().describe(*buffer.block);
    return fmt::format("the {} from {}", formatBytes(buffer.bytes.size()), siteOf(program_, buffer.work).description);
  }

  std::string describeEffect(const FillEffect& effect) const {
    if (effect.failure)
      return fmt::format("the run ends in a {}: {}", nameOf(effect.failure->kind()), effect.failure->summary);
    const std::optional<VertexId> id = program_.find({effect.first()});
    const std::string first = id ? siteOf(program_, *id).description : nameOf(WorkKey{effect.first()});
    if (effect.outputs.empty()) return "the rank gives other values to " + first;
    return fmt::format("{} {}, first that of {}", effect.outputs.size(),
                       effect.outputs.size() == 1 ? "output changes" : "outputs change", first);
  }

  const CheckContext& context_;
  const Program& program_;
  CheckResult& result_;
  std::vector<VertexId> order_;
  std::vector<FreshBuffer> buffers_;
  Contributions contributions_;
  SiteKeys keys_;
  Footprints exact_;
  std::vector<SuspectBuffers> suspects_;
  std::optional<UnwrittenRead> download_;  // the first, which may also be a collective's
};

}  // namespace

void checkUnwrittenReads(const CheckContext& context, CheckResult& result) {
  if (!context.wants(Analysis::Uninitialised) || context.engine().seesEveryAccess) return;
  if (context.watched.hungOrFaulted()) {
    result.gaps.emplace_back("uninitialised memory, since the run does not get to its end");
  } else {
    UnwrittenReadCheck(context, result).run();
  }
}

}  // namespace rewarp
