#include "replayer/diff/diff.h"

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/diff/walk.h"

namespace rewarp::diff {
namespace {

bool endsWell(const Program& program) {
  return program.trace().ending().getKind() == schema::Ending::Kind::EXIT && program.stopReason().empty() &&
         !program.peerData().hasStandIns();
}

void requireOverlap(const Recordings& recordings) {
  for (const int side : {0, 1}) {
    const auto& operations = recordings[1 - side]->program().graph().operations();
    const OpId first = recordings[side]->program().trace().header().getFirstOperation();
    if (operations.empty() || first <= operations.back().id) continue;
    fail(Status::Usage, "the recordings do not overlap: {} starts at operation {}, and {} ends at operation {}",
         recordings[side]->program().trace().file().path(), first,
         recordings[1 - side]->program().trace().file().path(), operations.back().id);
  }
}

std::string patternOf(schema::Fill::Reader fill) {
  const std::uint32_t value = fill.getValue();
  const std::uint32_t word = fill.getElementSize() == 1   ? (value & 0xff) * 0x01010101U
                             : fill.getElementSize() == 2 ? (value & 0xffff) * 0x00010001U
                                                          : value;
  return fmt::format("{:#010x}", word);
}

// The steps of `diff`, in order: line the work up, match the bytes that it touches, hash those, and walk the pairs.
class Comparison {
 public:
  Comparison(Recording& a, Recording& b, const Suppressions& suppressions, const KnownFindings& known)
      : recordings_{&a, &b}, suppressed_(recordings_, suppressions, known) {}

  Report run() {
    requireOverlap(recordings_);
    countKernels();
    if (areUnrelated()) return std::move(report_);
    for (Recording* recording : recordings_) recording->watch();
    report_.digest = recordings_[0]->firstRun().report.digest;
    if (failsSooner(*recordings_[0], *recordings_[1])) std::swap(recordings_[0], recordings_[1]);
    lineUp();
    const Both<std::set<VertexId>> idle = hashPieces(recordings_, pairs_, repeatedSteps());
    std::optional<Difference> first = firstGap(idle);
    findOtherConstants(first);

    Examiner examiner(recordings_, pairs_);
    Walk walk(recordings_, pairs_, traceInputs(recordings_, pairs_, idle), examiner, suppressed_, startHasDrifted());
    first = walk.run(first);
    judgeDownloads(walk, examiner, first);
    const std::size_t end = first ? first->position : SIZE_MAX;
    noteVariation(examiner, end);
    noteRest(walk, examiner, end);
    if (first) conclude(walk, std::move(*first));
    report_.findings.insert(report_.findings.begin(), suppressed_.findings().begin(), suppressed_.findings().end());
    report_.runs = recordings_[0]->runs() + recordings_[1]->runs();
    return std::move(report_);
  }

 private:
  const Program& programOf(int side) const { return recordings_[side]->program(); }
  std::size_t positionOf(const StepPair& pair) const { return recordings_[0]->positionOf(pair.steps[0]); }
  Origin originOf(const StepPair& pair) const { return {{pair.steps[0], pair.steps[1]}, positionOf(pair)}; }
  std::string describe(int side, VertexId id) const {
    return fmt::format("{}'s {}", recordings_[side]->name(), siteOf(programOf(side), id).description);
  }

  void propose(Difference difference, std::optional<Difference>& first) {
    if (!suppressed_.admit(difference)) first = std::move(difference);
  }

  void countKernels() {
    for (const auto& [kernel, launches] : programOf(0).launchesByKernel()) {
      ++report_.coverage.kernels;
      report_.coverage.launches += launches.size();
    }
  }

  // Then they part at their first launches, and no run could say more.
  bool areUnrelated() {
    const std::array kernels = {programOf(0).launchesByKernel(), programOf(1).launchesByKernel()};
    const auto isCommon = [&](const auto& entry) { return kernels[1].contains(entry.first); };
    if (kernels[0].empty() || kernels[1].empty() || std::ranges::any_of(kernels[0], isCommon)) return false;
    Origin origin;
    for (const int side : {0, 1}) {
      for (const auto& [kernel, launches] : kernels[side])
        origin.steps[side] = std::min(origin.steps[side].value_or(UINT32_MAX), launches.front());
    }
    report_.findings = {otherWork(recordings_, origin).finding};
    report_.notes = {"the recordings have no kernel in common, so neither was replayed: are they of one program?"};
    report_.runs = 0;
    report_.coverage.ending = "at the first launch";
    return true;
  }

  static bool failsSooner(const Recording& one, const Recording& other) {
    const auto reached = [](const Recording& recording) {
      return std::ranges::count_if(stepsOf(recording.program()), [&](VertexId id) { return recording.finishes(id); });
    };
    return one.failing() && (!other.failing() || reached(one) < reached(other));
  }

  void lineUp() {
    Alignment alignment = align({&programOf(0), &programOf(1)}, {stepsOf(programOf(0)), stepsOf(programOf(1))});
    std::erase_if(alignment.pairs, [&](Both<VertexId> steps) {
      const bool isReached = recordings_[1]->finishes(steps[1]) || recordings_[1]->failing() == steps[1];
      return !recordings_[0]->finishes(steps[0]) || !isReached;
    });
    pairs_ = matchPieces(recordings_, std::move(alignment.pairs));
    gaps_ = std::move(alignment.gaps);
    loneDownloads_ = alignment.loneDownloads;
    for (const int side : {0, 1}) {
      for (std::size_t i = 0; i < pairs_.size(); ++i)
        pairsByPosition_[side][recordings_[side]->positionOf(pairs_[i].steps[side])] = i;
    }
    std::erase_if(gaps_, [&](const Gap& gap) { return isBeyondOther(gap); });
  }

  // Work from before the other recording starts, or after it ends.
  bool isBeyondOther(const Gap& gap) {
    const int side = gap.steps[0].empty() ? 1 : 0;
    if (!gap.isHead && !gap.isTail) return false;
    const std::vector<VertexId>& steps = gap.steps[side];
    if (gap.isHead && isWindow(programOf(1 - side))) {
      before_[side] += steps.size();
      return true;
    }
    const bool isLast = pairsByPosition_[side].upper_bound(recordings_[side]->positionOf(steps.front())) ==
                        pairsByPosition_[side].end();
    const bool isCutShort = !endsWell(programOf(1 - side)) || recordings_[1 - side]->failing();
    const bool onlyRunsLonger = isCutShort || (isLast && !gap.precedesDownload);
    if (!gap.isTail || !onlyRunsLonger) return false;
    behind_[side].insert(behind_[side].end(), steps.begin(), steps.end());
    return true;
  }

  // Work with no partner, of a kind that the other does too: a loop may have turned more often, as when it is timed.
  Both<std::vector<VertexId>> repeatedSteps() const {
    Both<std::vector<VertexId>> repeated;
    if (gaps_.empty()) return repeated;
    for (const int side : {0, 1}) {
      const Program& program = programOf(side);
      const auto kindOf = [&](VertexId id) {
        const Work::Reader work = program.vertex(id).work;
        return std::tuple(work.which(), work.isLaunch() ? work.getLaunch().getFunction() : 0,
                          program.vertex(id).op->get().getSite(), shapeOf(program, id));
      };
      std::set<decltype(kindOf(0))> paired;
      for (const StepPair& pair : pairs_) paired.insert(kindOf(pair.steps[side]));
      for (const Gap& gap : gaps_) {
        std::ranges::copy_if(gap.steps[side], std::back_inserter(repeated[side]), [&](VertexId id) {
          return recordings_[side]->finishes(id) && paired.contains(kindOf(id));
        });
      }
    }
    return repeated;
  }

  std::optional<Difference> firstGap(const Both<std::set<VertexId>>& idle) {
    std::optional<Difference> first;
    for (Gap gap : gaps_) {
      for (const int side : {0, 1})
        std::erase_if(gap.steps[side], [&](VertexId id) { return idle[side].contains(id); });
      if (gap.steps[0].empty() && gap.steps[1].empty()) continue;
      const int side = gap.steps[0].empty() ? 1 : 0;
      const VertexId step = gap.steps[side].front();
      const auto next = pairsByPosition_[side].upper_bound(recordings_[side]->positionOf(step));
      const StepPair* following = next == pairsByPosition_[side].end() ? nullptr : &pairs_[next->second];
      Origin origin;
      origin.steps[side] = step;
      origin.position = side == 0              ? recordings_[0]->positionOf(step)
                        : following != nullptr ? positionOf(*following)
                                               : SIZE_MAX - 1;
      if (first && first->position <= origin.position) continue;
      if (gap.steps[1 - side].empty()) {
        if (following != nullptr) origin.steps[1 - side] = following->steps[1 - side];
        propose(extraWork(recordings_, origin, side, gap.steps[side].size()), first);
      } else {
        origin.steps[1] = gap.steps[1].front();
        propose(otherWork(recordings_, origin), first);
      }
    }
    for (const int side : {0, 1}) {
      if (!idle[side].empty() && !first) {
        report_.notes.push_back(fmt::format("{} repeats work {}, which changes nothing; the first is {}",
                                            recordings_[side]->name(), counted(idle[side].size(), "more time"),
                                            siteOf(programOf(side), *idle[side].begin()).description));
      }
    }
    return first;
  }

  // Neither a fill's value nor an image has padding or pointers, so these need no effect.
  void findOtherConstants(std::optional<Difference>& first) {
    for (const StepPair& pair : pairs_) {
      if (first && first->position <= positionOf(pair)) return;
      const Work::Reader work = programOf(0).vertex(pair.steps[0]).work;
      const Work::Reader other = programOf(1).vertex(pair.steps[1]).work;
      if (work.isFill() && patternOf(work.getFill()) != patternOf(other.getFill())) {
        const Both<std::string> patterns = {patternOf(work.getFill()), patternOf(other.getFill())};
        propose(differenceAt(recordings_, originOf(pair),
                             "the fill differs: its words are " + inEach(recordings_, patterns)),
                first);
      }
      if (!work.isCopy() || work.getCopy().getTo().getKind() != schema::Place::Kind::ARRAY) continue;
      Contents contents;
      for (const int side : {0, 1})
        contents.bytes[side] =
            programOf(side).trace().payload(programOf(side).vertex(pair.steps[side]).op->get().getPayload());
      if (contents.bytes[0].size() != contents.bytes[1].size() || !contents.differs()) continue;
      DataDifference data = describeData(recordings_, pair.steps, {&contents, 1}, pair.steps[0]);
      data.bytes = {};
      propose(differenceIn(recordings_, originOf(pair), "the upload to an array differs", data), first);
    }
  }

  std::vector<VertexId> floatAdders(std::size_t end) const {
    std::vector<VertexId> launches;
    for (const StepPair& pair : pairs_) {
      if (positionOf(pair) < end && recordings_[0]->variation().traitsOf(pair.steps[0]).addsFloats)
        launches.push_back(pair.steps[0]);
    }
    return launches;
  }

  bool startHasDrifted() {
    if (!isWindow(programOf(0)) && !isWindow(programOf(1))) return false;
    for (const int side : {0, 1}) {
      const std::vector<VertexId> steps = stepsOf(programOf(side));
      const auto adder = std::ranges::find_if(
          steps, [&](VertexId id) { return recordings_[side]->variation().traitsOf(id).addsFloats; });
      if (adder == steps.end()) continue;
      report_.coverage.gaps.push_back(
          fmt::format("the memory at the start of the window, which may have drifted: {} adds floats in no fixed order",
                      describe(side, *adder)));
      return true;
    }
    return false;
  }

  // The replays agree on these, so if the recordings do not, it is by something that replay does not repeat.
  void judgeDownloads(const Walk& walk, Examiner& examiner, std::optional<Difference>& first) {
    std::map<OpId, const StepPair*> unexplained;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      const StepPair& pair = pairs_[i];
      if (recordings_[0]->downloadOf(pair.steps[0]) == nullptr) continue;
      ++report_.checked;
      const std::optional<Contents> received = otherDownloads(recordings_, pair);
      if (!received || (!received->differs() && walk.hasOnlyOtherAddresses(i))) continue;
      const bool isFromArray =
          programOf(0).vertex(pair.steps[0]).work.getCopy().getFrom().getKind() == schema::Place::Kind::ARRAY;
      if (first && positionOf(pair) >= first->position) {
        ++report_.differing;
      } else if (walk.hasDrifted(i) || (!diverges(pair) && !isFromArray)) {
        ++report_.rounding;
      } else {
        unexplained[recordings_[0]->downloadOf(pair.steps[0])->id] = &pair;
      }
    }
    if (unexplained.empty()) return;
    Variation& variation = recordings_[0]->variation();
    const auto ids = std::views::keys(unexplained);
    variation.searchHostAtomics();
    variation.searchFloatAtomics({ids.begin(), ids.end()});
    variation.searchOtherKernels({ids.begin(), ids.end()});
    for (const auto& [output, pair] : unexplained) {
      const VaryingKernel* source = variation.sourceOf(output);
      const std::optional<VertexId> launch = source != nullptr ? source->launch : variation.floatAtomicsBefore(output);
      if (launch) examiner.noteVarying(*launch);
      ++(launch ? report_.rounding : report_.differing);
      if (!launch && (!first || positionOf(*pair) < first->position)) propose(unrepeatedDownload(*pair), first);
    }
  }

  // The recording whose download replay does not give.
  std::optional<int> diverges(const StepPair& pair) const {
    for (const int side : {0, 1}) {
      const OpId id = recordings_[side]->downloadOf(pair.steps[side])->id;
      if (std::ranges::binary_search(unequalOf(side), id)) return side;
    }
    return std::nullopt;
  }

  const std::vector<OpId>& unequalOf(int side) const {
    if (unequal_[side].empty()) {
      std::ranges::transform(recordings_[side]->firstRun().unequal, std::back_inserter(unequal_[side]),
                             &UnequalOutput::id);
      std::ranges::sort(unequal_[side]);
    }
    return unequal_[side];
  }

  Difference unrepeatedDownload(const StepPair& pair) const {
    const Contents received = otherDownloads(recordings_, pair).value();
    Difference difference = received.differs()
                                ? differenceIn(recordings_, originOf(pair), "the recorded download differs",
                                               describeData(recordings_, pair.steps, {&received, 1}, pair.steps[0]))
                                : differenceAt(recordings_, originOf(pair),
                                               "the recorded download differs, behind the bytes that the traces keep");
    if (const auto side = diverges(pair)) {
      addFact(
          difference,
          fmt::format(
              "the two replays agree, and do not give what {} recorded: `rewarp check` and `rewarp fuzz` may tell why",
              recordings_[*side]->name()));
    }
    return difference;
  }

  void noteVariation(Examiner& examiner, std::size_t end) {
    examiner.tryForVariation(floatAdders(end));
    std::map<std::string, VertexId> kernels;
    for (const auto& [function, launch] : examiner.varying())
      kernels.try_emplace(programOf(0).kernelName(launch), launch);
    for (const auto& [kernel, launch] : kernels) {
      const KernelTraits traits = recordings_[0]->variation().traitsOf(launch);
      report_.notes.push_back(fmt::format("{} varies by itself, which is no difference: {}", describe(0, launch),
                                          traits.addsFloats ? "it adds floats in no fixed order"
                                          : traits.hasAtomics
                                              ? "it has atomics, whose order is not fixed"
                                              : "it may read a clock, or have a race that `rewarp fuzz` finds"));
    }
  }

  void noteRest(const Walk& walk, const Examiner& examiner, std::size_t end) {
    report_.steps = std::ranges::count_if(pairs_, [&](const StepPair& pair) { return positionOf(pair) < end; });
    const auto addGap = [&](const std::set<VertexId>& launches, const char* what) {
      const auto count =
          std::ranges::count_if(launches, [&](VertexId id) { return recordings_[0]->positionOf(id) < end; });
      if (count > 0)
        report_.coverage.gaps.push_back(fmt::format("{}, in {} from {} on", what,
                                                    counted(count, "piece of work", "pieces of work"),
                                                    describe(0, *launches.begin())));
    };
    addGap(examiner.untried(), "other arguments or input of launches that cannot be run again");
    addGap(examiner.tolerated(), "numbers from the host that differ about as little as the downloads before them");
    for (const int side : {0, 1}) {
      const std::string& name = recordings_[side]->name();
      // Behind a difference, a download's partner may only be out of line.
      if (loneDownloads_[side] > 0 && end == SIZE_MAX) {
        report_.notes.push_back(fmt::format("only {} makes {} of the downloads, which change nothing on the device",
                                            name, loneDownloads_[side]));
      }
      if (before_[side] > 0)
        report_.notes.push_back(fmt::format("{} starts later, after {} of {}'s work", recordings_[1 - side]->name(),
                                            counted(before_[side], "piece"), name));
      if (!behind_[side].empty() && end == SIZE_MAX) {
        report_.notes.push_back(fmt::format("{} is longer: it goes on with {}, from {}", name,
                                            counted(behind_[side].size(), "piece of work", "pieces of work"),
                                            siteOf(programOf(side), std::ranges::min(behind_[side])).description));
      }
      if (const Outcome& run = recordings_[side]->firstRun(); run.hungOrFaulted())
        report_.notes.push_back(fmt::format("the replay of {} ends in a {}: {}", name,
                                            nameOf(run.report.findings.back().kind()),
                                            run.report.findings.back().summary));
    }
    report_.coverage.ending = end == SIZE_MAX ? "at the end of the work that both have" : "at the first difference";
    if (const std::vector<std::size_t> uploads = walk.otherUploads(); !uploads.empty() && end == SIZE_MAX) {
      report_.notes.push_back(fmt::format("{} other bytes, such as pointers, with no effect; the first is {}",
                                          counted(uploads.size(), "upload has", "uploads have"),
                                          describe(0, pairs_[uploads.front()].steps[0])));
    }
  }

  void conclude(const Walk& walk, Difference difference) {
    if (const auto download = walk.otherDownloadBefore(difference.position))
      addFact(difference,
              fmt::format("the host may have acted on values that had drifted, from {} on", describe(0, *download)));
    report_.findings.push_back(std::move(difference.finding));
  }

  Recordings recordings_;
  KnownDifferences suppressed_;
  std::vector<StepPair> pairs_;
  Both<std::map<std::size_t, std::size_t>> pairsByPosition_;
  std::vector<Gap> gaps_;
  Both<std::size_t> before_{};  // steps before the other starts
  Both<std::vector<VertexId>> behind_;
  Both<std::uint64_t> loneDownloads_{};
  mutable Both<std::vector<OpId>> unequal_;
  Report report_;
};

}  // namespace

Report compare(Recording& a, Recording& b, const Suppressions& suppressions, const KnownFindings& known) {
  return Comparison(a, b, suppressions, known).run();
}

}  // namespace rewarp::diff
