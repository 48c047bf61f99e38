#include "replayer/diff/examiner.h"

#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/core/distance.h"
#include "replayer/diff/examiner_case.h"
#include "replayer/engines/common/hash_jobs.h"

namespace rewarp::diff {
namespace {

Both<ByteView> viewsOf(const Contents& contents) { return {contents.bytes[0], contents.bytes[1]}; }

// From the first byte that differs to the last.
Substitution::Overwrite overwriteOf(const Contents& contents) {
  const auto& [own, other] = contents.bytes;
  const auto first = std::ranges::mismatch(own, other).in2;
  const auto last = std::mismatch(own.rbegin(), own.rend(), other.rbegin()).second.base();
  return {contents.addresses[0] + (first - other.begin()), Bytes(first, last)};
}

}  // namespace

Examiner::Examiner(const Recordings& recordings, const std::vector<StepPair>& pairs)
    : recordings_(recordings), pairs_(pairs), code_({&recordings[0]->program(), &recordings[1]->program()}) {}

std::uint32_t Examiner::functionOf(VertexId launch) const {
  return recordings_[0]->program().vertex(launch).work.getLaunch().getFunction();
}

Origin Examiner::originOf(std::size_t pair) const {
  const Both<VertexId> steps = pairs_[pair].steps;
  return {{steps[0], steps[1]}, recordings_[0]->positionOf(steps[0])};
}

bool Examiner::wantsResult(const Question& question) const {
  const VertexId step = pairs_[question.pair].steps[0];
  return recordings_[0]->program().vertex(step).work.isLaunch() && !question.isDrifted && !question.isOnlyOfInput;
}

std::uint64_t Examiner::costOf(const Question& question) const {
  std::uint64_t bytes = 0;
  for (const Suspect& suspect : question.suspects) bytes += suspect.bytes[0].size();
  for (const Piece& piece : pairs_[question.pair].writes) {
    if (wantsResult(question) && isOtherResult(piece)) bytes += 2 * piece.bytes[0].size();
  }
  return bytes;
}

bool Examiner::isSettledByDrift(const Question& question) {
  const StepPair& pair = pairs_[question.pair];
  return question.isDrifted && question.suspects.empty() && recordings_[1]->finishes(pair.steps[1]) &&
         changedArguments(recordings_, pair).empty() && !code_.differs(pair.steps);
}

void Examiner::look(std::vector<Case>& cases) {
  Look look(recordings_);
  for (Case& one : cases) {
    one.inputs.resize(one.question.suspects.size());
    for (std::size_t i = 0; i < one.inputs.size(); ++i)
      look.add(one.pair.steps, false, one.question.suspects[i].bytes, one.inputs[i]);
    if (!wantsResult(one.question)) continue;
    one.before.resize(std::ranges::count_if(one.pair.writes, isOtherResult));
    one.after.resize(one.before.size());
    std::size_t place = 0;
    for (const Piece& piece : one.pair.writes | std::views::filter(isOtherResult)) {
      look.add(one.pair.steps, false, piece.bytes, one.before[place]);
      look.add(one.pair.steps, true, piece.bytes, one.after[place++]);
    }
  }
  look.take();
  for (Case& one : cases) {
    siftInput(one);
    siftResult(one);
  }
}

void Examiner::siftInput(Case& one) {
  const double tolerance = one.question.tolerance;
  bool tolerates = false;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    Contents& input = one.inputs[i];
    ignoreAddresses(recordings_, input);
    if (!input.differs() || tolerance == 0 || one.question.suspects[i].origin == originOf(one.question.pair)) continue;
    if (relativeDistance(guessType(viewsOf(input)), viewsOf(input)) > tolerance) continue;
    input.bytes = {};
    tolerates = true;
  }
  if (one.isLaunch && !one.question.isOnlyOfInput) one.changes = changedArguments(recordings_, one.pair);
  tolerates |= std::erase_if(one.changes, [&](const ArgumentChange& change) {
                 return tolerance > 0 && distanceOf(recordings_, one.pair, change) <= tolerance;
               }) > 0;
  if (!tolerates) return;
  one.isDrifted = true;
  tolerated_.insert(one.pair.steps[0]);
}

void Examiner::siftResult(Case& one) {
  std::size_t place = 0;
  for (const Piece& piece : one.pair.writes | std::views::filter(isOtherResult)) {
    if (place == one.after.size()) return;
    Contents& after = one.after[place];
    const Contents& before = one.before[place++];
    if (after.bytes[0].empty() || before.bytes[0].empty()) continue;
    for (const int side : {0, 1}) one.isUnsteady |= hashAsMemory(after.bytes[side]) != piece.hashes[side];
    ignoreAddresses(recordings_, after);
    for (std::size_t at = 0; at < after.bytes[0].size(); ++at) {
      const bool isLeft = after.bytes[0][at] == before.bytes[0][at] && after.bytes[1][at] == before.bytes[1][at];
      if (!isLeft || after.bytes[0][at] == after.bytes[1][at]) continue;
      after.bytes[1][at] = after.bytes[0][at];
      one.hasLeftovers = true;
    }
  }
  one.before.clear();
}

std::optional<Inspection> Examiner::substitutionOf(const Case& one, std::span<const ArgumentChange> changes,
                                                   const std::function<bool(const Suspect&)>& wanted) const {
  Recording& first = *recordings_[0];
  Inspection inspection{Inspection::Kind::Substitute, first.program().keyOf(one.pair.steps[0]), false,
                        first.named(first.writtenBy(one.pair.steps[0]))};
  if (first.waits(one.pair.steps[0]) || inspection.bytes.size() > thresholds::kLargestSubstitution) return std::nullopt;
  inspection.substitution.parameters = withChanges(recordings_, one.pair, changes);
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    if (one.inputs[i].differs() && wanted(one.question.suspects[i]))
      inspection.substitution.memory.push_back(overwriteOf(one.inputs[i]));
  }
  return inspection;
}

std::size_t Examiner::substitute(std::vector<Case>& cases) {
  std::vector<Inspection> inspections;
  std::vector<Case*> asked;
  for (Case& one : cases) {
    if (!one.isLaunch || !one.hasOtherInput()) continue;
    if (auto inspection = substitutionOf(one, one.changes, [](const Suspect&) { return true; })) {
      inspections.push_back(std::move(*inspection));
      asked.push_back(&one);
    }
  }
  auto results = recordings_[0]->inspect(std::move(inspections));
  for (std::size_t i = 0; i < asked.size(); ++i) {
    asked[i]->tried = std::move(results[i]);
    if (hasEffect(asked[i]->tried)) return asked[i] - cases.data() + 1;
    if (asked[i]->tried && asked[i]->tried->effect == Effect::Varies) noteVarying(asked[i]->pair.steps[0]);
  }
  return cases.size();
}

void Examiner::tryForVariation(const std::vector<VertexId>& launches) {
  Recording& first = *recordings_[0];
  RunRequest request{.schedule = {}};
  std::vector<VertexId> asked;
  std::map<std::uint32_t, std::size_t> counts;
  for (const VertexId id : launches) {
    if (isKnownToVary(id) || triedForVariation_.contains(id)) continue;
    if (counts[functionOf(id)]++ >= thresholds::kLaunchesTriedForVariation) continue;
    triedForVariation_.insert(id);
    if (auto control = first.variation().controlOf(Control::Kind::Shuffle, {id})) {
      request.controls.push_back(std::move(*control));
      asked.push_back(id);
    }
  }
  if (asked.empty()) return;
  for (const ControlResult& result : first.tryRun(request).controls) {
    if (result.varies()) noteVarying(asked.at(result.control));
  }
}

std::vector<std::optional<Answer>> Examiner::answer(const std::vector<Question>& questions) {
  std::vector<Case> cases;
  for (const Question& question : questions) {
    const StepPair& pair = pairs_[question.pair];
    cases.push_back(
        {question, pair, recordings_[0]->program().vertex(pair.steps[0]).work.isLaunch(), question.isDrifted});
  }
  look(cases);
  const std::span<const Case> dealtWith = std::span(cases).first(substitute(cases));

  std::vector<VertexId> unexplained;
  for (const Case& one : dealtWith) {
    if (one.isDrifted || hasEffect(one.tried) || (!one.hasOtherResult() && !one.isUnsteady)) continue;
    // Without another result, its hash may be unsteady only by leftovers beside what it writes.
    if (one.isUnsteady && one.hasOtherResult()) noteVarying(one.pair.steps[0]);
    unexplained.push_back(one.pair.steps[0]);
  }
  // An exact engine gives the same result from the same input, whatever its threads could have done.
  if (!recordings_[0]->options().capabilities().isRepeatable) tryForVariation(unexplained);

  std::vector<std::optional<Answer>> answers(questions.size());
  for (std::size_t i = 0; i < dealtWith.size(); ++i) {
    answers[i] = cases[i].isLaunch ? judgeLaunch(cases[i]) : judgeCopy(cases[i]);
    if (answers[i]->difference) break;
  }
  return answers;
}

Answer Examiner::judgeCopy(const Case& one) {
  const Suspect* earliest = nullptr;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    const Suspect& suspect = one.question.suspects[i];
    if (one.inputs[i].differs() && (earliest == nullptr || suspect.origin.position < earliest->origin.position))
      earliest = &suspect;
  }
  if (earliest == nullptr) return {one.isDrifted ? Verdict::Drifted : Verdict::Addresses};
  Difference difference = blameInput(one, earliest->origin);
  if (earliest->origin != originOf(one.question.pair)) addFact(difference, "effect: it reaches " + effectOf(one, {}));
  return {Verdict::Drifted, std::move(difference)};
}

Answer Examiner::judgeLaunch(const Case& one) {
  if (hasEffect(one.tried)) return {Verdict::Drifted, narrow(one)};
  if (one.question.isOnlyOfInput) return {};
  const Origin origin = originOf(one.question.pair);
  const std::string kernel = briefName(recordings_[0]->program().kernelName(one.pair.steps[0]));
  if (!recordings_[1]->finishes(one.pair.steps[1])) {
    return {Verdict::Drifted,
            differenceAt(recordings_, origin,
                         fmt::format("the result of {} differs: it fails only in {}", kernel, recordings_[1]->name()))};
  }
  if (!one.isDrifted) return judgeResult(one);
  if (one.hasOtherInput() && !one.tried) untried_.insert(one.pair.steps[0]);
  if (!code_.differs(one.pair.steps)) return {};
  Difference difference =
      differenceAt(recordings_, origin, fmt::format("the code of the kernel {} differs", kernel),
                   {"its input has drifted, so its results cannot tell whether that has an effect"});
  difference.finding.certainty = Certainty::Possible;
  return {Verdict::Drifted, std::move(difference)};
}

Answer Examiner::judgeResult(const Case& one) {
  Recording& first = *recordings_[0];
  const VertexId launch = one.pair.steps[0];
  const Origin origin = originOf(one.question.pair);
  const std::string kernel = briefName(first.program().kernelName(launch));
  const bool isExact = first.options().capabilities().isRepeatable;
  const bool hasOtherCode = code_.differs(one.pair.steps);
  const std::string what = hasOtherCode ? fmt::format("the code of the kernel {} differs, and its result", kernel)
                                        : fmt::format("the result of {} differs", kernel);
  if (!one.hasOtherResult()) {
    if (one.isUnsteady) return {};
    const Both<std::string> lone = {std::to_string(first.named(one.pair.loneWrites[0]).size()),
                                    std::to_string(recordings_[1]->named(one.pair.loneWrites[1]).size())};
    // On a GPU, which bytes a launch writes may follow the timing of its blocks.
    if (lone[0] == lone[1] || !(isExact || hasOtherCode))
      return {one.hasLeftovers ? Verdict::Leftovers : Verdict::Addresses};
    return {Verdict::Drifted, differenceAt(recordings_, origin, what + ": it writes other bytes",
                                           {"bytes that only one writes: " + inEach(recordings_, lone)})};
  }
  const bool isSlight = std::ranges::all_of(
      one.after, [](const Contents& after) { return mayBeRounding(after.bytes[0], after.bytes[1]); });
  if (!isExact && isSlight && first.variation().traitsOf(launch).addsFloats && !hasOtherCode) noteVarying(launch);
  if (!isExact && isKnownToVary(launch) && (!hasOtherCode || isSlight) &&
      (one.tried || !one.hasOtherInput() || isSlight))
    return {};

  Difference difference =
      differenceIn(recordings_, origin, what, describeData(recordings_, one.pair.steps, one.after, launch));
  if (one.hasOtherInput() && !one.tried) {
    for (const ArgumentChange& change : std::span(one.changes).first(std::min(one.changes.size(), kArgumentsListed)))
      addFact(difference,
              "not tried, since the launch cannot be run again: " + describeChange(recordings_, one.pair, change));
  } else if (!hasOtherCode) {
    addFact(difference,
            "no argument or input that rewarp can follow explains it: look at what the kernel's variables hold, and at "
            "where earlier work has put its results");
  }
  return {Verdict::Drifted, std::move(difference)};
}

}  // namespace rewarp::diff
