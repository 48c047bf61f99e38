#pragma once

#include "format/model/pending_work.h"
#include "format/model/summary.h"
#include "recorder/supervisor/stamp_rounder.h"
#include "recorder/supervisor/thread_stacks.h"
#include "recorder/supervisor/window.h"

namespace rewarp {

// Turns one process's records into its trace. A failed write throws std::system_error.
class TraceBuilder {
 public:
  TraceBuilder(const std::string& path, schema::Header::Reader header, RingControl& control);

  // A payload record may come in pieces.
  void add(const RecordHead& head, ByteView bytes);
  // Adds who waits for what now; or, after a fault, did when the program first heard of it.
  void describeWaits(schema::Ending::Builder ending, ThreadStacks stacks = {},
                     const std::set<std::uint32_t>& stuckThreads = {});

  // Of a process that is about to end or to hear of a fault. They stand in when `describeWaits` is given none.
  void keepStacks(ThreadStacks stacks) { lastStacks_ = std::move(stacks); }

  Window& window() { return window_; }
  PendingWork& pending() { return pending_; }
  StampRounder& stamps() { return stamps_; }
  const Summary& summary() const { return summary_; }
  // The first few, which tell the process's rank.
  const Communicators& communicators() const { return communicators_; }
  const Notes& notes() const { return notes_; }
  // The first result that said a kernel went wrong, or 0.
  int fault() const { return fault_; }

 private:
  void addPayload(ByteView bytes);
  void addLaunch(Stamp stamp, ByteView record);
  void addOperation(Stamp stamp, ByteView message);

  RingControl& control_;
  Notes notes_;
  Window window_;
  PendingWork pending_;
  Summary summary_;
  Communicators communicators_;
  StampRounder stamps_;
  OpId lastId_ = 0;
  Bytes launch_;
  Bytes unfinishedBlob_;
  Bytes blobKeys_;
  std::uint64_t payloadSize_ = 0;
  int fault_ = 0;
  Owned<schema::Ending> atFault_;
  ThreadStacks lastStacks_;
};

}  // namespace rewarp
