// What the programs of several ranks share. They are for emulation: NCCL's own kernels would wait for ever.
#pragma once

#include <sys/wait.h>

#include <string>

#include "driver/nccl.h"
#include "kernels/gallery/gallery.cuh"

// In place of NCCL's header.
// NOLINTBEGIN(readability-identifier-naming): its names
#define REWARP_DECLARE(name, ...) extern "C" ncclResult_t name(__VA_ARGS__);
REWARP_NCCL_FUNCTIONS(REWARP_DECLARE)
REWARP_UNHOOKED_NCCL_FUNCTIONS(REWARP_DECLARE)
#undef REWARP_DECLARE
// NOLINTEND(readability-identifier-naming)

struct Rank {
  int number;
  int size;  // of the job
  ncclComm_t world;
  cudaStream_t stream;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): each program is one file
__global__ void fillWith(int* values, int value) { values[blockIdx.x * blockDim.x + threadIdx.x] = value; }

inline ncclComm_t copyOfWorld(const Rank& rank) {
  ncclComm_t copy = nullptr;
  check(ncclCommSplit(rank.world, 0, rank.number, &copy, nullptr));
  return copy;
}

// Each rank's buffer, as this one reaches it. The handles travel by an all-gather.
template <class T>
std::vector<T*> shareWithAll(const Rank& rank, T* own) {
  constexpr std::size_t kHandleBytes = sizeof(cudaIpcMemHandle_t);
  std::vector<cudaIpcMemHandle_t> handles(rank.size);
  cudaIpcMemHandle_t* all = nullptr;
  check(cudaMalloc(&all, rank.size * kHandleBytes));
  check(cudaIpcGetMemHandle(handles.data(), own));
  check(cudaMemcpyAsync(all + rank.number, handles.data(), kHandleBytes, cudaMemcpyHostToDevice, rank.stream));
  check(ncclAllGather(all + rank.number, all, kHandleBytes, ncclUint8, rank.world, rank.stream));
  check(cudaStreamSynchronize(rank.stream));
  check(cudaMemcpy(handles.data(), all, rank.size * kHandleBytes, cudaMemcpyDeviceToHost));
  std::vector<T*> buffers(rank.size, own);
  for (int peer = 0; peer < rank.size; ++peer) {
    if (peer == rank.number) continue;
    check(
        cudaIpcOpenMemHandle(reinterpret_cast<void**>(&buffers[peer]), handles[peer], cudaIpcMemLazyEnablePeerAccess));
  }
  return buffers;
}

// Runs `body` in a process for each rank, as a launcher would. Returns the worst of their statuses.
inline int runRanks(int size, int (*body)(const Rank&)) {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id));
  for (int number = 0; number < size; ++number) {
    if (fork() != 0) continue;
    setenv("RANK", std::to_string(number).c_str(), 1);
    check(cudaSetDevice(number));
    Rank rank{number, size, nullptr, newStream()};
    check(ncclCommInitRank(&rank.world, size, id, number));
    const int status = body(rank);
    check(ncclCommDestroy(rank.world));
    std::exit(status);
  }
  int worst = 0;
  for (int status = 0; wait(&status) > 0;) worst = std::max(worst, WIFEXITED(status) ? WEXITSTATUS(status) : 1);
  return worst;
}
