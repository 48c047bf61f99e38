// How much a trace may ask of its reader. docs/limits.md lists the same.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "format/container/chunk_content.h"

namespace rewarp {

std::uint64_t mostBytesOf(ChunkKind kind);
// Whether a file of nothing but such chunks of operations would be refused, once it is long.
bool packsTooWell(const ChunkHead& head);

// All else here throws Status::BadFile, and names the limit.

// Judges by their heads, so nothing is unpacked.
void requireChunksInLimits(const InputFile& file, const std::vector<IndexEntry>& chunks);
// For a header, a note or an ending.
void requireListsInLimits(const InputFile& file, capnp::AnyStruct::Reader message, const char* name);

// Takes a trace's operations in order.
class OperationLimits {
 public:
  explicit OperationLimits(std::string path) : path_(std::move(path)) {}

  void admit(OpId id, Operation::Reader op);
  // Whether graph launches have made so much of so few operations that it pays to check the rest before going on.
  bool expandsMuch() const;

 private:
  struct GraphSize {
    std::uint64_t nodes = 0;
    std::uint64_t edges = 0;
    std::unordered_map<std::uint32_t, std::uint64_t> edgesInto;  // by node, since one may be defined again
  };

  void require(std::uint64_t count, std::uint64_t most, const char* what) const;
  void admitPayload(Operation::Reader op) const;
  void admitExtent(schema::Extent::Reader extent) const;
  void admitWork(Work::Reader work, bool mayFail) const;
  void admitFunction(schema::Function::Reader function) const;
  void admitNode(schema::GraphNode::Reader node);

  std::string path_;
  OpId id_ = 0;
  std::unordered_set<std::uint32_t> threads_;
  std::unordered_set<std::uint32_t> streams_;
  std::unordered_map<std::uint32_t, GraphSize> graphs_;
  std::uint64_t expanded_ = 0;
};

}  // namespace rewarp
