#include "replayer/diff/walk.h"

#include <cmath>

#include "format/model/thresholds.h"

namespace rewarp::diff {
namespace {

std::uint64_t hashOfQuestion(const Question& question) {
  std::uint64_t hash = drawFrom(question.isDrifted, question.isOnlyOfInput);
  for (const Suspect& suspect : question.suspects)
    hash = drawFrom(hash, suspect.bytes[0].begin, suspect.bytes[0].end, suspect.origin.position);
  return hash;
}

// Its destination has no hash, or is the host's.
bool leavesDevice(Work::Reader work) {
  return isDownload(work) || (work.isCopy() && work.getCopy().getTo().getKind() == schema::Place::Kind::ARRAY);
}

}  // namespace

std::optional<Contents> otherDownloads(const Recordings& recordings, const StepPair& pair) {
  const std::array downloads = {recordings[0]->downloadOf(pair.steps[0]), recordings[1]->downloadOf(pair.steps[1])};
  if (downloads[0] == nullptr || downloads[1] == nullptr) return std::nullopt;
  if (downloads[0]->get().getDownload().getHash() == downloads[1]->get().getDownload().getHash()) return std::nullopt;
  Contents contents;
  for (const int side : {0, 1}) {
    const Program& program = recordings[side]->program();
    contents.addresses[side] = program.vertex(pair.steps[side]).work.getCopy().getFrom().getAddress();
    contents.bytes[side] = program.trace().payload(downloads[side]->get().getPayload());
  }
  const std::size_t kept = std::min(contents.bytes[0].size(), contents.bytes[1].size());
  for (Bytes& bytes : contents.bytes) bytes.resize(kept);
  ignoreAddresses(recordings, contents);
  return contents;
}

Walk::Walk(const Recordings& recordings, const std::vector<StepPair>& pairs, std::vector<std::vector<Input>> inputs,
           Examiner& examiner, KnownDifferences& suppressed, bool startHasDrifted)
    : recordings_(recordings),
      pairs_(pairs),
      inputs_(std::move(inputs)),
      examiner_(examiner),
      suppressed_(suppressed),
      startHasDrifted_(startHasDrifted) {
  double tolerance = 0;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    for (const int side : {0, 1})
      starts_[side] = std::min(starts_[side], recordings[side]->positionOf(pairs[i].steps[side]));
    tolerances_.push_back(tolerance);
    const std::optional<Contents> received = otherDownloads(recordings, pairs[i]);
    if (!received || !received->differs()) continue;
    firstOtherDownload_ = firstOtherDownload_.value_or(i);
    const Both<ByteView> bytes = {received->bytes[0], received->bytes[1]};
    const double distance = relativeDistance(guessType(bytes), bytes) * thresholds::kDriftThroughHost;
    if (std::isfinite(distance)) tolerance = std::clamp(distance, tolerance, thresholds::kMostDriftThroughHost);
  }
}

std::optional<VertexId> Walk::otherDownloadBefore(std::size_t position) const {
  if (!firstOtherDownload_ || originOf(*firstOtherDownload_).position >= position) return std::nullopt;
  return pairs_[*firstOtherDownload_].steps[0];
}

std::vector<std::size_t> Walk::otherUploads() const {
  std::vector<std::size_t> uploads;
  for (std::size_t i = 0; i < pairs_.size(); ++i) {
    if (judged_[i].source == i && isUpload(recordings_[0]->program().vertex(pairs_[i].steps[0]).work))
      uploads.push_back(i);
  }
  return uploads;
}

Origin Walk::originOf(std::size_t pair) const {
  const Both<VertexId> steps = pairs_[pair].steps;
  return {{steps[0], steps[1]}, recordings_[0]->positionOf(steps[0])};
}

// None where the bytes that it wrote are equal.
std::optional<Verdict> Walk::verdictOn(const Writer& writer) const {
  if (writer.pair == kNoPair) return std::nullopt;
  const bool differs = writer.piece == Writer::kLone || pairs_[writer.pair].writes[writer.piece].differs;
  return differs ? judged_[writer.pair].verdict : std::nullopt;
}

Suspect Walk::suspectOf(std::size_t pair, const Input& input) const {
  Suspect suspect{input.bytes, input.writers, originOf(pair)};
  Origin ofHost{{}, suspect.origin.position};
  for (const int side : {0, 1}) {
    const std::optional<VertexId> writer = input.writers[side].vertex;
    if (writer && recordings_[side]->program().vertex(*writer).isHostWrite()) ofHost.steps[side] = writer;
  }
  if (ofHost.steps[0]) ofHost.position = recordings_[0]->positionOf(*ofHost.steps[0]);
  if (ofHost.steps[0] || ofHost.steps[1]) suspect.origin = ofHost;
  return suspect;
}

// Streams that add to one word take their turns in any order. So do those that write to one line of a GPU's footprint,
// where drift beside what differs must not be taken for other data.
bool Walk::wereWrittenInAnyOrder(const Input& input) const {
  if (input.writers[0].pair == input.writers[1].pair) return false;
  bool mayVary = input.isAtomic;
  for (const Writer& writer : input.writers) {
    if (writer.piece == Writer::kLone) return verdictOn(writer) == Verdict::Drifted;
    const Piece& piece = pairs_[writer.pair].writes[writer.piece];
    const bool isSamePlace = piece.bytes[1].begin - piece.bytes[0].begin == input.bytes[1].begin - input.bytes[0].begin;
    if (!isSamePlace) return false;
    mayVary |= piece.isAtomic || verdictOn(writer) == Verdict::Drifted;
  }
  return mayVary;
}

void Walk::weigh(std::size_t pair, const Input& input, Question& question) const {
  const std::optional<Verdict> verdict = verdictOn(input.writers[0]);
  if (input.bytes[1].empty()) {
    question.isDrifted |= verdict == Verdict::Drifted;
    return;
  }
  if (input.hasOneSource()) {
    const Judged& source = judged_[input.writers[0].pair];
    question.isDrifted |= verdict == Verdict::Drifted;
    if (verdict == Verdict::Other)
      question.suspects.push_back({input.bytes, input.writers, source.origin, source.source});
    if (verdict == Verdict::Leftovers) question.suspects.push_back(suspectOf(pair, input));
    return;
  }
  const auto isFromBefore = [&](int side) {
    const Writer& writer = input.writers[side];
    if (!writer.vertex) return isWindow(recordings_[side]->program());
    return writer.pair == kNoPair && recordings_[side]->positionOf(*writer.vertex) < starts_[side] &&
           !recordings_[side]->program().vertex(*writer.vertex).isHostWrite();
  };
  const bool hasNoWriter = !input.writers[0].vertex && !input.writers[1].vertex;
  const bool hasPairedWriters = input.writers[0].pair != kNoPair && input.writers[1].pair != kNoPair;
  if (isFromBefore(0) || isFromBefore(1)) {
    if (startHasDrifted_) {
      question.isDrifted = true;
    } else {
      question.suspects.push_back(suspectOf(pair, input));
    }
  } else if (hasNoWriter && hasDrift_) {
    // Drift may have come unseen, as through another mapping of the same memory.
    question.isDrifted |= recordings_[0]->program().vertex(pairs_[pair].steps[0]).work.isLaunch();
  } else if (hasPairedWriters && wereWrittenInAnyOrder(input)) {
    question.isDrifted = true;
  } else if (input.isGuessed && (hasDrift_ || hasPairedWriters)) {
    // It may be an output, with other leftovers in it. If it is other input, its pointer shows that.
    question.isDrifted |= verdict == Verdict::Drifted;
  } else {
    question.suspects.push_back(suspectOf(pair, input));
  }
}

// A copy, fill or collective hands its bytes on, and what reads them has the last word.
void Walk::judgeTransfer(std::size_t pair, const Question& question) {
  const Work::Reader work = recordings_[0]->program().vertex(pairs_[pair].steps[0]).work;
  Judged& judged = judged_[pair];
  judged = {Verdict::Other, originOf(pair), pair};
  if (isUpload(work)) {
    // It may send back what a download has left in pinned memory. A few such bytes are only its unused tail.
    std::uint64_t drifted = 0;
    for (const Input& input : inputs_[pair]) {
      if (input.hasOneSource() && verdictOn(input.writers[0]) == Verdict::Drifted) drifted += input.bytes[0].size();
    }
    if (2 * drifted > recordings_[0]->writtenBy(pairs_[pair].steps[0]).size()) judged = {Verdict::Drifted};
  } else if (question.isDrifted || (work.isCollectives() && (hasDrift_ || startHasDrifted_))) {
    judged = {Verdict::Drifted};
  } else {
    handOn(pair, question);
  }
}

// Other data that the pair moves, or leaves as it is, keeps its origin.
void Walk::handOn(std::size_t pair, const Question& question) {
  const auto positionOf = [](const Suspect& one) { return one.source == kNoPair ? SIZE_MAX : one.origin.position; };
  const auto earliest = std::ranges::min_element(question.suspects, {}, positionOf);
  if (earliest != question.suspects.end() && earliest->source != kNoPair)
    judged_[pair] = {Verdict::Other, earliest->origin, earliest->source};
}

bool Walk::needsAnswer(std::size_t index, Question& question) {
  const StepPair& pair = pairs_[index];
  Recording& first = *recordings_[0];
  const Work::Reader work = first.program().vertex(pair.steps[0]).work;
  const bool reachesArrays =
      work.isLaunch() || (work.isCopy() && work.getCopy().getFrom().getKind() == schema::Place::Kind::ARRAY);
  question.isDrifted |= hasDrift_ && reachesArrays && first.hasArrays();
  if (question.isDrifted) judged_[index].verdict = Verdict::Drifted;
  if (leavesDevice(work)) {
    if (!question.isDrifted && !inputs_[index].empty()) judged_[index].verdict = Verdict::Addresses;
    return !question.suspects.empty();
  }
  const bool differs = std::ranges::any_of(pair.writes, isOtherResult);
  if (!work.isLaunch()) {
    if (differs) judgeTransfer(index, question);
    return false;
  }
  const Both<RangeSet> lone = {first.named(pair.loneWrites[0]), recordings_[1]->named(pair.loneWrites[1])};
  if (differs || !lone[0].empty() || !lone[1].empty() || !recordings_[1]->finishes(pair.steps[1])) {
    // A look at each result of a kernel that varies would say nothing new, and take a run for every few.
    question.isDrifted |= examiner_.isKnownToVary(pair.steps[0]) && !first.options().capabilities().isRepeatable;
    if (question.isDrifted) judged_[index].verdict = Verdict::Drifted;
    return !examiner_.isSettledByDrift(question);
  }
  // What it writes where the trace names no memory has no hash.
  const bool mayVaryUnseen = !pair.loneWrites[0].empty() && !first.options().capabilities().isRepeatable;
  if (mayVaryUnseen && first.variation().traitsOf(pair.steps[0]).addsFloats) judged_[index].verdict = Verdict::Drifted;
  return false;
}

std::vector<Question> Walk::pass(std::optional<Difference>& first) {
  judged_.assign(pairs_.size(), {});
  hasDrift_ = false;
  std::vector<Question> open;
  std::uint64_t cost = 0;
  for (std::size_t i = 0; i < pairs_.size() && cost < thresholds::kBytesOfLook; ++i) {
    Question question{.pair = i, .tolerance = tolerances_[i]};
    for (const Input& input : inputs_[i]) weigh(i, input, question);
    // A write that no footprint shows, as through a tensor map in memory, may have brought drift.
    const auto differs = [](const Input& input) { return !input.bytes[1].empty(); };
    question.isDrifted |= hasDrift_ && question.suspects.empty() && std::ranges::any_of(inputs_[i], differs);
    const std::size_t limit = first ? first->position : SIZE_MAX;
    question.isOnlyOfInput = originOf(i).position >= limit;
    if (question.isOnlyOfInput) {
      const auto isLater = [&](const Suspect& suspect) { return suspect.origin.position >= limit; };
      question.isDrifted |= std::erase_if(question.suspects, isLater) > 0;
    }
    const Work::Reader work = recordings_[0]->program().vertex(pairs_[i].steps[0]).work;
    std::optional<Verdict>& verdict = judged_[i].verdict;
    const bool isSuppressed = std::ranges::any_of(pairs_[i].writes, isOtherResult) && suppressed_.covers(originOf(i));
    if (!isSuppressed && !needsAnswer(i, question)) {
      // It has its verdict, if its hashes differ.
    } else if (isSuppressed || (question.isOnlyOfInput && question.suspects.empty())) {
      verdict = Verdict::Drifted;
    } else if (const auto known = answers_.find(i);
               known != answers_.end() && known->second.question == hashOfQuestion(question)) {
      const Answer& answer = known->second.answer;
      verdict = answer.verdict;
      if (verdict == Verdict::Leftovers) handOn(i, question);
      // Behind a guess, the question itself may be wrong.
      const bool counts = answer.difference && answer.difference->position < limit && open.empty();
      if (counts && !suppressed_.admit(*answer.difference)) first = answer.difference;
    } else {
      const std::uint32_t function = work.isLaunch() ? work.getLaunch().getFunction() : 0;
      verdict = question.isDrifted || !lastVerdicts_.contains(function) ? Verdict::Drifted : lastVerdicts_[function];
      cost += examiner_.costOf(question);
      open.push_back(std::move(question));
    }
    if (verdict == Verdict::Leftovers && hasDrift_) verdict = Verdict::Drifted;
    hasDrift_ |= verdict == Verdict::Drifted;
  }
  return open;
}

std::optional<Difference> Walk::run(const std::optional<Difference>& known) {
  while (true) {
    std::optional<Difference> first = known;
    const std::vector<Question> questions = pass(first);
    if (questions.empty()) return first;
    std::vector<std::optional<Answer>> answers = examiner_.answer(questions);
    for (std::size_t i = 0; i < questions.size(); ++i) {
      if (!answers[i]) continue;
      const Work::Reader work = recordings_[0]->program().vertex(pairs_[questions[i].pair].steps[0]).work;
      if (!questions[i].isDrifted)
        lastVerdicts_[work.isLaunch() ? work.getLaunch().getFunction() : 0] = answers[i]->verdict;
      answers_[questions[i].pair] = {hashOfQuestion(questions[i]), std::move(*answers[i])};
    }
  }
}

}  // namespace rewarp::diff
