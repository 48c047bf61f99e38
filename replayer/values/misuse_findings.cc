#include "replayer/values/misuse_findings.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

constexpr std::size_t kNeighboursNamed = 3;

std::string nameOfMisuser(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const std::string name = vertex.work.isLaunch() ? briefName(program.kernelName(id))
                           : vertex.work.isCopy() ? "a copy"
                           : vertex.work.isFill() ? "a fill"
                                                  : program.describe(id);
  return vertex.node == kNoNode ? name : name + " in a graph";
}

Range firstRunOf(const Misuse& misuse) {
  const std::vector<Range>& ranges = misuse.bytes.ranges();
  const auto behind = std::ranges::lower_bound(ranges, misuse.block->bytes.begin, {}, &Range::begin);
  return behind == ranges.end() ? ranges.back() : *behind;
}

// A line for each live block that has some of the bytes.
std::vector<std::string> linesOfOwners(const Program& program, const Misuse& misuse, std::string_view lead) {
  std::vector<const Block*> owners;
  for (const Range range : misuse.bytes.ranges()) {
    for (const Block* block : program.blocks().liveIn(range, program.vertex(misuse.work).op->id)) {
      const bool isNew = std::ranges::count(owners, block) == 0 && owners.size() < kNeighboursNamed;
      if (isNew && block != misuse.block && !block->bytes.clippedTo(range).empty()) owners.push_back(block);
    }
  }
  std::vector<std::string> lines(owners.size());
  std::ranges::transform(owners, lines.begin(), [&](const Block* block) {
    return fmt::format("{}: {}", lead, program.blocks().describe(*block));
  });
  return lines;
}

void describeOverrun(const Program& program, const Misuse& misuse, Finding& finding) {
  const Block& block = *misuse.block;
  const Range first = firstRunOf(misuse);
  const bool isBehind = first.begin >= block.bytes.end;
  const std::uint64_t distance = isBehind ? first.begin - block.bytes.end : block.bytes.begin - first.begin;
  const std::string place = fmt::format("{} {} {}", counted(distance, "byte"), isBehind ? "behind" : "before",
                                        program.blocks().describe(block));
  BoundsDetails details{{first, false, distance == 0 ? "right behind " + program.blocks().describe(block) : place},
                        linesOfOwners(program, misuse, misuse.writes ? "overwrites" : "reads from")};
  if (details.facts.empty())
    details.facts.emplace_back("no block has those bytes in this run, but the pool may hand them out in another");
  const bool isLaunch = program.vertex(misuse.work).work.isLaunch();
  if (!misuse.writes && isLaunch)
    details.facts.emplace_back("with other contents there, the launch gives another result");
  finding.details = std::move(details);
  finding.summary = fmt::format("{} {} {} {} of {}", nameOfMisuser(program, misuse.work),
                                misuse.writes ? "writes" : "reads", counted(misuse.bytes.size(), "byte"),
                                isBehind ? "past the end" : "before the start", program.blocks().describe(block));
  if (!misuse.isAdjacent) {
    finding.summary = fmt::format("{} {} {} outside all the blocks that its parameters point into",
                                  nameOfMisuser(program, misuse.work), misuse.writes ? "writes" : "reads",
                                  counted(misuse.bytes.size(), "byte"));
  }
  finding.fix =
      !isLaunch ? "make its size fit the block"
      : misuse.isAdjacent
          ? fmt::format("mask the {} or test its index, or make the block as large as the kernel takes it to be",
                        misuse.writes ? "store" : "load")
          : "test the index, which lies far outside";
}

void describeStaleUse(const Program& program, const Misuse& misuse, Finding& finding) {
  const Block& block = *misuse.block;
  const BlockHistory& blocks = program.blocks();
  const Range first = firstRunOf(misuse);
  const bool isOfGraph = program.vertex(misuse.work).node != kNoNode;
  const std::string where = blocks.whereFreed(block);
  LifetimeDetails details{
      {first, false, fmt::format("{} of {}", BlockHistory::describePlace(block, first.begin), blocks.describe(block))},
      linesOfOwners(program, misuse, "its bytes now belong to")};
  if (details.facts.empty()) details.facts.emplace_back("its bytes have no new owner yet");
  finding.details = std::move(details);
  finding.summary = fmt::format("{} {} {}, which was freed{}{}{}", nameOfMisuser(program, misuse.work),
                                misuse.writes ? "writes" : "reads", blocks.describe(block), where.empty() ? "" : " at ",
                                where, isOfGraph ? " after the graph took its address" : "");
  finding.fix = isOfGraph ? "keep the block for as long as the graph is launched, or capture the graph again"
                          : "keep the block until this call has been made";
}

}  // namespace

std::uint64_t firstByteOf(const Misuse& misuse) { return firstRunOf(misuse).begin; }

Finding describeMisuse(const Program& program, const Misuse& misuse, const Site& site) {
  Finding finding;
  finding.sites = {site};
  const Block& block = *misuse.block;
  if (misuse.isStale) {
    describeStaleUse(program, misuse, finding);
    // One free is too early, however much work uses the block.
    const std::string where = program.blocks().whereFreed(block);
    finding.key =
        where.empty() ? keyOfAccess(program, site) : fmt::format("{} {} {}", block.site, block.pythonSite, where);
  } else {
    describeOverrun(program, misuse, finding);
    finding.key = keyOfAccess(program, site);
  }
  finding.key = fmt::format("{} {}", nameOf(finding.kind()), finding.key);
  return finding;
}

}  // namespace rewarp
