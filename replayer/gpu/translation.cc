#include "replayer/gpu/translation.h"

#include <sys/mman.h>

namespace rewarp {
namespace {

// Where the driver's mappings lie. Lower words are too likely to be pairs of small numbers.
constexpr Range kHighAddresses{std::uint64_t{1} << 44, std::uint64_t{1} << 48};

// The driver keeps these for itself in every process, and puts the device heap there.
constexpr Range kDriverAddresses{8 * kGiB, 12 * kGiB};

// The driver holds the host's addresses for all that it places on the device.
bool isMappedHere(std::uint64_t address) {
  return msync(pointerTo(roundDown(address, getpagesize())), 1, MS_ASYNC) == 0;
}

bool lookLikeOnePointer(std::uint64_t then, std::uint64_t now) {
  const auto bothIn = [&](Range range) { return range.contains({then, then}) && range.contains({now, now}); };
  if (bothIn(kHighAddresses)) return isMappedHere(now);
  const std::uint64_t offset = then % (64 * kKiB);  // the heap moves as a whole
  return bothIn(kDriverAddresses) && offset != 0 && offset % 16 == 0 && offset == now % (64 * kKiB);
}

}  // namespace

void Translation::Direction::add(Range from, std::uint64_t to) {
  offsets.assign(from, to - from.begin);
  hull = hull.widenedTo(from);
}

void Translation::Direction::apply(std::span<std::uint8_t> bytes) const {
  for (std::size_t at = 0; !hull.empty() && at + 8 <= bytes.size(); at += 8) {
    auto word = loadUnaligned<std::uint64_t>(&bytes[at]);
    const auto* entry = hull.holds(word) ? offsets.find(word) : nullptr;
    if (entry == nullptr) continue;
    word += entry->value;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

void Translation::add(Range recorded, std::uint64_t actual) {
  forward_.add(recorded, actual);
  backward_.add(Range::sized(actual, recorded.size()), recorded.begin);
}

void Translation::remove(Range recorded) {
  for (const auto& [range, offset] : forward_.offsets.overlapping(recorded)) {
    backward_.offsets.erase(Range::sized(range.begin + offset, range.size()));
    forward_.offsets.erase(range);
  }
}

std::optional<std::uint64_t> Translation::find(Range recorded) const {
  const auto* entry = forward_.offsets.find(recorded.begin);
  if (entry == nullptr || !entry->range.contains(recorded)) return std::nullopt;
  return recorded.begin + entry->value;
}

bool Translation::isReserved(std::uint64_t address) const {
  return std::ranges::any_of(std::array{&needs_.reservations, &needs_.hostIslands}, [&](const auto* ranges) {
    const auto range = std::ranges::upper_bound(*ranges, address, {}, &Range::end);
    return range != ranges->end() && range->begin <= address;
  });
}

bool Translation::learn(ByteView recorded, ByteView replayed) {
  const std::uint64_t before = learnt_;
  for (std::size_t at = 0; at + 8 <= std::min(recorded.size(), replayed.size()); at += 8) {
    const Range then = Range::sized(loadUnaligned<std::uint64_t>(&recorded[at]), 1);
    const auto now = loadUnaligned<std::uint64_t>(&replayed[at]);
    if (then.begin == now || !lookLikeOnePointer(then.begin, now)) continue;
    if (find(then) || backward_.offsets.find(now) != nullptr || isReserved(now)) continue;
    add(then, now);
    ++learnt_;
  }
  return learnt_ > before;
}

}  // namespace rewarp
