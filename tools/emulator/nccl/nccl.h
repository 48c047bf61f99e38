// What the functions of the emulated NCCL share. Like the driver's, each checks its arguments and hands capture the
// call. The executor then carries the collectives out, through the communicator's Endpoint.
#pragma once

#include "tools/emulator/driver/emulator.h"

struct ncclComm {  // NOLINT(readability-identifier-naming): NCCL's name
  std::shared_ptr<rewarp::emulator::Endpoint> endpoint;
  CUdevice device = 0;
  std::uint64_t splits = 0;
  std::map<int, ncclDataType_t> reductions{};  // that the program has made
};

namespace rewarp::emulator {

// library/stubs.cc leads here.
// NOLINTBEGIN(readability-identifier-naming): NCCL's names
#define REWARP_DECLARE(name, ...) ncclResult_t name(__VA_ARGS__) asm("rewarp_" #name);
REWARP_NCCL_FUNCTIONS(REWARP_DECLARE)
REWARP_UNHOOKED_NCCL_FUNCTIONS(REWARP_DECLARE)
#undef REWARP_DECLARE
// NOLINTEND(readability-identifier-naming)

// What a thread's calls leave for the end of their group.
struct NcclGroup {
  struct Split {
    ncclComm_t parent = nullptr;
    std::array<int, 2> colorAndKey{};
    ncclComm_t* result = nullptr;
  };

  int depth = 0;
  std::vector<std::shared_ptr<Endpoint>> joins;
  std::vector<Split> splits;
  std::vector<std::pair<ncclComm_t, CUstream>> captured;  // calls on streams that are being captured
};

Table<ncclComm>& communicators();
NcclGroup& groupOfThread();

// Runs the body of an exported function. A Failure becomes its result.
ncclResult_t ncclApi(kj::FunctionParam<void()> body, const char* name = __builtin_FUNCTION());

// These two empty their parts of the group. The first waits for other ranks, and is false if one has gone.
bool joinCommunicators(Call& call, NcclGroup& group);
void addCollectiveNodes(NcclGroup& group);

// Records a call, and ends its group if it stands in no other.
template <class Arguments>
void recordNccl(Arguments arguments) {
  record(arguments, [](Call& call) {
    NcclGroup& group = groupOfThread();
    if (group.depth > 0) return CUDA_SUCCESS;
    addCollectiveNodes(group);
    return joinCommunicators(call, group) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
  });
}

}  // namespace rewarp::emulator
