#include "replayer/values/nan_check.h"

#include "format/model/thresholds.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/nan_notes.h"
#include "replayer/values/nan_words.h"

namespace rewarp {
namespace first_nan {
namespace {

// No further output is followed once the search has made so many.
constexpr std::uint64_t kMostRunsOfSearch = 100;

// An operation that was blamed.
struct Origin {
  Finding finding;
  StepId output = 0;
  std::uint64_t before = 0;  // the NaNs and infinities of that output, until this origin was repaired
  std::uint64_t after = 0;
  Repairs repairs{};
  Repairs narrowRepairs{};  // only from the first to the last element that it was blamed for
  std::set<const Block*> inputs{};
  bool isProven = false;
};

// One NaN soon becomes many, in every later output, and those may hide a second cause. So the search blames one
// operation, and from then on repairs what that line writes. The next survey is that finding's control, and shows what
// is left to explain.
class Search {
 public:
  Search(const CheckContext& context, CheckResult& result) : surveyor_(context), result_(result) {}

  void run() {
    const Survey first = surveyor_.survey();
    std::ranges::move(gapsOfSurvey(surveyor_, first), std::back_inserter(result_.gaps));
    last_ = first;
    while (explainNext(first)) {
      last_ = surveyor_.survey();
      Origin& origin = origins_.back();
      origin.after = last_.found.contains(origin.output) ? last_.nonFiniteIn(origin.output) : origin.before;
      if (last_.failure.empty() || !first.failure.empty()) continue;
      result_.gaps.push_back("further causes of NaNs, since the run fails without the first: " + last_.failure);
      break;
    }
    for (std::size_t i = 0; i < origins_.size(); ++i) report(i);
  }

 private:
  // False if nothing is left.
  bool explainNext(const Survey& first) {
    Blamer blamer(surveyor_, last_);
    const FloatFlow& flow = surveyor_.flow();
    for (const auto& [step, scans] : last_.found) {
      if (!flow[step].isOutput || first.nonFiniteIn(step) == 0) continue;
      for (Values& values : valuesIn(flow[step].found, scans)) {
        if (origins_.size() == thresholds::kMostNanOrigins || surveyor_.runs() > kMostRunsOfSearch) {
          result_.gaps.push_back("further causes of NaNs, from " + describeStep(step) + " on: there are too many");
          return false;
        }
        const std::optional<Blame> blame = blamer.judge({step, std::move(values)});
        if (!blame || isOfRepairs(blame->blamed().step, first) || !blamed_.insert(blame->blamed().step).second)
          continue;
        addOrigin(*blame);
        return true;
      }
    }
    for (const auto& [excuse, output] : blamer.excuses()) {
      result_.notes.push_back(fmt::format("not blamed, as {}: {}, which {} downloads", excuse,
                                          describeValues(surveyor_, output.step, output.values),
                                          describeStep(output.step)));
    }
    std::ranges::move(notesOnAbsorbed(surveyor_, first, last_, blamer), std::back_inserter(result_.notes));
    return false;
  }

  // What only the repairs bring about is not the program's.
  bool isOfRepairs(StepId step, const Survey& first) const {
    return last_.written.contains(step) && !first.written.contains(step);
  }

  // A rank that is replayed alone receives the recorded bytes, whatever it sends.
  bool sendsNonFinite(StepId step) const {
    return surveyor_.vertexOf(step).work.isCollectives() && last_.nonFiniteIn(step) > 0;
  }

  // One bad input may make a NaN in an operation, and another in its derivative.
  const Origin* originWithSameInput(const std::set<const Block*>& inputs) const {
    const auto found = std::ranges::find_if(origins_, [&](const Origin& origin) {
      return std::ranges::any_of(inputs, [&](const Block* input) { return origin.inputs.contains(input); });
    });
    return found == origins_.end() ? nullptr : &*found;
  }

  std::string describeStep(StepId step) const {
    return siteOf(surveyor_.program(), surveyor_.flow()[step].vertex).description;
  }

  Inspection repairAt(StepId step, bool isAfter, std::vector<Floats> floats) const {
    return {.kind = Inspection::Kind::Replace,
            .work = surveyor_.keyOf(step),
            .isAfter = isAfter,
            .bytes = {},
            .floats = std::move(floats)};
  }

  // All work of the same line is repaired, since a loop does the same again.
  void addOrigin(const Blame& blame) {
    const Link& link = blame.blamed();
    const StepId output = blame.trail.links.back().step;
    Origin origin{findingOf(surveyor_, last_, blame), output, last_.nonFiniteIn(output)};
    origin.isProven = blame.trail.isProven;
    const FloatFlow& flow = surveyor_.flow();
    for (const Piece& piece : flow[link.step].found) {
      if (piece.role == Piece::Role::Read && piece.hasFloats() && piece.block != nullptr)
        origin.inputs.insert(piece.block);
    }
    if (const Origin* earlier = originWithSameInput(origin.inputs)) origin.finding.key = earlier->finding.key;
    const Values& values = blame.trail.unwritten ? *blame.trail.unwritten : link.values;
    if (!last_.written.contains(link.step) || blame.trail.unwritten)
      origin.repairs = origin.narrowRepairs = {repairAt(link.step, !blame.trail.unwritten, {values.floats()})};
    const std::uint64_t key = keys_.of(surveyor_.program(), flow[link.step].vertex).hash;
    for (StepId step = link.step; step < flow.steps().size(); ++step) {
      if (keys_.of(surveyor_.program(), flow[step].vertex).hash == key || sendsNonFinite(step))
        addRepairs(step, origin);
    }
    std::ranges::copy(origin.repairs, std::back_inserter(surveyor_.repairs));
    origins_.push_back(std::move(origin));
  }

  void addRepairs(StepId step, Origin& origin) const {
    const Step& own = surveyor_.flow()[step];
    const auto scans = last_.written.find(step);
    std::vector<Floats> whole;
    std::vector<Floats> narrow;
    for (std::size_t i = 0; i < own.written.size(); ++i) {
      const Piece& piece = own.written[i];
      if (!piece.hasFloats() || (own.isLaunch && scans == last_.written.end())) continue;
      whole.push_back(piece.floats());
      narrow.push_back(whole.back());
      if (scans == last_.written.end()) continue;
      RangeSet spanned;
      for (const FloatScan::OfClass& found : scans->second[i].nonFinite) {
        if (found.count > 0) spanned.add({found.first, found.last + sizeOf(piece.type)});
      }
      narrow.back().bytes = piece.bytes.commonWith(spanned);
    }
    if (whole.empty()) return;
    origin.repairs.push_back(repairAt(step, true, std::move(whole)));
    origin.narrowRepairs.push_back(repairAt(step, true, std::move(narrow)));
  }

  // Its repair changed nothing at the time. Either another origin spoils the same output, or its values only shared a
  // tensor with those of another, and were dropped on the way.
  bool isNeeded(std::size_t index) {
    surveyor_.repairs.clear();
    for (std::size_t other = 0; other < origins_.size(); ++other) {
      const Repairs& repairs = other < index ? origins_[other].repairs : origins_[other].narrowRepairs;
      if (other != index) std::ranges::copy(repairs, std::back_inserter(surveyor_.repairs));
    }
    const StepId output = origins_[index].output;
    const Survey without = surveyor_.surveyOutputs();
    return !without.found.contains(output) || without.nonFiniteIn(output) > last_.nonFiniteIn(output);
  }

  void report(std::size_t index) {
    const Origin& origin = origins_[index];
    Finding finding = origin.finding;
    const bool helpsAlone = origin.after < origin.before;
    const bool isCured = last_.found.contains(origin.output) && last_.nonFiniteIn(origin.output) < origin.before;
    if (!helpsAlone && isCured && !isNeeded(index)) {
      result_.notes.push_back("absorbed: " + finding.summary + ". No output is a NaN or infinite through it");
      origins_[index].repairs.clear();
      origins_[index].narrowRepairs.clear();
      return;
    }
    std::vector<std::string>& facts = std::get<NanDetails>(finding.details).facts;
    if (helpsAlone || isCured) {
      const bool isFinite = (helpsAlone ? origin.after : last_.nonFiniteIn(origin.output)) == 0;
      facts.push_back(fmt::format("control: with finite values in their place{}, that output {}",
                                  helpsAlone ? "" : ", and in that of those made later",
                                  isFinite ? "is finite" : "has fewer"));
    } else {
      finding.certainty = Certainty::Possible;
      facts.emplace_back("control: finite values in their place do not mend that output");
    }
    if (!origin.isProven) facts.emplace_back("some launches on the way could not be tried with other input");
    const auto same = std::ranges::find(result_.findings, finding.key, &Finding::key);
    if (same == result_.findings.end()) {
      result_.findings.push_back(std::move(finding));
    } else if (same->summary == finding.summary) {
      ++same->occurrences.count;
    } else {
      std::get<NanDetails>(same->details).facts.push_back("also: " + finding.summary);
    }
  }

  Surveyor surveyor_;
  CheckResult& result_;
  Survey last_;  // with the repairs of all origins
  std::vector<Origin> origins_;
  std::set<StepId> blamed_;
  SiteKeys keys_;
};

}  // namespace
}  // namespace first_nan

void dropNansOfOtherRanks(std::vector<Finding>& findings) {
  const auto isOfCollective = [](const Finding& finding) {
    return finding.key.starts_with(first_nan::kKeyOfCollective);
  };
  const auto saysMore = [&](const Finding& finding) {
    return finding.kind() == FindingKind::Nan && !isOfCollective(finding);
  };
  if (std::ranges::any_of(findings, saysMore)) std::erase_if(findings, isOfCollective);
}

void checkNan(const CheckContext& context, CheckResult& result) {
  if (!context.engine().runsKernels || !context.options.seesInsideKernels()) {
    result.gaps.emplace_back("NaNs, since that takes an engine that runs kernels and sees what they touch");
    return;
  }
  first_nan::Search(context, result).run();
}

}  // namespace rewarp
