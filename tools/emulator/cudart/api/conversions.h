// The structs that differ between runtime and driver, for streams and for graph nodes alike.
#pragma once

#include "tools/emulator/cudart/runtime.h"

namespace rewarp::cudart {

struct DriverFormat {
  CUarray_format format;
  unsigned channels;
};

DriverFormat driverFormat(const cudaChannelFormatDesc& channels);
cudaChannelFormatDesc runtimeFormat(DriverFormat format);
CUDA_ARRAY3D_DESCRIPTOR shapeOf(cudaArray_const_t array);
// What a copy's positions and widths count: the elements of an array, or single bytes if there is none.
std::size_t elementBytesOf(cudaArray_const_t array);

CUDA_KERNEL_NODE_PARAMS driverLaunch(const cudaKernelNodeParams& launch);
CUDA_MEMCPY3D driverCopy(const cudaMemcpy3DParms& copy);

cudaMemcpy3DParms linearCopy(void* to, const void* from, std::size_t count, cudaMemcpyKind kind);
cudaMemcpy3DParms copyToSymbol(const void* symbol, const void* from, std::size_t count, std::size_t offset,
                               cudaMemcpyKind kind);
cudaMemcpy3DParms copyFromSymbol(void* to, const void* symbol, std::size_t count, std::size_t offset,
                                 cudaMemcpyKind kind);

}  // namespace rewarp::cudart
