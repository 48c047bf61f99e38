#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "format/base/message.h"
#include "format/base/range_map.h"

namespace rewarp {

// The objects that exist at one point of a trace, read in recorded order. It copies what it keeps.
class LiveObjects {
 public:
  struct Node {
    std::shared_ptr<const Owned<schema::GraphNode>> definition;  // launches already made keep the old one
    bool enabled = true;
  };
  struct Graph {
    std::uint32_t size = 0;
    std::map<std::uint32_t, Node> nodes;
  };
  struct Memory {
    OpId createdBy = 0;
    std::string name;  // of a module global
  };

  // The CUfunction_attribute of a required cluster's width. Those of its height and depth follow.
  static constexpr std::uint32_t kRequiredClusterWidth = 11;
  static bool isRequiredCluster(std::uint32_t attribute) { return attribute - kRequiredClusterWidth < 3; }

  // Throws Status::BadFile for an operation that uses what does not exist.
  void apply(OpId id, Operation::Reader op);

  // Functions outlive their module here, so that any launch can be named.
  schema::Function::Reader function(std::uint32_t id) const;
  // As the program has set it; zeros where it has not.
  std::array<std::uint32_t, 3> requiredCluster(std::uint32_t function) const;
  // With every node defined.
  const Graph& graph(std::uint32_t id) const;
  const RangeMap<Memory>& memory() const { return memory_; }

  // The work of a graph launch's enabled nodes, or else just `work`.
  std::vector<Work::Reader> expand(Work::Reader work) const;

 private:
  void apply(OpId id, Work::Reader work);

  std::unordered_map<std::uint32_t, Owned<schema::Function>> functions_;
  std::unordered_map<std::uint32_t, std::array<std::uint32_t, 3>> requiredClusters_;
  std::unordered_map<std::uint32_t, Graph> graphs_;
  RangeMap<Memory> memory_;
};

}  // namespace rewarp
