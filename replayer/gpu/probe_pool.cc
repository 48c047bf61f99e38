#include "replayer/gpu/probe_pool.h"

namespace rewarp {
namespace {

constexpr std::array kTouchOfPlane = {Touch::READ, Touch::WRITE, Touch::ATOMIC_WRITE};

void addBits(RangeSet& set, std::uint64_t firstUnit, std::span<const std::uint32_t> words, unsigned shift) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    for (std::uint64_t bits = words[i]; bits != 0; bits &= bits + (bits & -bits)) {
      const unsigned first = std::countr_zero(bits);
      const std::uint64_t count = std::countr_one(bits >> first);
      set.add(Range::sized((firstUnit + 32 * i + first) << shift, count << shift));
    }
  }
}

}  // namespace

ProbePool::ProbePool(const Card& card, const Sanitizer& api)
    : sanitizer(api), card_(card), stream_(card.createStream()) {
  sanitizer.loadPatches();
}

CUdeviceptr ProbePool::allocateZeros(std::uint64_t size) const {
  CUdeviceptr address = 0;
  card_.check(card_.driver().cuMemAlloc(&address, size), "allocate memory for footprints");
  clear(address, size);
  return address;
}

void ProbePool::clear(CUdeviceptr address, std::uint64_t size) const {
  card_.check(card_.driver().cuMemsetD8Async(address, 0, size, stream_), "clear a footprint");
}

void ProbePool::copy(CUdeviceptr to, CUdeviceptr from, std::uint64_t size) const {
  card_.check(card_.driver().cuMemcpyAsync(to, from, size, stream_), "copy a footprint");
  card_.check(card_.driver().cuStreamSynchronize(stream_), "copy a footprint");
}

ProbePool::Slot ProbePool::open(probe::Probe probe, bool withFootprint) {
  if (idle_.empty()) idle_.push_back({allocateZeros(sizeof(probe::Probe))});
  Slot slot = idle_.back();
  idle_.pop_back();
  if (withFootprint && slot.table == 0) slot.table = allocateZeros(sizeof(probe::Table));
  if (withFootprint) probe.table = pointerTo<probe::Table>(slot.table);
  copy(slot.probe, addressOf(&probe), sizeof probe);
  return slot;
}

ProbePool::Tracker ProbePool::tracker(std::size_t index) {
  while (trackers_.size() <= index) {
    void* bad = nullptr;
    card_.check(card_.driver().cuMemHostAlloc(&bad, 2 * sizeof(probe::BadAccess), CU_MEMHOSTALLOC_DEVICEMAP),
                "allocate pinned memory");
    trackers_.push_back({allocateZeros(sizeof(probe::Locator)), static_cast<probe::BadAccess*>(bad)});
  }
  return trackers_[index];
}

probe::Probe ProbePool::close(Slot slot, Footprint& footprint) {
  probe::Probe probe{};
  copy(addressOf(&probe), slot.probe, offsetof(probe::Probe, delays));
  if (probe.claimed > 0) drain(slot.table, probe, footprint);
  idle_.push_back(slot);
  return probe;
}

void ProbePool::drain(CUdeviceptr table, const probe::Probe& probe, Footprint& footprint) const {
  std::vector<probe::Claim> claims(std::min(probe.claimed, probe::kPages));
  copy(addressOf(claims.data()), table + offsetof(probe::Table, claims), claims.size() * sizeof(probe::Claim));
  std::ranges::sort(claims, {}, &probe::Claim::page);
  std::vector<probe::Page> pages;
  for (std::span<const probe::Claim> rest = claims; !rest.empty(); rest = rest.subspan(pages.size())) {
    const auto gap =
        std::ranges::adjacent_find(rest, [](probe::Claim a, probe::Claim b) { return b.slot != a.slot + 1; });
    pages.resize(gap - rest.begin() + (gap != rest.end()));
    const CUdeviceptr first = table + offsetof(probe::Table, pages) + rest.front().slot * sizeof(probe::Page);
    copy(addressOf(pages.data()), first, pages.size() * sizeof(probe::Page));
    clear(first, pages.size() * sizeof(probe::Page));
    for (std::size_t i = 0; i < pages.size(); ++i) {
      for (std::size_t plane = 0; plane < probe::kPlanes; ++plane) {
        addBits(footprint[kTouchOfPlane.at(plane)], (rest[i].page - 1) * probe::kUnitsPerPage, pages[i].bits[plane],
                probe.unitShift);
      }
    }
  }
  clear(table + offsetof(probe::Table, owners), sizeof(probe::Table::owners));
}

}  // namespace rewarp
