#pragma once

#include <map>
#include <vector>

#include "replayer/engines/common/touches.h"

namespace rewarp {

// Two mappings of one physical allocation are the same bytes at two addresses.
//
// So each such allocation gets a range of its own, above all real addresses, and an access through any mapping also
// counts as one to that range. It keeps its real address too, since an unmapping conflicts only with what uses that.
class MappingAliases {
 public:
  // Some bytes at another address.
  struct Twin {
    Range bytes;
    std::uint64_t original = 0;  // the address that the first of them was asked for by
  };

  explicit MappingAliases(const Program& program);
  bool empty() const { return mappings_.empty(); }

  // Where other mappings show these bytes, at any time in the program.
  std::vector<Twin> twinsOf(Range bytes) const;
  RangeSet withTwins(const RangeSet& bytes) const;

  // The new footprints are kept in `store`.
  std::vector<Accessor> extend(std::vector<Accessor> accessors, Footprints& store) const;
  // Where `touched` has these bytes, if they are of such a range. Real addresses stay as they are.
  Range addressesOf(Range bytes, const RangeSet& touched) const;
  static RangeSet withoutAliases(const RangeSet& bytes);

 private:
  struct Mapping {
    Range range;
    std::uint64_t shared = 0;  // where its first byte lies in its allocation's own range
    std::uint32_t physical = 0;
  };

  const Program& program_;
  std::map<VertexId, Mapping> mappings_;  // by the call that made it
  std::map<std::uint32_t, std::vector<VertexId>> ofPhysical_;
};

}  // namespace rewarp
