#include "replayer/job/sharing/relocation.h"

#include <algorithm>

#include "format/base/error.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kStep = std::uint64_t{1} << 40;
constexpr std::uint64_t kMostSteps = 30;
constexpr Range kLowPointers{4 * kGiB, 16 * kStep};
constexpr Range kHighPointers{16 * kStep, 128 * kStep};
constexpr std::uint64_t kMiddleAddress = 64 * kStep;
// The driver's low addresses start at 0x302000000. Up to this much, their lower halves are no everyday integer or
// float.
constexpr std::uint64_t kMostLowBytes = 512 * kMiB;

}  // namespace

Relocation::Relocation(RangeMap<bool> own, RangeMap<bool>& taken) : own_(std::move(own)) {
  const auto placeOf = [&](Range range) { return Range::sized(address(range.begin), range.size()); };
  const auto isTaken = [&](const auto& entry) { return !taken.overlapping(placeOf(entry.range)).empty(); };
  const auto all = own_.all();
  std::uint64_t lowBytes = 0;
  for (const auto& entry : own_.overlapping(kLowPointers)) lowBytes += entry.range.size();
  for (auto clash = std::ranges::find_if(all, isTaken); clash != all.end();
       clash = std::ranges::find_if(all, isTaken)) {
    const bool isHigh = kHighPointers.holds(clash->range.begin);
    if (++(isHigh ? highSteps_ : lowSteps_) > kMostSteps || (!isHigh && lowBytes > kMostLowBytes)) {
      fail(Status::CannotRun,
           "two of them have memory at {:#x}, which cannot be moved. Large pools and virtual memory do that",
           clash->range.begin);
    }
  }
  for (const auto& entry : all) taken.assign(placeOf(entry.range), true);
}

bool Relocation::close(std::uint64_t address) {
  const auto* import = imports_.find(address);
  if (import == nullptr) return false;
  imports_.erase(Range(import->range));
  return true;
}

std::uint64_t Relocation::shifted(std::uint64_t address) const {
  if (!kHighPointers.holds(address) && own_.find(address) != nullptr)
    return kLowPointers.holds(address) ? address + lowSteps_ * kStep : address;
  return address >= kMiddleAddress ? address - highSteps_ * kStep : address + highSteps_ * kStep;
}

std::uint64_t Relocation::address(std::uint64_t recorded) const {
  if (const auto* import = imports_.find(recorded)) return recorded + import->value;
  return recorded == 0 ? 0 : shifted(recorded);
}

// A pointer may also lie just behind its buffer.
std::uint64_t Relocation::word(std::uint64_t value) const {
  if (value < kLowPointers.begin || value >= kHighPointers.end) return value;
  for (const std::uint64_t inside : {value, value - 1}) {
    if (const auto* import = imports_.find(inside)) return value + import->value;
    if (own_.find(inside) != nullptr) return shifted(inside) + (value - inside);
  }
  return value;
}

bool Relocation::words(std::span<std::uint8_t> bytes, std::uint64_t start) const {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  bool hasChanged = false;
  for (std::size_t at = roundUp(start, kWord) - start; at + kWord <= bytes.size(); at += kWord) {
    const auto recorded = loadUnaligned<std::uint64_t>(&bytes[at]);
    const std::uint64_t moved = word(recorded);
    if (moved == recorded) continue;
    std::memcpy(&bytes[at], &moved, kWord);
    hasChanged = true;
  }
  return hasChanged;
}

}  // namespace rewarp
