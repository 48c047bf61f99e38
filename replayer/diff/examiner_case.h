// What the two halves of the examiner share.
#pragma once

#include "replayer/diff/examiner.h"

namespace rewarp::diff {

constexpr std::size_t kArgumentsListed = 4;

struct Examiner::Case {
  const Question& question;
  const StepPair& pair;
  bool isLaunch = false;
  bool isDrifted = false;
  std::vector<ArgumentChange> changes{};
  std::vector<Contents> inputs{};  // by suspect
  std::vector<Contents> before{};  // these two by piece of the result that differs
  std::vector<Contents> after{};
  bool hasLeftovers = false;
  bool isUnsteady = false;  // a run gave it another result than the one before
  std::optional<InspectionResult> tried{};

  bool hasOtherInput() const { return !changes.empty() || std::ranges::any_of(inputs, &Contents::differs); }
  bool hasOtherResult() const { return std::ranges::any_of(after, &Contents::differs); }
};

// Reads bytes of both recordings, with one run of each.
class Look {
 public:
  explicit Look(const Recordings& recordings) : recordings_(recordings) {}

  // `into` must stay where it is until `take`. It stays empty unless both runs get its bytes.
  void add(Both<VertexId> steps, bool isAfter, Both<Range> bytes, Contents& into) {
    for (const int side : {0, 1}) {
      inspections_[side].push_back({Inspection::Kind::Read, recordings_[side]->program().keyOf(steps[side]), isAfter,
                                    RangeSet::of(bytes[side])});
    }
    into.addresses = {bytes[0].begin, bytes[1].begin};
    targets_.push_back(&into);
  }

  void take() {
    auto first = recordings_[0]->inspect(std::move(inspections_[0]));
    auto second = recordings_[1]->inspect(std::move(inspections_[1]));
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (first[i] && second[i]) targets_[i]->bytes = {std::move(first[i]->bytes), std::move(second[i]->bytes)};
    }
  }

 private:
  const Recordings& recordings_;
  Both<std::vector<Inspection>> inspections_;
  std::vector<Contents*> targets_;
};

inline bool hasEffect(const std::optional<InspectionResult>& result) {
  return result && (result->effect == Effect::Changes || result->effect == Effect::Fails);
}

}  // namespace rewarp::diff
