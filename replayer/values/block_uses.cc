#include "replayer/values/block_uses.h"

#include <fmt/format.h>

#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/misuse_findings.h"
#include "replayer/values/refills.h"
#include "replayer/values/stored_pointers.h"

namespace rewarp {
namespace {

class BlockUseCheck {
 public:
  BlockUseCheck(const CheckContext& context, CheckResult& result)
      : context_(context), program_(context.program), result_(result), finder_(context) {}

  void run() {
    collect();
    followStoredPointers();
    dropUnusedReads();
    makeExact();
    describe();
  }

 private:
  // A loop makes the same misuse at every turn.
  std::uint64_t likenessOf(const Misuse& misuse) {
    return drawFrom(keys_.of(program_, misuse.work).hash, misuse.block->site, misuse.block->pythonSite, misuse.isStale,
                    misuse.writes, misuse.isAdjacent, misuse.block->room.holds(firstByteOf(misuse)));
  }

  bool isWanted(const Misuse& misuse) const {
    return context_.wants(misuse.isStale ? Analysis::Lifetime : Analysis::Bounds);
  }

  // Keeps the first and the last of those that are alike.
  void collect() {
    std::map<std::uint64_t, std::size_t> lastOfLikeness;
    for (const VertexId work : workInOrder(context_)) {
      for (Misuse& misuse : finder_.misusesIn(useBy(context_, work))) {
        const std::uint64_t likeness = likenessOf(misuse);
        if (++counts_[likeness] > 2) {
          misuses_[lastOfLikeness[likeness]] = std::move(misuse);
        } else {
          lastOfLikeness[likeness] = misuses_.size();
          misuses_.push_back(std::move(misuse));
        }
      }
    }
  }

  // Looks at the same work again, with what is known by now.
  void refind(const std::set<VertexId>& works, const Footprints& exact) {
    std::set<std::pair<VertexId, bool>> before;
    for (const Misuse& misuse : misuses_) before.emplace(misuse.work, misuse.writes);
    std::erase_if(misuses_, [&](const Misuse& misuse) { return works.contains(misuse.work); });
    for (const VertexId work : works) {
      for (Misuse& misuse : finder_.misusesIn(useBy(context_, work, exact), stored_[work])) {
        const bool wasDropped = !misuse.writes && unusedReads_.contains({work, misuse.block});
        if (isWanted(misuse) && !wasDropped && before.contains({work, misuse.writes}))
          misuses_.push_back(std::move(misuse));
      }
    }
  }

  void followStoredPointers() {
    std::vector<Misuse> doubtful;
    std::ranges::copy_if(misuses_, std::back_inserter(doubtful),
                         [&](const Misuse& misuse) { return mayFollowStoredPointer(program_, misuse); });
    stored_ = findStoredPointers(context_, doubtful);
    std::set<VertexId> searched;
    for (const Misuse& misuse : doubtful) {
      if (stored_.contains(misuse.work)) {
        searched.insert(misuse.work);
      } else {
        noteGap("whether {} may reach other blocks than those of its parameters", misuse);
        std::erase_if(misuses_,
                      [&](const Misuse& one) { return one.work == misuse.work && one.block == misuse.block; });
      }
    }
    // The first run did not watch the ends of the blocks that these pointers lead to.
    std::vector<VertexId> small;
    std::ranges::copy_if(searched, std::back_inserter(small),
                         [&](VertexId work) { return useBy(context_, work).isSmall(); });
    refind(searched, exactFootprintsOf(context_, small));
    std::erase_if(misuses_, [&](const Misuse& misuse) { return !isWanted(misuse); });
  }

  // A launch is run again for one of its blocks at a time.
  void dropUnusedReads() {
    std::vector<const Misuse*> open;
    for (const Misuse& misuse : misuses_) {
      if (!misuse.writes && !misuse.isStale && program_.vertex(misuse.work).work.isLaunch()) open.push_back(&misuse);
    }
    while (!open.empty()) {
      std::vector<const Misuse*> tried;
      std::vector<DoubtfulRead> refills;
      std::erase_if(open, [&](const Misuse* misuse) {
        if (std::ranges::count(tried, misuse->work, &Misuse::work) > 0) return false;
        tried.push_back(misuse);
        DoubtfulRead& refill = refills.emplace_back(DoubtfulRead{useBy(context_, misuse->work), misuse->bytes});
        refill.use.written = refill.use.written.without(refill.bytes);
        return true;
      });
      const std::vector<Dependence> found = tryRefills(context_, refills);
      for (std::size_t i = 0; i < tried.size(); ++i) {
        if (found[i] == Dependence::Unknown) noteGap("whether {} uses what it reads outside a block", *tried[i]);
        if (found[i] <= Dependence::None) unusedReads_.emplace(tried[i]->work, tried[i]->block);
      }
    }
    std::erase_if(misuses_,
                  [&](const Misuse& one) { return !one.writes && unusedReads_.contains({one.work, one.block}); });
  }

  void makeExact() {
    std::vector<VertexId> works(misuses_.size());
    std::ranges::transform(misuses_, works.begin(), &Misuse::work);
    const Footprints exact = exactFootprintsOf(context_, works);
    std::erase_if(works, [&](VertexId work) { return exact.find(program_.keyOf(work)) == nullptr; });
    refind({works.begin(), works.end()}, exact);
  }

  void describe() {
    std::ranges::stable_sort(misuses_, {}, [](const Misuse& misuse) { return std::pair(!misuse.writes, misuse.work); });
    std::vector<TouchedByte> bytes;
    bytes.reserve(misuses_.size());
    for (const Misuse& misuse : misuses_) bytes.push_back({misuse.work, firstByteOf(misuse), misuse.writes});
    const std::vector<Site> sites = sitesOf(context_, bytes);
    for (std::size_t i = 0; i < misuses_.size(); ++i) {
      Finding finding = describeMisuse(program_, misuses_[i], sites[i]);
      finding.occurrences.count = std::max<std::uint64_t>(counts_[likenessOf(misuses_[i])], 1);
      if (std::ranges::count(result_.findings, finding.key, &Finding::key) == 0)
        result_.findings.push_back(std::move(finding));
    }
  }

  void noteGap(fmt::format_string<std::string> text, const Misuse& misuse) {
    std::string gap = fmt::format(text, briefName(program_.kernelName(misuse.work)));
    if (std::ranges::count(result_.gaps, gap) == 0) result_.gaps.push_back(std::move(gap));
  }

  const CheckContext& context_;
  const Program& program_;
  CheckResult& result_;
  MisuseFinder finder_;
  SiteKeys keys_;
  std::vector<Misuse> misuses_;
  std::map<std::uint64_t, std::uint64_t> counts_;  // by likeness
  std::map<VertexId, std::vector<std::uint64_t>> stored_;
  std::set<std::pair<VertexId, const Block*>> unusedReads_;
};

}  // namespace

void checkUsesOfBlocks(const CheckContext& context, CheckResult& result) {
  const bool isWanted = context.wants(Analysis::Bounds) || context.wants(Analysis::Lifetime);
  if (isWanted && !context.program.blocks().all().empty()) BlockUseCheck(context, result).run();
}

}  // namespace rewarp
