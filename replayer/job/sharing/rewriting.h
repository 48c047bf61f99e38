#pragma once

#include "format/container/trace_writer.h"
#include "replayer/job/sharing/sharers.h"

namespace rewarp {

// Gives one process's operations the ids and addresses of the joint trace. It must see them in their order.
class Rewriter {
 public:
  Rewriter(Sharer& process, Sharers& sharers, TraceWriter& writer);

  // Of the operation at that place. Handles, and what was only opened by one, leave nothing to do. The id of its call
  // and the contents of a snapshot are left as they are.
  void rewrite(std::size_t place, Operation::Builder op);
  void rewrite(schema::Place::Builder place) const;
  void rewrite(schema::Global::Builder variable) const;
  void rewrite(schema::Ending::ThreadStop::Builder thread) const;
  void rewrite(schema::Ending::StreamStop::Builder stream) const;
  // All of the process's, once its operations are numbered and before any is rewritten.
  std::vector<BlockEvent> rewriteBlockEvents();
  // Writes a blob with its pointers moved. It is data that lies at `address`.
  Key writeBlob(const Key& key, Bytes bytes, std::uint64_t address);

 private:
  bool resolveHandles(std::size_t place, Operation::Reader op);
  void rewriteDefinition(Operation::Builder op);
  void rewriteCall(Operation::Builder op);
  void rewrite(Work::Builder work) const;
  void rewrite(schema::GraphNode::Builder node) const;
  void rewrite(schema::Target::Builder target) const;
  void rewrite(schema::WorkRef::Builder work) const;
  void rewrite(capnp::List<std::uint32_t>::Builder ids) const;
  void rewriteCheck(schema::Download::Builder download, schema::Payload::Builder payload);
  void rewritePayload(schema::Payload::Builder payload, std::uint64_t address);
  void rewriteWhole(schema::Payload::Builder payload, const std::function<void(Bytes&)>& change);
  void copyBlob(const Key& key);

  std::uint32_t id(std::uint32_t own) const { return process_.idOf(own); }
  std::uint32_t event(std::uint32_t own) const;
  std::uint32_t physical(std::uint32_t own) const;
  BlockTime time(BlockTime own) const;
  std::uint64_t address(std::uint64_t own) const { return process_.relocation.address(own); }

  Sharer& process_;
  Sharers& sharers_;
  TraceWriter& writer_;
  std::unordered_map<Key, IndexEntry, KeyHash> blobs_;
  std::unordered_map<std::size_t, const Sharer::Handle*> imports_;  // by the place of their definitions
  std::unordered_map<std::uint32_t, std::uint32_t> sharedEvents_;
  std::vector<BlockTime> blockTimes_;  // of its events, as it has them
};

}  // namespace rewarp
