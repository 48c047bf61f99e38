#include "tools/emulator/nccl/nccl.h"

namespace rewarp::emulator {
namespace {

void requireType(ncclDataType_t type) { require(type >= 0 && type < ncclNumTypes); }

void requireBuffer(const void* buffer, Range sized) {
  if (!sized.empty()) state().memory.requireUsable(Range::sized(addressOf(buffer), sized.size()), false);
}

template <class Arguments>
void queueCollective(Collective::Kind kind, Arguments p) {
  const ncclComm& communicator = communicators()[p.comm];
  Draft<Collectives> work;
  work.root().setRank(communicator.endpoint->rank);
  work.root().setSize(communicator.endpoint->size);
  Collective::Builder call = work.root().initCalls(1)[0];
  requireType(p.datatype);
  require(p.count <= kDeviceBytes);
  call.setKind(kind);
  call.setType(static_cast<Collective::Type>(p.datatype));
  call.setCount(p.count);
  if constexpr (requires { p.op; }) {
    const auto own = communicator.reductions.find(p.op);
    require(own != communicator.reductions.end() ? own->second == p.datatype : p.op >= 0 && p.op < ncclNumOps);
  }
  if constexpr (requires { p.peer; }) {
    require(p.peer >= 0 && std::cmp_less(p.peer, communicator.endpoint->size));
    call.setPeer(p.peer);
  }
  if constexpr (requires { p.buff; }) requireBuffer(p.buff, receivedBy(work.reader(), call));
  if constexpr (requires { p.sendbuff; }) requireBuffer(p.sendbuff, sentBy(work.reader(), call));
  if constexpr (requires { p.recvbuff; }) requireBuffer(p.recvbuff, receivedBy(work.reader(), call));
  if (state().streams.isCapturing(p.stream) && (p.count > 0 || isPointToPoint(kind)))
    groupOfThread().captured.emplace_back(p.comm, p.stream);
  recordNccl(p);
}

}  // namespace

// One for each communicator, behind all streams of its calls.
void addCollectiveNodes(NcclGroup& group) {
  std::vector<std::pair<ncclComm_t, CUstream>> calls = std::exchange(group.captured, {});
  while (!calls.empty()) {
    const auto [communicator, first] = calls.front();
    CapturePoint& point = state().streams[first].point;
    std::set<CapturePoint*> others;
    for (const auto& call : calls) {
      if (call.first == communicator && call.second != first) others.insert(&state().streams[call.second].point);
    }
    for (const CapturePoint* other : others) point.follow(other->after, other->edges.data());
    Content content;
    content.isCollective = true;
    state().streams.capture(first, content);
    for (CapturePoint* other : others) *other = point;
    std::erase_if(calls, [own = communicator](const auto& call) { return call.first == own; });
  }
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t datatype,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return ncclApi([&] {
    requireType(datatype);
    require(scalar != nullptr);
    auto& reductions = communicators()[comm].reductions;
    at(op) = static_cast<ncclRedOp_t>(reductions.empty() ? ncclNumOps : reductions.rbegin()->first + 1);
    reductions[*op] = datatype;
    record(ncclRedOpCreatePreMulSum_args{op, scalar, datatype, residence, comm});
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return ncclApi([&] {
    require(communicators()[comm].reductions.erase(op) > 0);
    record(ncclRedOpDestroy_args{op, comm});
  });
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::ALL_REDUCE,
                    ncclAllReduce_args{sendbuff, recvbuff, count, datatype, op, comm, stream});
  });
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                           ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::BROADCAST,
                    ncclBroadcast_args{sendbuff, recvbuff, count, datatype, peer, comm, stream});
  });
}

ncclResult_t ncclBcast(void* buff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm, CUstream stream) {
  return ncclApi(
      [&] { queueCollective(Collective::Kind::BROADCAST, ncclBcast_args{buff, count, datatype, peer, comm, stream}); });
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                        int peer, ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::REDUCE,
                    ncclReduce_args{sendbuff, recvbuff, count, datatype, op, peer, comm, stream});
  });
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclComm_t comm,
                           CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::ALL_GATHER,
                    ncclAllGather_args{sendbuff, recvbuff, count, datatype, comm, stream});
  });
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::REDUCE_SCATTER,
                    ncclReduceScatter_args{sendbuff, recvbuff, count, datatype, op, comm, stream});
  });
}

ncclResult_t ncclAlltoAll(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclComm_t comm,
                          CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::ALL_TO_ALL, ncclAlltoAll_args{sendbuff, recvbuff, count, datatype, comm, stream});
  });
}

ncclResult_t ncclGather(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                        ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::GATHER, ncclGather_args{sendbuff, recvbuff, count, datatype, peer, comm, stream});
  });
}

ncclResult_t ncclScatter(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                         ncclComm_t comm, CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::SCATTER,
                    ncclScatter_args{sendbuff, recvbuff, count, datatype, peer, comm, stream});
  });
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      CUstream stream) {
  return ncclApi(
      [&] { queueCollective(Collective::Kind::SEND, ncclSend_args{sendbuff, count, datatype, peer, comm, stream}); });
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      CUstream stream) {
  return ncclApi([&] {
    queueCollective(Collective::Kind::RECEIVE, ncclRecv_args{recvbuff, count, datatype, peer, comm, stream});
  });
}

}  // namespace rewarp::emulator
