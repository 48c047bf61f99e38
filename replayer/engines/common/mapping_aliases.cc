#include "replayer/engines/common/mapping_aliases.h"

#include <algorithm>
#include <unordered_map>

namespace rewarp {
namespace {

constexpr std::uint64_t kFirstSharedAddress = std::uint64_t{1} << 62;
// No real mapping reaches further into its allocation.
constexpr std::uint64_t kLargestAllocation = std::uint64_t{1} << 40;

}  // namespace

MappingAliases::MappingAliases(const Program& program) : program_(program) {
  for (VertexId id = 0; id < program.size(); ++id) {
    const Operation::Reader op = program.vertex(id).op->get();
    if (op.isMap() && op.getMap().getOffset() < kLargestAllocation && op.getMap().getSize() < kLargestAllocation)
      ofPhysical_[op.getMap().getPhysical()].push_back(id);
  }
  std::uint64_t next = kFirstSharedAddress;
  for (const auto& [physical, calls] : ofPhysical_) {
    if (calls.size() < 2) continue;
    const std::uint64_t first = next;
    for (const VertexId id : calls) {
      const auto mapping = program.vertex(id).op->get().getMap();
      mappings_[id] = {rangeOfBlock(mapping), first + mapping.getOffset(), physical};
      next = std::max(next, first + mapping.getOffset() + mapping.getSize() + 1);
    }
  }
}

std::vector<MappingAliases::Twin> MappingAliases::twinsOf(Range bytes) const {
  std::vector<Twin> twins;
  for (const auto& [call, own] : mappings_) {
    const Range part = bytes.clippedTo(own.range);
    if (part.empty()) continue;
    const Range shared = Range::sized(own.shared + (part.begin - own.range.begin), part.size());
    for (const VertexId id : ofPhysical_.at(own.physical)) {
      const Mapping& other = mappings_.at(id);
      const Range common = shared.clippedTo(Range::sized(other.shared, other.range.size()));
      if (id == call || common.empty()) continue;
      twins.push_back({Range::sized(other.range.begin + (common.begin - other.shared), common.size()),
                       part.begin + (common.begin - shared.begin)});
    }
  }
  return twins;
}

RangeSet MappingAliases::withTwins(const RangeSet& bytes) const {
  RangeSet all = bytes;
  if (empty()) return all;
  for (const Range range : bytes.ranges()) {
    for (const Twin& twin : twinsOf(range)) all.add(twin.bytes);
  }
  return all;
}

std::vector<Accessor> MappingAliases::extend(std::vector<Accessor> accessors, Footprints& store) const {
  if (mappings_.empty()) return accessors;
  RangeMap<Mapping> live;
  std::unordered_map<const Footprint*, const Footprint*> extended;  // while the mappings stay as they are
  VertexId passed = 0;
  for (Accessor& accessor : accessors) {
    for (; passed <= accessor.at; ++passed) {
      const Operation::Reader op = program_.vertex(passed).op->get();
      if (op.isUnmap()) live.erase(program_.graph().freedAt(passed));
      if (mappings_.contains(passed)) live.assign(mappings_.at(passed).range, mappings_.at(passed));
      if (op.isUnmap() || op.isMap()) extended.clear();
    }
    const auto [entry, isNew] = extended.try_emplace(accessor.shared);
    if (isNew) {
      Footprint whole = accessor.footprint();
      for (std::size_t touch = 0; touch < Footprint::kTouches; ++touch) {
        for (const Range range : accessor.footprint().touched[touch].ranges()) {
          for (const auto& [mapped, mapping] : live.overlapping(range)) {
            const Range part = range.clippedTo(mapped);
            whole.touched[touch].add(Range::sized(mapping.shared + (part.begin - mapping.range.begin), part.size()));
          }
        }
      }
      entry->second = &store.distinct()[store.share(std::move(whole))];
    }
    accessor.shared = entry->second;
  }
  return accessors;
}

Range MappingAliases::addressesOf(Range bytes, const RangeSet& touched) const {
  if (bytes.begin < kFirstSharedAddress) return bytes;
  for (const auto& [call, mapping] : mappings_) {
    if (!Range::sized(mapping.shared, mapping.range.size()).holds(bytes.begin)) continue;
    const std::uint64_t address = mapping.range.begin + (bytes.begin - mapping.shared);
    if (touched.meets(Range::sized(address, 1))) return Range::sized(address, bytes.size()).clippedTo(mapping.range);
  }
  return bytes;
}

RangeSet MappingAliases::withoutAliases(const RangeSet& bytes) {
  RangeSet real;
  for (const Range range : bytes.ranges()) real.add(range.clippedTo({0, kFirstSharedAddress}));
  return real;
}

}  // namespace rewarp
