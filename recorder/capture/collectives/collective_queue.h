#pragma once

#include "format/model/collectives.h"
#include "format/model/footprint.h"
#include "recorder/capture/collectives/captured_collectives.h"
#include "recorder/capture/collectives/nccl_communicators.h"
#include "recorder/capture/collectives/ring_layouts.h"
#include "recorder/capture/work/work_queue.h"

namespace rewarp {

// The arguments of one collective, send or receive.
struct NcclCall {
  Collective::Kind kind{};
  ncclComm_t communicator = nullptr;
  CUstream stream = nullptr;
  const void* send = nullptr;
  const void* receive = nullptr;
  std::uint64_t count = 0;
  ncclDataType_t type{};
  ncclRedOp_t reduction = ncclSum;
  int peer = 0;
};

// The way of NCCL's calls into the trace.
//
// The calls of a group wait until it ends, and then become one piece of work for each communicator; a call outside any
// group is a group by itself. That work is committed before NCCL has the call, which may wait for another rank: a job
// that hangs there must show it. So a call that NCCL then refuses is in the trace, and is marked as unsupported.
class CollectiveQueue {
 public:
  CollectiveQueue(NcclCommunicators& communicators, CapturedCollectives& captured, Handles& handles, MemoryMap& memory,
                  WorkQueue& work, Snapshots& snapshots, ProgressMarks& marks, DeviceAccess& device)
      : communicators_(communicators),
        captured_(captured),
        handles_(handles),
        memory_(memory),
        work_(work),
        snapshots_(snapshots),
        marks_(marks),
        device_(device) {}

  bool isInGroup(const Call& call) const { return groups_.contains(call.thread.id()); }

  // All at entry.
  void beginGroup(const Call& call) { ++groups_[call.thread.id()].depth; }
  void add(Call& call, const NcclCall& arguments);
  void endGroup(Call& call, bool runs);

 private:
  struct Member {
    NcclCall arguments;
    HostThread::Origin origin;
    std::optional<std::uint64_t> factor{};  // which the program may destroy before the group ends
  };
  struct Group {
    int depth = 0;
    std::vector<Member> members;
  };
  // Of work that is in the trace.
  struct Queued {
    OpId operation = 0;
    std::uint32_t stream = 0;
    CUstream handle = nullptr;
    CUcontext context = nullptr;
    std::vector<Range> kept{};
  };

  void launch(Call& call, std::span<const Member> members);
  Refusal describe(Call& call, std::span<const Member> members, Work::Builder work);
  Refusal describe(const Member& member, Collectives::Reader work, Collective::Builder described) const;
  // Nothing if its stream is being captured.
  std::optional<Queued> commit(Call& call, std::span<const Member> members, const Refusal& refusal);
  void order(Call& call, std::uint32_t earlier, std::uint32_t later);
  void afterCall(Call& call, const Queued& queued);

  NcclCommunicators& communicators_;
  CapturedCollectives& captured_;
  Handles& handles_;
  MemoryMap& memory_;
  WorkQueue& work_;
  Snapshots& snapshots_;
  ProgressMarks& marks_;
  DeviceAccess& device_;
  RingLayouts layouts_;
  std::unordered_map<std::uint32_t, Group> groups_;  // by thread
};

}  // namespace rewarp
