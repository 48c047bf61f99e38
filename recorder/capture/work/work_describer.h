#pragma once

#include "format/model/region.h"
#include "recorder/capture/code/code.h"

namespace rewarp {

using Refusal = std::optional<std::string>;

constexpr const char* kRemoteWrites = "another device writes to GPU memory by RDMA, and the trace lacks those bytes";

struct LaunchShape {
  void* function;  // a CUfunction or a CUkernel
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  void** parameters;
  void** extra;

  // From any struct that names these as cuLaunchKernel does.
  template <class Dims>
  static LaunchShape of(void* function, const Dims& d, void** parameters, void** extra) {
    return {function,
            {d.gridDimX, d.gridDimY, d.gridDimZ},
            {d.blockDimX, d.blockDimY, d.blockDimZ},
            d.sharedMemBytes,
            parameters,
            extra};
  }
};

// The parameters that a launch passes in `extra`; empty if there are none.
ByteView packedParameters(void** extra);

// Adds the bytes of a staged source to the payload of the next operation.
void stageSource(Call& call, schema::Copy::Reader copy);

// From the driver's structs to work, for calls and for graph nodes alike. Each returns why it cannot, or nothing.
class WorkDescriber {
 public:
  WorkDescriber(Handles& handles, MemoryMap& memory, Code& code) : handles_(handles), memory_(memory), code_(code) {}

  // Into `call.launch` and `call.parameters`.
  Refusal packLaunch(Call& call, const LaunchShape& shape, std::uint32_t context);
  Refusal describeLaunch(Call& call, const LaunchShape& shape, std::uint32_t context, Work::Builder work);
  // Pageable memory becomes `pageable` when the device reaches it after the call, else `staged`.
  Refusal describeCopy(Call& call, const CUDA_MEMCPY3D& copy, bool deferred, Work::Builder work);
  Refusal describeFill(Call& call, const CUDA_MEMSET_NODE_PARAMS& fill, Work::Builder work);
  Refusal describeValues(std::span<const CUstreamBatchMemOpParams> steps, Work::Builder work);
  // A child graph node becomes `nothing`.
  Refusal describeNode(Call& call, const CUgraphNodeParams& node, Work::Builder work);

 private:
  struct Side;

  Refusal describeSide(Call& call, const Side& side, Region extent, bool deferred, schema::Place::Builder place);
  Refusal describeKernel(Call& call, const CUDA_KERNEL_NODE_PARAMS_v3& kernel, Work::Builder work);

  Handles& handles_;
  MemoryMap& memory_;
  Code& code_;
};

}  // namespace rewarp
