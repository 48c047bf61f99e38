#pragma once

#include <cstdint>
#include <map>

#include "format/base/range_map.h"

namespace rewarp::cpu {

// Which addresses are the same bytes, because one physical allocation is mapped at several.
class Aliases {
 public:
  void map(Range range, std::uint32_t physical, std::uint64_t offset);
  void unmap(Range range);

  bool empty() const { return shifts_.empty(); }
  // The one address that stands for all those of this byte.
  std::uint64_t canonical(std::uint64_t address) const {
    const auto* shift = shifts_.find(address);
    return shift == nullptr ? address : address + shift->value;
  }

 private:
  struct Mapping {
    std::uint32_t physical = 0;
    std::uint64_t origin = 0;  // the address that the allocation's first byte has, or would have
  };

  void update(std::uint32_t physical);

  RangeMap<Mapping> mappings_;
  std::map<std::uint32_t, RangeMap<Mapping>> ofPhysical_;
  RangeMap<std::uint64_t> shifts_;
};

}  // namespace rewarp::cpu
