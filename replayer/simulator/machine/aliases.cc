#include "replayer/simulator/machine/aliases.h"

namespace rewarp::cpu {

void Aliases::map(Range range, std::uint32_t physical, std::uint64_t offset) {
  unmap(range);
  const Mapping mapping{physical, range.begin - offset};
  mappings_.assign(range, mapping);
  ofPhysical_[physical].assign(range, mapping);
  update(physical);
}

void Aliases::unmap(Range range) {
  shifts_.erase(range);
  for (const auto& gone : mappings_.overlapping(range)) {
    ofPhysical_[gone.value.physical].erase(range);
    update(gone.value.physical);
  }
  mappings_.erase(range);
}

// The lowest address of each byte stands for it.
void Aliases::update(std::uint32_t physical) {
  RangeMap<std::uint64_t> firstOrigins;  // by offset
  for (const auto& [range, mapping] : ofPhysical_[physical].all()) {
    const Range offsets = Range::sized(range.begin - mapping.origin, range.size());
    shifts_.erase(range);
    for (const auto& [known, origin] : firstOrigins.overlapping(offsets)) {
      const Range part = known.clippedTo(offsets);
      shifts_.assign(Range::sized(mapping.origin + part.begin, part.size()), origin - mapping.origin);
    }
    for (const Range gap : firstOrigins.gaps(offsets)) firstOrigins.assign(gap, mapping.origin);
  }
  if (firstOrigins.empty()) ofPhysical_.erase(physical);
}

}  // namespace rewarp::cpu
