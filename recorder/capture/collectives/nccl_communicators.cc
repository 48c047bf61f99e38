#include "recorder/capture/collectives/nccl_communicators.h"

#include <sys/uio.h>

#include <random>

#include "format/model/collectives.h"
#include "recorder/capture/collectives/communicator_keys.h"

namespace rewarp {
namespace {

bool isPossibleRank(int rank, int size) {
  return rank >= 0 && rank < size && std::cmp_less_equal(size, kLargestCommunicator);
}

// The place may have gone with its stack frame.
ncclComm_t handleStoredAt(ncclComm_t* place) {
  ncclComm_t handle = nullptr;
  const iovec to{static_cast<void*>(&handle), sizeof(void*)};
  const iovec from{static_cast<void*>(place), sizeof(void*)};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) > 0 ? handle : nullptr;
}

}  // namespace

CUresult resultForTrace(ncclResult_t result) {
  if (result == ncclSuccess || result == ncclInProgress) return CUDA_SUCCESS;
  return result == ncclInvalidArgument || result == ncclInvalidUsage ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_UNKNOWN;
}

void NcclCommunicators::define(Call& call, Entry& entry) {
  entry.id = ++lastId_;
  call.thread.emit([&](auto op) {
    auto created = op.initCommunicatorCreate();
    created.setId(entry.id);
    created.setKey(entry.key);
    created.setRank(entry.rank);
    created.setSize(entry.size);
  });
}

void NcclCommunicators::beginInit(Call& call, ncclComm_t* result, const ncclUniqueId& id, int rank, int size) {
  if (result == nullptr || !isPossibleRank(rank, size)) return;
  handles_.describeDevices(call);
  Entry entry{.key = keyOfUniqueId(id, uses_[{keyOfUniqueId(id, 0), rank}]++),
              .rank = static_cast<std::uint32_t>(rank),
              .size = static_cast<std::uint32_t>(size),
              .context = call.context};
  define(call, entry);
  call.onExit = [this, entry, result](Call& done) {
    if (done.result == CUDA_SUCCESS) {
      entries_[*result] = entry;
    } else {
      done.thread.emit([&](auto op) { op.setCommunicatorDestroy(entry.id); });
    }
  };
}

void NcclCommunicators::initAll(Call& call, std::span<const ncclComm_t> made, const int* devices) {
  handles_.describeDevices(call);
  std::random_device random;
  const std::uint64_t key = drawFrom(random(), random());
  for (std::uint32_t rank = 0; rank < made.size(); ++rank) {
    Entry& entry = entries_[made[rank]] = {.key = key,
                                           .rank = rank,
                                           .size = static_cast<std::uint32_t>(made.size()),
                                           .device = devices != nullptr ? devices[rank] : static_cast<int>(rank)};
    define(call, entry);
  }
}

void NcclCommunicators::derive(const Call& call, const Entry& parent, std::uint64_t key, ncclComm_t* result) {
  const Entry entry{.key = key, .context = parent.context, .device = parent.device, .queries = *call.nccl};
  openSplits_[call.thread.id()].push_back(result);
  if (*result != nullptr) {
    entries_[*result] = entry;
  } else {
    unsettled_[result] = entry;
  }
}

void NcclCommunicators::split(Call& call, ncclComm_t parent, int color, ncclComm_t* result) {
  Entry* known = find(call, parent);
  if (known == nullptr) return;
  const std::uint64_t key = keyOfSplit(known->key, known->splits++, color);
  if (color != kNcclNoColor) derive(call, *known, key, result);
}

void NcclCommunicators::shrink(Call& call, ncclComm_t parent, std::span<const int> excluded, ncclComm_t* result) {
  Entry* known = find(call, parent);
  if (known == nullptr) return;
  std::uint64_t key = drawFrom(known->key, known->shrinks++);
  for (const int rank : std::set(excluded.begin(), excluded.end())) key = drawFrom(key, rank);
  derive(call, *known, key, result);
}

void NcclCommunicators::settle() {
  std::erase_if(unsettled_, [&](const auto& waiting) {
    ncclComm_t handle = handleStoredAt(waiting.first);
    if (handle != nullptr) entries_.try_emplace(handle, waiting.second);
    return handle != nullptr;
  });
}

void NcclCommunicators::defineSplits(Call& call) {
  const auto own = openSplits_.extract(call.thread.id());
  if (!own || call.isInProgress) return;
  for (ncclComm_t* result : own.mapped()) find(call, handleStoredAt(result));
}

void NcclCommunicators::destroy(Call& call, ncclComm_t handle) {
  settle();
  const auto removed = entries_.extract(handle);
  if (removed && removed.mapped().id != 0)
    call.thread.emit([&](auto op) { op.setCommunicatorDestroy(removed.mapped().id); });
}

NcclCommunicators::Entry* NcclCommunicators::find(Call& call, ncclComm_t handle) {
  if (!unsettled_.empty()) settle();
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return nullptr;
  if (found->second.id != 0) return &found->second;

  int rank = 0;
  int size = 0;
  const bool isTold = call.thread.unlocked([&, ask = found->second.queries] {
    return ask.rank != nullptr && ask.size != nullptr && ask.rank(handle, &rank) == ncclSuccess &&
           ask.size(handle, &size) == ncclSuccess;
  });
  if (!isTold || !isPossibleRank(rank, size) || !entries_.contains(handle)) return nullptr;
  Entry& entry = entries_.at(handle);
  entry.rank = rank;
  entry.size = size;
  if (entry.id == 0) define(call, entry);
  return &entry;
}

CUcontext NcclCommunicators::contextOf(const Call& call, const Entry& entry) const {
  if (entry.context != nullptr && handles_.findContext(entry.context) != 0) return entry.context;
  const auto primary = handles_.primaryContexts.find(entry.device);
  return entry.context == nullptr && primary != handles_.primaryContexts.end() ? primary->second : call.context;
}

}  // namespace rewarp
