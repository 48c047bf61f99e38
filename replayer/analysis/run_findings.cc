#include "replayer/analysis/run_findings.h"
#include "format/base/words.h"
#include "format/model/blocks.h"

#include <fmt/core.h>

#include <ranges>

#include "format/model/names.h"
#include "replayer/analysis/divergence.h"
#include "replayer/analysis/hang_findings.h"
#include "replayer/analysis/host_notes.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

Finding failure(const Program& program, const Run& run) {
  Finding finding;
  std::string running;
  for (const VertexId id : run.unfinished) {
    // A thread that waits at a barrier is seldom the cause, nor one that waits for other lanes.
    const auto findUpTo = [&](StuckGroup::Doing last) {
      return std::ranges::find_if(run.stall.groups, [&](const StuckGroup& one) {
        return one.work == id && one.first && one.doing <= last && one.doing != StuckGroup::Doing::AtBarrier;
      });
    };
    auto group = findUpTo(StuckGroup::Doing::AwaitsPhase);
    if (group == run.stall.groups.end()) group = findUpTo(StuckGroup::Doing::AwaitsLanes);
    const auto thread = group != run.stall.groups.end() ? group->first
                        : run.threads.contains(id)      ? std::optional(run.threads.at(id))
                                                        : std::nullopt;
    if (thread) {
      Site& site = finding.sites.emplace_back(siteOf(program, id));
      site.source = {thread->file, thread->line};
      site.description = fmt::format("{}: {}", briefName(program.kernelName(id)), thread->describe());
    }
    finding.sites.push_back(siteOf(program, id));
    finding.key += siteKeyOf(program, id) + '\n';
    running += (running.empty() ? "" : " or ") + program.describe(id);
  }
  if (run.end == Run::End::Hang) {
    finding.key += nameOf(FindingKind::Hang);
    finding.summary = fmt::format("nothing more can run until {} ends, which it does not", running);
    explainHang(program, run, finding);
  } else {
    finding.details = FaultDetails{run.faultAddress};
    finding.key += nameOf(FindingKind::Fault);
    finding.summary = fmt::format("{}{} in {}", run.fault, run.threads.empty() ? "" : ",", running);
    const WorkKey work = finding.sites.empty() ? WorkKey() : finding.sites.front().work();
    if (run.faultAddress != 0 && program.blocks().lastAt(run.faultAddress, work.operation) != nullptr)
      finding.summary += ", at " + allocationFor(program, run.faultAddress, work);
  }
  return finding;
}

void noteRounding(const Program& program, VertexId inexact, Report& report) {
  const std::string work = program.describe(inexact);
  const bool isCollective = program.vertex(inexact).work.isCollectives();
  const char* does = isCollective
                         ? "receives floats that NCCL, or another rank's atomics, may have summed in another order"
                         : "has approximate, fused or matrix arithmetic";
  if (report.rounding > 0 && isCollective) {
    report.notes.push_back(fmt::format("outputs behind {} count as rounding: it {}", work, does));
  } else if (report.rounding > 0) {
    report.notes.push_back(
        fmt::format("{} in rounding: the program {}, whose last digits are the engine's, first in {}",
                    counted(report.rounding, "output differs only", "outputs differ only"), does, work));
  }
  if (report.firstDiffering > program.vertex(inexact).op->id)
    report.notes.push_back(fmt::format("{} {}, but the divergence is too large to be put down to that", work, does));
}

}  // namespace

std::vector<UnequalOutput> unequalOutputs(const Outputs& outputs, const Rounding& rounding) {
  std::vector<UnequalOutput> unequal;
  for (const auto& [id, output] : outputs.checked()) {
    if (output.equal() || rounding.outputs.contains(id)) continue;
    UnequalOutput& one = unequal.emplace_back(UnequalOutput{id, output.hash});
    if (!output.difference) continue;
    one.firstByte = output.difference->firstByte;
    one.isInLastDigits = output.difference->size == Difference::Size::LastDigits;
    one.addsNans = output.difference->addsNans;
    one.isOneByte = output.difference->isOneByte;
  }
  return unequal;
}

Report reportRun(const Program& program, const Run& run, const Outputs& outputs, const Rounding& rounding) {
  Report report;
  report.digest = outputs.digest();
  report.checked = outputs.checked().size();
  report.rounding = rounding.outputs.size();
  report.unchecked = outputs.skipped();
  report.steps = run.order.size();
  if (run.unanswered) report.unanswered = program.vertex(*run.unanswered).op->id;

  const std::vector<UnequalOutput> unequal = unequalOutputs(outputs, rounding);
  report.differing = unequal.size();
  if (!unequal.empty()) {
    report.firstDiffering = unequal.front().id;
    report.findings.push_back(describeDivergence(program, spansOf(program, run), unequal, report.checked));
  }
  if (run.end != Run::End::Finished) report.findings.push_back(failure(program, run));

  if (program.trace().ending().getKind() == schema::Ending::Kind::FAULT && run.end != Run::End::Fault) {
    report.notes.emplace_back("the recording ended in a fault on the device, which this run did not show");
  }

  if (auto lazy = run.end == Run::End::Finished ? findLazyLoadHang(program, run) : std::nullopt) {
    report.findings.push_back(std::move(*lazy));
  } else if (program.trace().ending().getIdleTimeoutNs() != 0) {
    report.notes.push_back(
        fmt::format("{} of the host, with the device idle: `rewarp report` shows where", kEndedInHang));
  } else if (run.unanswered) {
    report.notes.push_back(
        fmt::format("the run ends at {}, which no other trace answers", program.describe(*run.unanswered)));
  } else if (program.trace().ending().getKind() == schema::Ending::Kind::HANG && run.end != Run::End::Hang) {
    report.notes.push_back(fmt::format("{}, which this run did not show: try {}", kEndedInHang,
                                       program.peerData().hasStandIns() ? "`rewarp report` on the traces of all ranks"
                                                                        : "`fuzz`, or `replay --match`"));
  }
  for (const std::string& remark : program.trace().remarks()) report.notes.push_back("in the recording, " + remark);
  noteHostAtomics(program, report);
  if (run.stall.stopped) report.notes.emplace_back("the stuck kernels were ended through their patches");
  if (rounding.inexact) noteRounding(program, *rounding.inexact, report);
  if (run.learntPointers > 0) {
    report.notes.push_back(fmt::format(
        "{} as equal", counted(run.learntPointers, "downloaded pointer to device code or heap moved, and counts",
                               "downloaded pointers to device code or heap moved, and count")));
  }
  return report;
}

}  // namespace rewarp
