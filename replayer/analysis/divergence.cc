#include "replayer/analysis/divergence.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/model/names.h"
#include "format/model/region.h"
#include "replayer/analysis/host_notes.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

constexpr std::size_t kSuspects = 2;

bool pointsInto(schema::Launch::Reader launch, Range range) {
  bool found = false;
  forEachWord(view(launch.getParameters()), [&](std::uint64_t word) { found |= range.holds(word); });
  return found;
}

// The last kernels before a download's source whose parameters point into the bytes that it reads.
std::vector<VertexId> suspects(const Program& program, std::span<const WorkSpan> spans, VertexId source,
                               schema::Download::Reader download) {
  const Work::Reader work = program.vertex(source).work;
  const Range read = Region::of(work.isCopy() ? work.getCopy().getFrom() : download.getPlace(),
                                work.isCopy() && work.getCopy().getFrom().getKind() == schema::Place::Kind::ARRAY
                                    ? schema::Extent::Reader()
                                    : download.getExtent())
                         .span();
  const Span* own = findSpan(spans, program.keyOf(source));
  std::vector<WorkSpan> earlier;
  std::ranges::copy_if(spans, std::back_inserter(earlier),
                       [&](const WorkSpan& one) { return own == nullptr || one.span.begin < own->begin; });
  std::ranges::sort(earlier, std::greater(), [](const WorkSpan& one) { return one.span.begin; });
  std::vector<VertexId> found;
  for (const WorkSpan& one : earlier) {
    const VertexId id = program.find(one.work).value_or(0);
    if (program.vertex(id).work.isLaunch() && pointsInto(program.vertex(id).work.getLaunch(), read))
      found.push_back(id);
    if (found.size() == kSuspects) break;
  }
  return found;
}

Finding emptyDivergence() {
  Finding finding;
  finding.details = DivergenceDetails();
  finding.key = nameOf(finding.kind());
  return finding;
}

}  // namespace

Finding describeDivergence(const Program& program, std::span<const WorkSpan> spans,
                           std::span<const UnequalOutput> outputs, std::uint64_t checked) {
  const UnequalOutput& first = outputs.front();
  const Operation::Reader op = program.vertex(program.find({first.id}).value_or(0)).op->get();
  const auto download = checkOf(op);
  const auto source =
      program.graph().find(download.getSource().getOperation(), download.getSource().getNode(), Point::Start);
  const std::string where =
      first.firstByte ? fmt::format("from byte {} on", *first.firstByte)
                      : fmt::format("past the {} that the trace keeps", formatBytes(op.getPayload().getSize()));
  Finding finding = emptyDivergence();
  finding.summary = fmt::format("{} of {} from the recording. The first is that of {}: {}, different {}",
                                outputs.size(), counted(checked, "output differs", "outputs differ"),
                                source ? program.describe(*source) : fmt::format("operation {}", first.id),
                                formatBytes(Region::of(download.getPlace(), download.getExtent()).size()), where);
  finding.summary += mentionMissedTurns(program);
  if (!source) return finding;
  for (const VertexId id : suspects(program, spans, *source, download)) finding.sites.push_back(siteOf(program, id));
  finding.sites.push_back(siteOf(program, *source));
  return finding;
}

Finding describeChance(Finding divergence) {
  std::erase_if(divergence.sites, [](const Site& site) { return !site.kernel.empty(); });
  divergence.certainty = Certainty::Possible;
  divergence.summary +=
      ". No schedule is to blame: that did not come again under its own, or came in the recorded order too";
  return divergence;
}

std::string keyOfVaryingKernel(const std::string& kernel) { return nameOf(FindingKind::Divergence) + '\n' + kernel; }

void blameVaryingKernel(const Program& program, VertexId launch, Finding& divergence) {
  std::erase_if(divergence.sites, [](const Site& site) { return !site.kernel.empty(); });
  divergence.key = keyOfVaryingKernel(program.kernelName(launch));
  divergence.sites.insert(divergence.sites.begin(), siteOf(program, launch));
  divergence.summary += fmt::format(". It descends from {}, whose result changes with the order of its threads",
                                    briefName(program.kernelName(launch)));
}

Finding describeVaryingKernel(const Program& program, VertexId launch, const std::optional<ThreadSite>& writer,
                              bool onlyIfDelayed) {
  Finding finding = emptyDivergence();
  finding.key = keyOfVaryingKernel(program.kernelName(launch));
  finding.summary = fmt::format(
      "{} gives other bytes from the same input{}, and outputs that descend from it differ from the recording. It adds "
      "no floats atomically, so its threads race, or it reads a clock or memory that nothing wrote",
      briefName(program.kernelName(launch)), onlyIfDelayed ? " when some of its threads are late" : "");
  finding.sites.push_back(writer ? siteOf(program, launch, *writer) : siteOf(program, launch));
  if (writer) finding.sites.back().access = AccessKind::Write;
  finding.fix =
      "if several threads write these bytes, make the update atomic; if one does, look for a missing barrier before "
      "it. With PTX, --engine cpu shows the two accesses";
  return finding;
}

Finding describeAtomicOrder(const Program& program, VertexId launch) {
  Finding finding;
  finding.details = OrderDetails();
  finding.key = nameOf(finding.kind()) + '\n' + program.kernelName(launch);
  finding.summary = noteOnAtomicOrder(program, launch, true);
  finding.sites.push_back(siteOf(program, launch));
  finding.fix = "sort the result, or give each thread a place of its own";
  return finding;
}

Finding describeOtherResult(const Program& program, std::span<const WorkKey> works, const RangeSet& changed) {
  Finding finding = emptyDivergence();
  std::vector<std::string> names;
  for (const WorkKey work : works) {
    const VertexId id = program.find(work).value_or(0);
    names.push_back(program.describe(id));
    finding.sites.push_back(siteOf(program, id));
  }
  finding.summary =
      fmt::format("Right behind {}, {} from what the same input gives in the recorded order", fmt::join(names, " and "),
                  changed.empty() ? "the bytes for the host differ"
                                  : fmt::format("memory at {:#x} differs", changed.ranges().front().begin));
  return finding;
}

std::string noteOnDrift(const Program& program, VertexId launch, const KernelTraits& traits, bool wasSeenToVary) {
  return fmt::format("outputs that descend from {} count as rounding: it adds floats {}, in no fixed order{}",
                     siteOf(program, launch).description, traits.isFloatScan ? "across blocks" : "atomically",
                     wasSeenToVary ? ", and gives other bytes from the same input" : "");
}

std::string noteOnAtomicOrder(const Program& program, VertexId launch, bool isPermutation) {
  return fmt::format("the result of {} changes with the order of its {}", siteOf(program, launch).description,
                     isPermutation
                         ? "atomics: the same values land in other places, as when threads append to a list"
                         : "threads. It has atomics, which may be all there is to that; --engine cpu can tell");
}

}  // namespace rewarp
