#include "replayer/engines/gpu/probe_pool.h"

#include <numeric>

namespace rewarp {
namespace {

constexpr std::array kTouchOfPlane = {Touch::READ, Touch::WRITE, Touch::ATOMIC_WRITE};

void addBits(RangeSet& set, std::uint64_t firstUnit, std::span<const std::uint32_t> words, unsigned shift) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == 0) continue;
    const std::size_t full = std::ranges::find_if(words.subspan(i), std::bit_not()) - words.subspan(i).begin();
    if (full > 1) {
      set.add(Range::sized((firstUnit + 32 * i) << shift, 32 * full << shift));
      i += full - 1;
      continue;
    }
    for (std::uint64_t bits = words[i]; bits != 0; bits &= bits + (bits & -bits)) {
      const unsigned first = std::countr_zero(bits);
      const std::uint64_t count = std::countr_one(bits >> first);
      set.add(Range::sized((firstUnit + 32 * i + first) << shift, count << shift));
    }
  }
}

}  // namespace

ProbePool::ProbePool(const GpuDevice& gpu, const Sanitizer& api)
    : sanitizer(api),
      gpu_(gpu),
      stream_(gpu.createStream()),
      harvest_(static_cast<probe::Harvest*>(gpu.allocatePinned(sizeof *harvest_))) {
  sanitizer.loadPatches();
  // Now, since loading waits for running kernels.
  harvester_ = gpu.loadOwnKernel("harvest.fatbin", probe::kHarvestKernel);
}

CUdeviceptr ProbePool::allocateZeros(std::uint64_t size) const {
  CUdeviceptr address = 0;
  gpu_.check(gpu_.driver().cuMemAlloc(&address, size), "allocate memory for footprints");
  gpu_.check(gpu_.driver().cuMemsetD8Async(address, 0, size, stream_), "clear a footprint");
  return address;
}

void ProbePool::copy(CUdeviceptr to, CUdeviceptr from, std::uint64_t size) const {
  gpu_.check(gpu_.driver().cuMemcpyAsync(to, from, size, stream_), "copy a footprint");
  gpu_.check(gpu_.driver().cuStreamSynchronize(stream_), "copy a footprint");
}

ProbePool::Slot ProbePool::open(probe::Probe& probe, bool withFootprint) {
  if (idle_.empty()) idle_.push_back({allocateZeros(sizeof(probe::Probe))});
  Slot slot = idle_.back();
  idle_.pop_back();
  if (withFootprint && slot.table == 0) slot.table = allocateZeros(sizeof(probe::Table));
  if (withFootprint) probe.table = pointerTo<probe::Table>(slot.table);
  const bool onlyLines = probe.onlyLines != 0 && probe.endCount == 0;
  if (!slot.onlyLines || !onlyLines) copy(slot.probe, addressOf(&probe), sizeof probe);
  slot.hasFootprint = withFootprint;
  slot.onlyLines = onlyLines;
  return slot;
}

ProbePool::Tracker ProbePool::tracker(std::size_t index) {
  while (trackers_.size() <= index) {
    void* bad = gpu_.allocatePinned(2 * sizeof(probe::BadAccess));
    trackers_.push_back({allocateZeros(sizeof(probe::Locator)), static_cast<probe::BadAccess*>(bad)});
  }
  return trackers_[index];
}

void ProbePool::harvest(CUdeviceptr probe, std::uint32_t first) const {
  const CUlaunchConfig config{1, 1, 1, probe::kHarvestThreads, 1, 1, 0, stream_, nullptr, 0};
  probe::Harvest* into = harvest_;
  std::array<void*, 3> parameters = {&probe, static_cast<void*>(&into), &first};
  gpu_.check(gpu_.driver().cuLaunchKernelEx(&config, harvester_, parameters.data(), nullptr), "collect a footprint");
  gpu_.check(gpu_.driver().cuStreamSynchronize(stream_), "collect a footprint");
}

const probe::Probe& ProbePool::close(Slot slot, Footprint& footprint) {
  const probe::Probe& probe = harvest_->probe;
  idle_.push_back(slot);
  if (!slot.hasFootprint) {
    copy(addressOf(&probe), slot.probe, offsetof(probe::Probe, delays));
    return probe;
  }
  std::vector<std::uint32_t> rising;
  for (std::uint32_t first = 0; first == 0 || first < probe.claimed; first += probe::kPagesOfHarvest) {
    harvest(slot.probe, first);
    rising.resize(std::min(probe.claimed - first, probe::kPagesOfHarvest));
    std::iota(rising.begin(), rising.end(), 0);
    std::ranges::sort(rising, {}, [&](std::uint32_t i) { return harvest_->numbers[i]; });
    for (const std::uint32_t i : rising) {
      for (std::size_t plane = 0; plane < probe::kPlanes; ++plane) {
        addBits(footprint[kTouchOfPlane.at(plane)], harvest_->numbers[i] * probe::kUnitsPerPage,
                harvest_->pages[i].bits[plane], probe.unitShift);
      }
    }
  }
  return probe;
}

}  // namespace rewarp
