#pragma once

#include "recorder/capture/core/handles.h"

namespace rewarp {

// What the trace holds for a result of NCCL's.
CUresult resultForTrace(ncclResult_t result);

// The program's communicators.
//
// One that is made from a unique id enters the trace at entry of that call, since the call may wait for a rank that
// never comes. Only NCCL knows the rank and size of one that is split off, and asking too early would spoil it. So that
// enters when its group ends; or at its first use, if NCCL goes on with it after the call.
class NcclCommunicators {
 public:
  struct Entry {
    std::uint64_t key = 0;
    std::uint32_t id = 0;  // 0 until it is in the trace
    std::uint32_t rank = 0;
    std::uint32_t size = 0;
    CUcontext context = nullptr;
    CUdevice device = 0;  // if there is no context
    NcclQueries queries{};
    std::uint64_t splits = 0;
    std::uint64_t shrinks = 0;
    std::map<int, std::uint64_t> factors{};  // by reduction, if the host gave it
  };

  explicit NcclCommunicators(Handles& handles) : handles_(handles) {}

  // At entry.
  void beginInit(Call& call, ncclComm_t* result, const ncclUniqueId& id, int rank, int size);
  // These three after success.
  void initAll(Call& call, std::span<const ncclComm_t> made, const int* devices);
  void split(Call& call, ncclComm_t parent, int color, ncclComm_t* result);
  void shrink(Call& call, ncclComm_t parent, std::span<const int> excluded, ncclComm_t* result);
  // At entry, as NCCL may give the handle out again before the call returns.
  void destroy(Call& call, ncclComm_t handle);
  // After the success of a call that stands in no group, or ends one.
  void defineSplits(Call& call);

  // Null if the recorder did not see it made. It lasts while the lock is held.
  Entry* find(Call& call, ncclComm_t handle);
  // Where its default streams lie.
  CUcontext contextOf(const Call& call, const Entry& entry) const;

 private:
  // Takes the handles that NCCL has stored for splits since they returned.
  void settle();
  void define(Call& call, Entry& entry);
  void derive(const Call& call, const Entry& parent, std::uint64_t key, ncclComm_t* result);

  Handles& handles_;
  std::unordered_map<ncclComm_t, Entry> entries_;
  std::map<ncclComm_t*, Entry> unsettled_;                        // by where NCCL will store the handle
  std::map<std::pair<std::uint64_t, int>, std::uint64_t> uses_;   // of each unique id, by each rank
  std::map<std::uint32_t, std::vector<ncclComm_t*>> openSplits_;  // by thread
  std::uint32_t lastId_ = 0;
};

}  // namespace rewarp
