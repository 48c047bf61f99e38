#include "recorder/capture/collectives/communicator_keys.h"
#include "tools/emulator/nccl/nccl.h"

namespace rewarp::emulator {
namespace {

using ColorAndKey = std::array<int, 2>;

ncclComm_t openCommunicator(std::uint64_t key, std::uint32_t rank, std::uint32_t size, CUdevice device) {
  return communicators().add({executor().openEndpoint(key, rank, size), device});
}

void initRank(ncclComm_t& result, int size, const ncclUniqueId& id, int rank) {
  static auto* uses = new std::map<std::pair<std::uint64_t, int>, std::uint64_t>;
  require(rank >= 0 && rank < size && std::cmp_less_equal(size, kLargestCommunicator));
  const std::uint64_t key = keyOfUniqueId(id, (*uses)[{keyOfUniqueId(id, 0), rank}]++);
  result = openCommunicator(key, rank, size, currentContext().device);
  groupOfThread().joins.push_back(result->endpoint);
}

// One thread may hold several ranks, so all have made their offers before any waits.
std::vector<Bytes> gatherAll(const std::vector<std::pair<std::shared_ptr<Endpoint>, ColorAndKey>>& offers) {
  std::vector<Endpoint::Ticket> tickets;
  tickets.reserve(offers.size());
  for (const auto& [endpoint, offered] : offers) tickets.push_back(endpoint->offer(bytesOf(offered)));
  std::vector<Bytes> gathered(offers.size());
  for (std::size_t i = 0; i < offers.size(); ++i) gathered[i] = offers[i].first->gather(tickets[i]);
  return gathered;
}

// Ranks are in the order of their keys, and then of their ranks in the parent.
void openPart(const NcclGroup::Split& split, ByteView gathered, NcclGroup& group) {
  const Endpoint& parent = *split.parent->endpoint;
  const auto [color, key] = split.colorAndKey;
  const std::uint64_t earlierSplits = split.parent->splits++;
  if (color == kNcclNoColor) return;
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  for (std::uint32_t other = 0; other < parent.size; ++other) {
    const auto [otherColor, otherKey] = loadUnaligned<ColorAndKey>(&gathered[other * sizeof(ColorAndKey)]);
    size += otherColor == color;
    rank += otherColor == color && std::pair(otherKey, other) < std::pair(key, parent.rank);
  }
  *split.result = openCommunicator(keyOfSplit(parent.key, earlierSplits, color), rank, size, split.parent->device);
  group.joins.push_back((*split.result)->endpoint);
}

bool isWhole(const std::vector<Bytes>& gathered) { return std::ranges::none_of(gathered, &Bytes::empty); }

std::uint64_t askRecorder(ncclComm_t comm, std::uint64_t (*field)(const NcclCommunicators::Entry&)) {
  std::uint64_t value = 0;
  withRecorder([&](Process& process, Call& call) { value = field(*process.communicators.find(call, comm)); });
  return value;
}

template <class Arguments>
void endCommunicator(ncclComm_t comm, bool waits) {
  if (comm == nullptr) return;
  const std::shared_ptr<Endpoint> endpoint = communicators()[comm].endpoint;
  const std::uint64_t id = askRecorder(comm, [](const auto& entry) -> std::uint64_t { return entry.id; });
  record(Arguments{comm}, [&](Call& call) {
    waitInCall(call, [&] {
      if (waits) executor().awaitCommunicator(id);
      executor().closeEndpoint(*endpoint);
    });
    return CUDA_SUCCESS;
  });
  communicators().remove(comm);
}

}  // namespace

bool joinCommunicators(Call& call, NcclGroup& group) {
  std::vector<std::pair<std::shared_ptr<Endpoint>, ColorAndKey>> offers;
  std::vector<Bytes> gathered;
  const std::vector<NcclGroup::Split> splits = std::exchange(group.splits, {});
  offers.reserve(splits.size());
  for (const NcclGroup::Split& split : splits) offers.emplace_back(split.parent->endpoint, split.colorAndKey);
  if (!offers.empty()) waitInCall(call, [&] { gathered = gatherAll(offers); });
  if (!isWhole(gathered)) return false;
  for (std::size_t i = 0; i < splits.size(); ++i) openPart(splits[i], gathered[i], group);

  offers.clear();
  for (const auto& endpoint : std::exchange(group.joins, {})) offers.emplace_back(endpoint, ColorAndKey());
  if (offers.empty()) return true;
  waitInCall(call, [&] {
    for (const auto& offer : offers) offer.first->connect();
    gathered = gatherAll(offers);
  });
  return isWhole(gathered);
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  return ncclApi([&] {
    initRank(at(comm), nranks, commId, rank);
    recordNccl(ncclCommInitRank_args{comm, nranks, commId, rank});
  });
}

// Nothing in a configuration changes a result. A communicator that need not block is simply ready at once.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank, void* config) {
  return ncclApi([&] {
    initRank(at(comm), nranks, commId, rank);
    recordNccl(ncclCommInitRankConfig_args{comm, nranks, commId, rank, config});
  });
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* comm, int nranks, int rank, int nId, ncclUniqueId* commIds,
                                      void* config) {
  return ncclApi([&] {
    require(nId > 0);
    initRank(at(comm), nranks, at(commIds), rank);
    recordNccl(ncclCommInitRankScalable_args{comm, nranks, rank, nId, commIds, config});
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int ndev, const int* devlist) {
  return ncclApi([&] {
    require(comms != nullptr && ndev > 0);
    const auto deviceOf = [&](int rank) { return devlist != nullptr ? devlist[rank] : rank; };
    for (int rank = 0; rank < ndev; ++rank) require(deviceOf(rank) >= 0 && deviceOf(rank) < deviceCount());
    for (int rank = 0; rank < ndev; ++rank) comms[rank] = communicators().add({nullptr, deviceOf(rank)});
    record(ncclCommInitAll_args{comms, ndev, devlist});
    const std::uint64_t key = askRecorder(*comms, [](const auto& entry) { return entry.key; });
    for (int rank = 0; rank < ndev; ++rank) comms[rank]->endpoint = executor().openEndpoint(key, rank, ndev);
    for (int rank = 0; rank < ndev; ++rank) comms[rank]->endpoint->connect();
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm, void* config) {
  return ncclApi([&] {
    require(color >= kNcclNoColor);
    at(newcomm) = nullptr;
    groupOfThread().splits.push_back({&communicators()[comm], {color, key}, newcomm});
    recordNccl(ncclCommSplit_args{comm, color, key, newcomm, config});
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return ncclApi([&] { endCommunicator<ncclCommDestroy_args>(comm, true); });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return ncclApi([&] { endCommunicator<ncclCommAbort_args>(comm, false); });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return ncclApi([&] { at(count) = static_cast<int>(communicators()[comm].endpoint->size); });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return ncclApi([&] { at(rank) = static_cast<int>(communicators()[comm].endpoint->rank); });
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return ncclApi([&] { at(device) = communicators()[comm].device; });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  return ncclApi(
      [&] { at(asyncError) = communicators()[comm].endpoint->hasLostPeer() ? ncclRemoteError : ncclSuccess; });
}

// These three only make NCCL faster, or its end sooner.
ncclResult_t finalizeCommunicator(ncclComm_t comm) asm("rewarp_ncclCommFinalize");
ncclResult_t finalizeCommunicator(ncclComm_t comm) {
  return ncclApi([&] { communicators()[comm]; }, "ncclCommFinalize");
}

ncclResult_t registerBuffer(ncclComm_t comm, void* buffer, size_t size, void** handle) asm("rewarp_ncclCommRegister");
ncclResult_t registerBuffer(ncclComm_t comm, void* buffer, size_t /*size*/, void** handle) {
  auto body = [&] {
    communicators()[comm];
    at(handle) = buffer;
  };
  return ncclApi(body, "ncclCommRegister");
}

ncclResult_t deregisterBuffer(ncclComm_t comm) asm("rewarp_ncclCommDeregister");
ncclResult_t deregisterBuffer(ncclComm_t comm) {
  return ncclApi([&] { communicators()[comm]; }, "ncclCommDeregister");
}

}  // namespace rewarp::emulator
