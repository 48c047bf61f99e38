// A stand-in for NCCL on the fake driver. Like the real one, it uses the driver in ways that rewarp could not record,
// inside its calls and on a thread of its own. It talks to nobody: each result is as if all ranks had sent the same.
#include "driver/nccl.h"

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

struct ncclComm {  // NOLINT(readability-identifier-naming): NCCL's name
  int rank = 0;
  int size = 0;
};

namespace {

thread_local int groupDepth = 0;
thread_local std::vector<std::function<void()>> deferred;

void useDriver() {
  CUdeviceptr buffer = 0;
  cuMemAlloc(&buffer, 1 << 20);
  cuMemsetD32(buffer, 7, 1 << 18);
  void* newer = nullptr;
  int answer = 0;
  cuGetProcAddress("cuSomethingNew", &newer, CUDA_VERSION, 0, nullptr);
  reinterpret_cast<CUresult (*)(int*, float)>(newer)(&answer, 1);
}

ncclResult_t atEndOfGroup(const std::function<void()>& action) {
  if (groupDepth > 0) {
    deferred.push_back(action);
  } else {
    action();
  }
  return ncclSuccess;
}

ncclResult_t queue(CUstream stream, std::function<void()> work) {
  using Closure = std::function<void()>;
  return atEndOfGroup([stream, closure = new Closure(std::move(work))] {
    cuLaunchHostFunc(stream, [](void* own) { (*std::unique_ptr<Closure>(static_cast<Closure*>(own)))(); }, closure);
  });
}

// As if rank r had sent `kSent[r]` in each element, and two rings had each summed one half.
ncclResult_t sumInRings(float* values, std::size_t count, CUstream stream) {
  static constexpr std::array kSent = {1e8F, 3.0F, -1e8F};
  const auto address = reinterpret_cast<std::uint64_t>(values);
  std::array<std::uint64_t, 8> parameters = {16 << 16, address, address, 0, count / 2, 0, count / 2, 64 | 64UL << 42};
  std::size_t size = sizeof parameters;
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                                CU_LAUNCH_PARAM_END};
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  cuModuleLoadData(&module, "");
  cuModuleGetFunction(&kernel, module, "_Z9otherWorkv");
  const CUlaunchConfig config{2, 1, 1, 512, 1, 1, 0, stream, nullptr, 0};
  cuLaunchKernelEx(&config, kernel, nullptr, extra.data());
  return queue(stream, [=] {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t last = i / (count / 6) % 3;
      values[i] = kSent[(last + 1) % 3] + kSent[(last + 2) % 3] + kSent[last];
    }
  });
}

}  // namespace

extern "C" {

// The bytes of an id must cancel out, which shows that all of it came through the hook.
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  char sum = 0;
  for (const char byte : commId.internal) sum = static_cast<char>(sum ^ byte);
  if (sum != 0 || commId.internal[100] == 0) return ncclInvalidArgument;
  cuInit(0);
  useDriver();
  std::thread(useDriver).join();
  *comm = new ncclComm{rank, nranks};
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int /*color*/, int /*key*/, ncclComm_t* newcomm, void* /*config*/) {
  *newcomm = nullptr;
  return atEndOfGroup([=] { *newcomm = new ncclComm{comm->size - 1 - comm->rank, comm->size}; });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  useDriver();
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  *count = comm->size;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++groupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (--groupDepth > 0) return ncclSuccess;
  for (const auto& action : deferred) action();
  deferred.clear();
  return ncclSuccess;
}

// The maximum of equal values, in place, needs no work. All that is left of such a call is the recorder's.
ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, CUstream stream) {
  if (op == ncclMax && sendbuff == recvbuff) return ncclSuccess;
  if (datatype == ncclFloat32 && comm->size == 3) return sumInRings(static_cast<float*>(recvbuff), count, stream);
  if (datatype != ncclUint32 || op != ncclSum) return ncclInvalidArgument;
  return queue(stream, [=, size = comm->size] {
    for (size_t i = 0; i < count; ++i)
      static_cast<unsigned*>(recvbuff)[i] = static_cast<const unsigned*>(sendbuff)[i] * size;
  });
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t /*datatype*/,
                           ncclComm_t comm, CUstream stream) {
  return queue(stream, [=, size = comm->size] {
    for (int rank = 0; rank < size; ++rank)
      std::memcpy(static_cast<unsigned*>(recvbuff) + rank * count, sendbuff, count * sizeof(unsigned));
  });
}

ncclResult_t ncclSignal() { return ncclSuccess; }

}  // extern "C"
