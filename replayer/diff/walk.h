#pragma once

#include "replayer/diff/examiner.h"

namespace rewarp::diff {

// Goes through the pairs of steps in order, and decides for each whose results have other hashes why they do.
//
// A pair's verdict follows from those of the pairs that wrote its input. Where that takes a closer look, the walk puts
// a question to the Examiner, guesses the answer and goes on, so that one run answers thousands. It then starts again,
// until all that it asks has been answered.
class Walk {
 public:
  // `startHasDrifted` if memory may have drifted before the later recording starts.
  Walk(const Recordings& recordings, const std::vector<StepPair>& pairs, std::vector<std::vector<Input>> inputs,
       Examiner& examiner, KnownDifferences& suppressed, bool startHasDrifted);

  // The first difference, which may be the one that is known already.
  std::optional<Difference> run(const std::optional<Difference>& known);

  // These two speak of the pairs before that difference.
  bool hasDrifted(std::size_t pair) const { return judged_[pair].verdict == Verdict::Drifted; }
  bool hasOnlyOtherAddresses(std::size_t pair) const { return judged_[pair].verdict == Verdict::Addresses; }
  // Uploads whose other bytes had no effect.
  std::vector<std::size_t> otherUploads() const;
  // The first download that gave the host other values in each recording, if it comes before the position.
  std::optional<VertexId> otherDownloadBefore(std::size_t position) const;

 private:
  struct Judged {
    std::optional<Verdict> verdict{};
    Origin origin{};  // these two for `Other`
    std::size_t source = kNoPair;
  };
  struct Answered {
    std::uint64_t question = 0;  // its hash
    Answer answer;
  };

  std::vector<Question> pass(std::optional<Difference>& first);
  Origin originOf(std::size_t pair) const;
  std::optional<Verdict> verdictOn(const Writer& writer) const;
  bool wereWrittenInAnyOrder(const Input& input) const;
  void weigh(std::size_t pair, const Input& input, Question& question) const;
  Suspect suspectOf(std::size_t pair, const Input& input) const;
  bool needsAnswer(std::size_t pair, Question& question);
  void judgeTransfer(std::size_t pair, const Question& question);
  void handOn(std::size_t pair, const Question& question);

  const Recordings& recordings_;
  const std::vector<StepPair>& pairs_;
  std::vector<std::vector<Input>> inputs_;
  Examiner& examiner_;
  KnownDifferences& suppressed_;
  bool startHasDrifted_;
  Both<std::size_t> starts_{SIZE_MAX, SIZE_MAX};  // the position of each recording's first pair
  std::vector<double> tolerances_;                // by pair
  std::optional<std::size_t> firstOtherDownload_;
  std::vector<Judged> judged_;
  bool hasDrift_ = false;  // so far, in this pass
  std::unordered_map<std::size_t, Answered> answers_;
  std::unordered_map<std::uint32_t, Verdict> lastVerdicts_;  // by function, on launches whose input had not drifted
};

// What the recordings keep of a pair's downloads. Nothing if those are equal, or if one has none.
std::optional<Contents> otherDownloads(const Recordings& recordings, const StepPair& pair);

}  // namespace rewarp::diff
