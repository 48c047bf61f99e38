#include "replayer/simulator/machine/memory.h"

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/simulator/machine/fault.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kRememberedFrees = 65536;

}  // namespace

Memory::Storage Memory::zeroed(std::uint64_t size) {
  // Pages of a large one cost nothing until they are touched.
  auto* bytes = static_cast<std::uint8_t*>(std::calloc(std::max<std::uint64_t>(size, 1), 1));
  if (bytes == nullptr) fail(Status::CannotRun, "this machine has no room for {} more", formatBytes(size));
  return {bytes, std::free};
}

void Memory::map(Range range, Storage storage, std::string what) {
  if (range.end < range.begin)
    fail(Status::BadFile, "the trace has memory at an impossible address, {:#x}", range.begin);
  freed_.erase(range);
  mappings_.assign(range, {range, std::move(storage), std::move(what)});
  cache_ = {};
}

void Memory::unmap(Range range) {
  for (const auto& [extent, mapping] : mappings_.overlapping(range)) {
    if (!range.holds(extent.begin)) continue;
    mappings_.erase(extent);
    if (++freeCount_ % kRememberedFrees == 0) freed_ = {};
    freed_.assign(extent, {extent, nullptr, "freed " + mapping.what});
  }
  cache_ = {};
}

Window Memory::find(std::uint64_t address) const {
  const auto* entry = mappings_.find(address);
  if (entry == nullptr) return {};
  if (fetch_ && entry->value.storage == nullptr) return fetch_(entry->value.whole, address);
  return {entry->range.begin, entry->range.size(),
          entry->value.storage.get() + (entry->range.begin - entry->value.whole.begin)};
}

void Memory::forEachPiece(Range range, const std::function<void(std::span<std::uint8_t>)>& visit) const {
  if (!covers(range)) {
    const std::uint64_t missing = range.end < range.begin ? range.begin : mappings_.gaps(range).front().begin;
    throw Fault(Fault::Kind::IllegalAddress,
                fmt::format("use of {} at {:#x}, which are not allocated: {:#x} is {}", counted(range.size(), "byte"),
                            range.begin, missing, describeNearest(missing)));
  }
  for (std::uint64_t size = 0; !range.empty(); range.begin += size) {
    const Window window = find(range.begin);
    size = std::min(range.end, window.begin + window.size) - range.begin;
    visit({window.at(range.begin), size});
  }
}

std::string Memory::describeNearest(std::uint64_t address) const {
  const auto distance = [&](const auto& entry) {
    if (entry.range.holds(address)) return std::uint64_t{0};
    return address < entry.range.begin ? entry.range.begin - address : address - entry.range.end + 1;
  };
  auto candidates = mappings_.all();
  if (const auto* freed = freed_.find(address)) candidates.push_back(*freed);
  if (candidates.empty()) return "while nothing is allocated";
  const auto& [range, mapping] = *std::ranges::min_element(candidates, {}, distance);
  const std::string relation = range.holds(address) ? fmt::format("{} into", counted(address - range.begin, "byte"))
                               : address < range.begin
                                   ? fmt::format("{} before", counted(range.begin - address, "byte"))
                                   : fmt::format("{} past the end of", counted(address - range.end, "byte"));
  return fmt::format("{} the {} of {} at {:#x}", relation, mapping.what, counted(range.size(), "byte"), range.begin);
}

}  // namespace rewarp::cpu
