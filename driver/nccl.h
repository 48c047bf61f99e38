// NCCL's interface, as far as rewarp hooks or emulates it. The types have the names and layout of NCCL 2's own header,
// so that rewarp builds without it.
#pragma once

#include <cuda.h>

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): NCCL's own
struct ncclComm;
using ncclComm_t = ncclComm*;

struct ncclUniqueId {
  char internal[128];
};

enum ncclResult_t : int {
  ncclSuccess,
  ncclUnhandledCudaError,
  ncclSystemError,
  ncclInternalError,
  ncclInvalidArgument,
  ncclInvalidUsage,
  ncclRemoteError,
  ncclInProgress,
};

enum ncclDataType_t : int {
  ncclInt8,
  ncclUint8,
  ncclInt32,
  ncclUint32,
  ncclInt64,
  ncclUint64,
  ncclFloat16,
  ncclFloat32,
  ncclFloat64,
  ncclBfloat16,
  ncclFloat8e4m3,
  ncclFloat8e5m2,
  ncclNumTypes,
};

// Those that ncclRedOpCreatePreMulSum makes come after these.
enum ncclRedOp_t : int { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps };

enum ncclScalarResidence_t : int { ncclScalarDevice, ncclScalarHostImmediate };
// NOLINTEND(readability-identifier-naming, performance-enum-size)

// The colour of a rank that joins no part of a split.
constexpr int kNcclNoColor = -1;

// The functions that have a handler. A row is X(symbol, parameters...).
// clang-format off
#define REWARP_NCCL_FUNCTIONS(X) \
  X(ncclCommInitRank, ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) \
  X(ncclCommInitRankConfig, ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank, void* config) \
  X(ncclCommInitRankScalable, ncclComm_t* comm, int nranks, int rank, int nId, ncclUniqueId* commIds, void* config) \
  X(ncclCommInitAll, ncclComm_t* comms, int ndev, const int* devlist) \
  X(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t* newcomm, void* config) \
  X(ncclCommShrink, ncclComm_t comm, int* excluded, int excludedCount, ncclComm_t* newcomm, void* config, int flags) \
  X(ncclCommDestroy, ncclComm_t comm) \
  X(ncclCommAbort, ncclComm_t comm) \
  X(ncclRedOpCreatePreMulSum, ncclRedOp_t* op, void* scalar, ncclDataType_t datatype, \
    ncclScalarResidence_t residence, ncclComm_t comm) \
  X(ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm) \
  X(ncclGroupStart) \
  X(ncclGroupEnd) \
  X(ncclGroupSimulateEnd, void* simInfo) \
  X(ncclAllReduce, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op, \
    ncclComm_t comm, CUstream stream) \
  X(ncclBroadcast, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer, \
    ncclComm_t comm, CUstream stream) \
  X(ncclBcast, void* buff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm, CUstream stream) \
  X(ncclReduce, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op, int peer, \
    ncclComm_t comm, CUstream stream) \
  X(ncclAllGather, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclComm_t comm, \
    CUstream stream) \
  X(ncclReduceScatter, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op, \
    ncclComm_t comm, CUstream stream) \
  X(ncclAlltoAll, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclComm_t comm, \
    CUstream stream) \
  X(ncclGather, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer, \
    ncclComm_t comm, CUstream stream) \
  X(ncclScatter, const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int peer, \
    ncclComm_t comm, CUstream stream) \
  X(ncclSend, const void* sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm, CUstream stream) \
  X(ncclRecv, void* recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm, CUstream stream)

// Those that are hooked only to keep their driver calls out of the trace, or to mark them as unsupported.
#define REWARP_OTHER_NCCL_FUNCTIONS(X) \
  X(ncclCommFinalize) X(ncclCommRevoke) X(ncclCommSuspend) X(ncclCommResume) X(ncclCommRegister) \
  X(ncclCommDeregister) X(ncclCommWindowRegister) X(ncclCommWindowDeregister) X(ncclCommGrow) X(ncclDevCommCreate) \
  X(ncclGetLsaDevicePointer) X(ncclGetLsaMultimemDevicePointer) X(ncclGetMultimemDevicePointer) \
  X(ncclGetPeerDevicePointer) X(ncclPutSignal) X(ncclSignal) X(ncclWaitSignal) X(ncclAllReduceConfig) \
  X(ncclBroadcastConfig) X(ncclReduceConfig) X(ncclAllGatherConfig) X(ncclReduceScatterConfig) \
  X(ncclAlltoAllConfig) X(ncclGatherConfig) X(ncclScatterConfig)

// Those that are never hooked: they only ask, or allocate memory that is the program's.
#define REWARP_UNHOOKED_NCCL_FUNCTIONS(X) \
  X(ncclGetVersion, int* version) \
  X(ncclGetUniqueId, ncclUniqueId* uniqueId) \
  X(ncclCommCount, ncclComm_t comm, int* count) \
  X(ncclCommUserRank, ncclComm_t comm, int* rank) \
  X(ncclCommCuDevice, ncclComm_t comm, int* device) \
  X(ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t* asyncError) \
  X(ncclMemAlloc, void** ptr, size_t size) \
  X(ncclMemFree, void* ptr)
// clang-format on
