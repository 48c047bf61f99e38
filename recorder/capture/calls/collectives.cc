#include "recorder/capture/calls/call_table.h"

namespace rewarp {
namespace {

template <class Arguments, Collective::Kind kKind>
void addCollective(CallTable& table) {
  table.atEntry<Arguments>([](Process& process, Call& call, auto& p) {
    NcclCall arguments{.kind = kKind, .communicator = p.comm, .stream = p.stream, .count = p.count, .type = p.datatype};
    if constexpr (requires { p.buff; }) arguments.send = p.buff;
    if constexpr (requires { p.buff; }) arguments.receive = p.buff;
    if constexpr (requires { p.sendbuff; }) arguments.send = p.sendbuff;
    if constexpr (requires { p.recvbuff; }) arguments.receive = p.recvbuff;
    if constexpr (requires { p.op; }) arguments.reduction = p.op;
    if constexpr (requires { p.peer; }) arguments.peer = p.peer;
    process.collectives.add(call, arguments);
  });
}

void createFactor(Process& process, Call& call, const ncclRedOpCreatePreMulSum_args& p) {
  NcclCommunicators::Entry* communicator = process.communicators.find(call, p.comm);
  if (communicator == nullptr || p.datatype >= ncclNumTypes) return;
  if (p.residence == ncclScalarHostImmediate)
    std::memcpy(&communicator->factors[*p.op], p.scalar, sizeOf(static_cast<Collective::Type>(p.datatype)));
}

void defineSplits(Process& process, Call& call) {
  if (!process.collectives.isInGroup(call)) process.communicators.defineSplits(call);
}

void addCommunicatorCalls(CallTable& table) {
  table.atEntry<ncclCommInitRank_args, ncclCommInitRankConfig_args>([](Process& process, Call& call, auto& p) {
    process.communicators.beginInit(call, p.comm, p.commId, p.rank, p.nranks);
  });
  table.atEntry<ncclCommInitRankScalable_args>([](Process& process, Call& call, auto& p) {
    if (p.commIds != nullptr && p.nId > 0) process.communicators.beginInit(call, p.comm, *p.commIds, p.rank, p.nranks);
  });
  table.onSuccess<ncclCommInitAll_args>([](Process& process, Call& call, auto& p) {
    process.communicators.initAll(call, std::span(p.comms, p.ndev), p.devlist);
  });
  table.onSuccess<ncclCommSplit_args>([](Process& process, Call& call, auto& p) {
    process.communicators.split(call, p.comm, p.color, p.newcomm);
    defineSplits(process, call);
  });
  table.onSuccess<ncclCommShrink_args>([](Process& process, Call& call, auto& p) {
    process.communicators.shrink(call, p.comm, std::span(p.excluded, p.excludedCount), p.newcomm);
    defineSplits(process, call);
  });
  table.atEntry<ncclCommDestroy_args, ncclCommAbort_args>(
      [](Process& process, Call& call, auto& p) { process.communicators.destroy(call, p.comm); });
  table.onSuccess<ncclRedOpCreatePreMulSum_args>(
      [](Process& process, Call& call, auto& p) { createFactor(process, call, p); });
  table.onSuccess<ncclRedOpDestroy_args>([](Process& process, Call& call, auto& p) {
    if (auto* communicator = process.communicators.find(call, p.comm)) communicator->factors.erase(p.op);
  });
}

}  // namespace

void addCollectiveCalls(CallTable& table) {
  using Kind = Collective::Kind;
  addCommunicatorCalls(table);
  addCollective<ncclAllReduce_args, Kind::ALL_REDUCE>(table);
  addCollective<ncclBroadcast_args, Kind::BROADCAST>(table);
  addCollective<ncclBcast_args, Kind::BROADCAST>(table);
  addCollective<ncclReduce_args, Kind::REDUCE>(table);
  addCollective<ncclAllGather_args, Kind::ALL_GATHER>(table);
  addCollective<ncclReduceScatter_args, Kind::REDUCE_SCATTER>(table);
  addCollective<ncclAlltoAll_args, Kind::ALL_TO_ALL>(table);
  addCollective<ncclGather_args, Kind::GATHER>(table);
  addCollective<ncclScatter_args, Kind::SCATTER>(table);
  addCollective<ncclSend_args, Kind::SEND>(table);
  addCollective<ncclRecv_args, Kind::RECEIVE>(table);

  table.atEntry<ncclGroupStart_args>([](Process& process, Call& call, auto&) { process.collectives.beginGroup(call); });
  table.atEntry<ncclGroupEnd_args>(
      [](Process& process, Call& call, auto&) { process.collectives.endGroup(call, true); });
  table.onSuccess<ncclGroupEnd_args>([](Process& process, Call& call, auto&) { defineSplits(process, call); });
  table.atEntry<ncclGroupSimulateEnd_args>(
      [](Process& process, Call& call, auto&) { process.collectives.endGroup(call, false); });
}

}  // namespace rewarp
