#include "replayer/run/substitution_experiment.h"

#include "format/model/thresholds.h"
#include "replayer/run/ahead_of_turn.h"

namespace rewarp {
namespace {

// So many of the bytes that differ are followed from try to try.
constexpr std::size_t kMostFollowedBytes = 1 << 20;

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
  // Each range takes a transfer of its own.
  const RangeSet bridged = changing.bridged();
  const bool mayBridge = std::ranges::all_of(bridged.ranges(), [&](Range range) { return memory_.holds(range); });
  ranges_ = (mayBridge ? bridged : changing).ranges();
  offsets_ = {0};
  for (const Range range : ranges_) offsets_.push_back(offsets_.back() + range.size());
  save(before_);
}

void SubstitutionExperiment::save(Bytes& into) {
  into.resize(offsets_.back());
  for (std::size_t i = 0; i < ranges_.size(); ++i)
    memory_.save(ranges_[i], std::span(into).subspan(offsets_[i], ranges_[i].size()));
}

void SubstitutionExperiment::putBack() {
  for (std::size_t i = 0; i < ranges_.size(); ++i)
    memory_.restore(ranges_[i], std::span(before_).subspan(offsets_[i], ranges_[i].size()));
}

std::size_t SubstitutionExperiment::offsetOf(std::uint64_t address) const {
  const auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  return offsets_[range - ranges_.begin()] + (address - range->begin);
}

RangeSet SubstitutionExperiment::addressesOf(std::span<const std::size_t> offsets) const {
  RangeSet bytes;
  for (const std::size_t offset : offsets) {
    const std::size_t index = std::ranges::upper_bound(offsets_, offset) - offsets_.begin() - 1;
    bytes.add(Range::sized(ranges_[index].begin + (offset - offsets_[index]), 1));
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
    save(into);
    putBack();
  };
  // Most input has no effect, which hashes show without moving the bytes.
  if (substitution_.memory.empty()) {
    const auto hashOf = [&](bool substitutes) {
      attempt(substitutes, result);
      const std::vector<std::uint64_t> hashes = memory_.hash(ranges_);
      putBack();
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
  Bytes again;
  for (int tries = engine_.isExact() ? 0 : 2 * (thresholds::kTriesOfSubstitution - 1); tries > 0 && !steady.empty();
       --tries) {
    const bool substitutes = tries % 2 == 1;
    resultOf(substitutes, again);
    const Bytes& first = substitutes ? other : plain;
    std::erase_if(steady, [&](std::size_t at) { return again[at] != first[at]; });
  }
  result.effect = steady.empty() ? Effect::Varies : Effect::Changes;
  result.changed = addressesOf(steady);
}

}  // namespace rewarp
