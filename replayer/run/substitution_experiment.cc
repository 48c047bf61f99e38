#include "replayer/run/substitution_experiment.h"

#include "format/model/thresholds.h"
#include "replayer/core/distance.h"
#include "replayer/run/ahead_of_turn.h"
#include "replayer/run/packed_memory.h"

namespace rewarp {
namespace {

// So many of the bytes that differ are followed from try to try.
constexpr std::size_t kMostFollowedBytes = 1 << 20;
// Other input shifts a launch's timing a little, which may settle the order of a few of its atomics in every try.
constexpr std::size_t kDifferingPerSteady = 16;

// If there are too many, as many from each part of the result: one part may vary by itself, and hide the others.
std::vector<std::size_t> differingOffsets(ByteView first, ByteView second) {
  constexpr std::size_t kPart = 4096;
  const std::size_t mostOfPart = std::max<std::size_t>(kMostFollowedBytes / (first.size() / kPart + 1), 16);
  std::vector<std::size_t> offsets;
  for (std::size_t begin = 0; begin < first.size(); begin += kPart) {
    const std::size_t end = std::min(begin + kPart, first.size());
    if (std::memcmp(&first[begin], &second[begin], end - begin) == 0) continue;
    const std::size_t most = offsets.size() + mostOfPart;
    for (std::size_t at = begin; at < end && offsets.size() < most; ++at) {
      if (first[at] != second[at]) offsets.push_back(at);
    }
  }
  return offsets;
}

}  // namespace

SubstitutionExperiment::SubstitutionExperiment(const Program& program, Engine& engine, VertexId launch,
                                               const Inspection& inspection)
    : program_(program),
      engine_(engine),
      memory_(*engine.memory()),
      launch_(launch),
      substitution_(inspection.substitution) {
  RangeSet changing = inspection.bytes;
  for (const auto& one : substitution_.memory) changing.add(Range::sized(one.address, one.bytes.size()));
  saved_ = bridgedWhereHeld(memory_, changing);
  offsets_ = {0};
  for (const Range range : saved_.ranges()) offsets_.push_back(offsets_.back() + range.size());
  savePacked(memory_, saved_, before_);
}

std::size_t SubstitutionExperiment::offsetOf(std::uint64_t address) const {
  const auto range = std::ranges::upper_bound(saved_.ranges(), address, {}, &Range::end);
  return offsets_[range - saved_.ranges().begin()] + (address - range->begin);
}

RangeSet SubstitutionExperiment::addressesOf(std::span<const std::size_t> offsets) const {
  RangeSet bytes;
  for (const std::size_t offset : offsets) {
    const std::size_t index = std::ranges::upper_bound(offsets_, offset) - offsets_.begin() - 1;
    bytes.add(Range::sized(saved_.ranges()[index].begin + (offset - offsets_[index]), 1));
  }
  return bytes;
}

void SubstitutionExperiment::attempt(bool substitutes, InspectionResult& result) {
  if (!substitutes) return runAheadOfTurn(program_, engine_, launch_);
  for (const auto& one : substitution_.memory) {
    Bytes bytes = one.bytes;
    memory_.restore(Range::sized(one.address, bytes.size()), bytes);
  }
  const Effect known = std::exchange(result.effect, Effect::Fails);
  engine_.orderThreads({.seed = {}, .parameters = substitution_.parameters});
  runAheadOfTurn(program_, engine_, launch_);
  result.effect = known;
}

void SubstitutionExperiment::run(InspectionResult& result) {
  const auto resultOf = [&](bool substitutes, Bytes& into) {
    attempt(substitutes, result);
    savePacked(memory_, saved_, into);
    restorePacked(memory_, saved_, before_);
  };
  // Most input has no effect, which hashes show without moving the bytes.
  if (substitution_.memory.empty()) {
    const auto hashOf = [&](bool substitutes) {
      attempt(substitutes, result);
      const std::vector<std::uint64_t> hashes = memory_.hash(saved_.ranges());
      restorePacked(memory_, saved_, before_);
      return hashes;
    };
    const std::vector<std::uint64_t> plain = hashOf(false);
    if (plain == hashOf(true)) return;
  }

  Bytes plain;
  Bytes other;
  resultOf(false, plain);
  resultOf(true, other);
  // Substituted bytes are no part of the result where the launch leaves them alone.
  for (const auto& one : substitution_.memory) {
    for (std::size_t i = 0, at = offsetOf(one.address); i < one.bytes.size(); ++i, ++at) {
      if (other[at] == one.bytes[i] && plain[at] == before_[at]) other[at] = plain[at];
    }
  }
  std::vector<std::size_t> steady = differingOffsets(plain, other);
  if (steady.empty() && !substitution_.memory.empty()) return;
  const std::size_t differing = steady.size();
  Bytes again;
  for (int tries = engine_.isExact() ? 0 : 2 * (thresholds::kTriesOfSubstitution - 1); tries > 0 && !steady.empty();
       --tries) {
    const bool substitutes = tries % 2 == 1;
    resultOf(substitutes, again);
    const Bytes& first = substitutes ? other : plain;
    std::erase_if(steady, [&](std::size_t at) { return again[at] != first[at]; });
  }
  const bool mayBeTiming = steady.size() < differing / kDifferingPerSteady && mayBeRounding(plain, other);
  result.effect = steady.empty() || mayBeTiming ? Effect::Varies : Effect::Changes;
  result.changed = addressesOf(steady);
}

}  // namespace rewarp
