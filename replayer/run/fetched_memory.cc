#include "replayer/run/fetched_memory.h"

#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/core/distance.h"
#include "replayer/simulator/machine/kernel.h"

namespace rewarp {
namespace {

// No access is longer than a copy that fills shared memory. So each lies within its first chunk and the next.
constexpr std::uint64_t kChunkBytes = cpu::kMaxSharedBytes;

}  // namespace

Range FetchedMemory::Copy::chunkAt(std::uint64_t address) const {
  const std::uint64_t begin = mapping.begin + roundDown(address - mapping.begin, kChunkBytes);
  return Range::sized(begin, std::min(kChunkBytes, mapping.end - begin));
}

FetchedMemory::Copy& FetchedMemory::copyOf(Range mapping) {
  if (const auto known = copies_.find(mapping.begin); known != copies_.end()) return known->second;
  return copies_.emplace(mapping.begin, Copy{mapping, cpu::Memory::zeroed(mapping.size())}).first->second;
}

ByteView FetchedMemory::fetch(Copy& copy, std::uint64_t address) {
  const Range chunk = copy.chunkAt(address);
  if (!copy.chunks.contains(chunk.begin)) {
    std::ranges::copy(source_.read(chunk), copy.at(chunk).begin());
    copy.chunks.insert(chunk.begin);
    copy.fetched.add(chunk);
    fetchedBytes_ += chunk.size();
  }
  return copy.at(chunk);
}

cpu::Window FetchedMemory::around(Range mapping, std::uint64_t address) {
  if (fetchedBytes_ > thresholds::kMostFetchedBytes)
    fail(Status::CannotRun, "it reaches into more than {} of memory", formatBytes(thresholds::kMostFetchedBytes));
  Copy& copy = copyOf(mapping);
  fetch(copy, address);
  if (const std::uint64_t next = copy.chunkAt(address).end; next < mapping.end) fetch(copy, next);
  const Range run = *std::ranges::upper_bound(copy.fetched.ranges(), address, {}, &Range::end);
  return {run.begin, run.size(), copy.at(run).data(), run.end == mapping.end ? 0 : kChunkBytes};
}

RangeSet FetchedMemory::fetched() const {
  RangeSet all;
  for (const auto& [begin, copy] : copies_) all.add(copy.fetched);
  return all;
}

std::uint64_t FetchedMemory::hash() const {
  Hasher hasher;
  for (const auto& [begin, copy] : copies_) {
    for (const Range run : copy.fetched.ranges()) hasher.add(copy.at(run));
  }
  return hasher.value();
}

ControlResult FetchedMemory::comparedWith(FetchedMemory& control) {
  for (const auto& [begin, copy] : control.copies_) {
    for (const std::uint64_t chunk : copy.chunks) fetch(copyOf(copy.mapping), chunk);
  }
  RangeSet differing;
  Bytes plain;
  Bytes own;
  for (const auto& [begin, copy] : copies_) {
    for (const std::uint64_t address : copy.chunks) {
      const Range chunk = copy.chunkAt(address);
      const ByteView other = control.fetch(control.copyOf(copy.mapping), address);
      if (std::ranges::equal(other, copy.at(chunk))) continue;
      differing.add(chunk);
      append(plain, other);
      append(own, copy.at(chunk));
    }
  }
  ControlResult result;
  if (differing.empty()) return result;
  result.steered = mayBeRounding(plain, own) ? Spread::Slight : Spread::Gross;
  noteChanges(differing, plain, own, result);
  return result;
}

void FetchedMemory::writeBack() {
  for (const auto& [begin, copy] : copies_) {
    for (const std::uint64_t address : copy.chunks) {
      const Range chunk = copy.chunkAt(address);
      const ByteView bytes = copy.at(chunk);
      if (!std::ranges::equal(bytes, source_.read(chunk)))
        source_.write(chunk, [&](const ByteSink& sink) { sink(bytes); });
    }
  }
}

}  // namespace rewarp
