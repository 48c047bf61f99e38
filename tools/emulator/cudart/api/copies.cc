#include <algorithm>
#include <optional>

#include "tools/emulator/cudart/api/conversions.h"
#include "tools/emulator/cudart/registry.h"

namespace rewarp::cudart {
namespace {

// Nothing for a call that is not asynchronous, and so uses the default stream.
using Queue = std::optional<cudaStream_t>;

void requirePitch(const cudaPitchedPtr& memory, const cudaPos& origin, const cudaExtent& extent) {
  const bool isLinear = extent.height == 1 && extent.depth == 1;
  require(isLinear || origin.x + extent.width <= memory.pitch, cudaErrorInvalidPitchValue);
}

cudaMemcpy3DParms pitchedCopy(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch, std::size_t width,
                              std::size_t height, cudaMemcpyKind kind) {
  require(width <= toPitch && width <= fromPitch, cudaErrorInvalidPitchValue);
  return {.srcPtr = {const_cast<void*>(from), fromPitch, width, height},
          .dstPtr = {to, toPitch, width, height},
          .extent = {width, height, 1},
          .kind = kind};
}

cudaMemcpy3DParms peerCopy(void* to, int toDevice, const void* from, int fromDevice, std::size_t count) {
  requireDevice(toDevice);
  requireDevice(fromDevice);
  return linearCopy(to, from, count, cudaMemcpyDeviceToDevice);
}

CUDA_MEMCPY3D_PEER driverPeerCopy(const cudaMemcpy3DPeerParms& p) {
  const CUDA_MEMCPY3D copy =
      driverCopy({p.srcArray, p.srcPos, p.srcPtr, p.dstArray, p.dstPos, p.dstPtr, p.extent, cudaMemcpyDeviceToDevice});
  auto peer = std::bit_cast<CUDA_MEMCPY3D_PEER>(copy);  // it has its contexts where the other has reserved fields
  peer.srcContext = primaryContextOf(p.srcDevice);
  peer.dstContext = primaryContextOf(p.dstDevice);
  return peer;
}

void* insideSymbol(const void* symbol, std::size_t count, std::size_t offset) {
  const std::span bytes = registry().symbol(symbol);
  require(offset <= bytes.size() && count <= bytes.size() - offset);
  return bytes.data() + offset;
}

// Here positions and widths count bytes in arrays too.
CUDA_MEMCPY3D driverCopyOfBytes(const cudaMemcpy3DParms& p) {
  require(p.kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto typeOfSide = [&](cudaArray_t array, const cudaPitchedPtr& memory, const cudaPos& origin,
                              cudaMemcpyKind onlyThisOnDevice) {
    const bool onDevice = p.kind == cudaMemcpyDeviceToDevice || p.kind == onlyThisOnDevice;
    if (array == nullptr) {
      requirePitch(memory, origin, p.extent);
      return onDevice ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED;
    }
    require(memory.ptr == nullptr);
    require(onDevice || p.kind == cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    return CU_MEMORYTYPE_ARRAY;
  };
  return {.srcXInBytes = p.srcPos.x,
          .srcY = p.srcPos.y,
          .srcZ = p.srcPos.z,
          .srcMemoryType = typeOfSide(p.srcArray, p.srcPtr, p.srcPos, cudaMemcpyDeviceToHost),
          .srcDevice = as<CUdeviceptr>(p.srcPtr.ptr),
          .srcArray = as<CUarray>(p.srcArray),
          .srcPitch = p.srcPtr.pitch,
          .srcHeight = p.srcPtr.ysize,
          .dstXInBytes = p.dstPos.x,
          .dstY = p.dstPos.y,
          .dstZ = p.dstPos.z,
          .dstMemoryType = typeOfSide(p.dstArray, p.dstPtr, p.dstPos, cudaMemcpyHostToDevice),
          .dstDevice = as<CUdeviceptr>(p.dstPtr.ptr),
          .dstArray = as<CUarray>(p.dstArray),
          .dstPitch = p.dstPtr.pitch,
          .dstHeight = p.dstPtr.ysize,
          .WidthInBytes = p.extent.width,
          .Height = p.extent.height,
          .Depth = p.extent.depth};
}

void copy(const CUDA_MEMCPY3D& same, Queue queue) {
  if (queue) {
    drive(cuMemcpy3DAsync, &same, *queue);
  } else {
    drive(cuMemcpy3D, &same);
  }
}

void copy(const cudaMemcpy3DParms& p, Queue queue = {}) { copy(driverCopy(p), queue); }

// One side of a copy of rows: a place in an array, or else memory.
struct RowSide {
  cudaArray_t array = nullptr;
  cudaPos origin{};
  cudaPitchedPtr memory{};
};

RowSide inArray(cudaArray_const_t array, std::size_t x, std::size_t y) {
  require(array != nullptr, cudaErrorInvalidResourceHandle);
  return {const_cast<cudaArray_t>(array), {x, y, 0}};
}

RowSide inMemory(const void* first, std::size_t pitch = 0) { return {.memory = {const_cast<void*>(first), pitch}}; }

void copyRows(const RowSide& to, const RowSide& from, std::size_t width, std::size_t height, cudaMemcpyKind kind,
              Queue queue = {}) {
  copy(driverCopyOfBytes(
           {from.array, from.origin, from.memory, to.array, to.origin, to.memory, {width, height, 1}, kind}),
       queue);
}

// The deprecated kind, whose bytes go on in the next row of an array.
void copyAcrossRows(RowSide to, RowSide from, std::size_t count, cudaMemcpyKind kind, Queue queue = {}) {
  const auto rowBytesOf = [&](const RowSide& side) {
    return side.array == nullptr ? SIZE_MAX : shapeOf(side.array).Width * elementBytesOf(side.array);
  };
  for (const RowSide& side : {to, from}) {
    if (side.array == nullptr) continue;
    const std::size_t rows = std::max<std::size_t>(shapeOf(side.array).Height, 1);
    require(side.origin.x < rowBytesOf(side) && side.origin.y < rows &&
            count <= (rows - side.origin.y) * rowBytesOf(side) - side.origin.x);
  }
  while (count > 0) {
    const std::size_t width = std::min({count, rowBytesOf(to) - to.origin.x, rowBytesOf(from) - from.origin.x});
    const auto takesWholeRows = [&](const RowSide& side) { return side.array == nullptr || rowBytesOf(side) == width; };
    const std::size_t height = takesWholeRows(to) && takesWholeRows(from) ? count / width : 1;
    to.memory.pitch = from.memory.pitch = width;
    copyRows(to, from, width, height, kind, queue);
    count -= width * height;
    for (RowSide* side : {&to, &from}) {
      if (side->array == nullptr) {
        side->memory.ptr = static_cast<char*>(side->memory.ptr) + width * height;
      } else if ((side->origin.x += width) == rowBytesOf(*side)) {
        side->origin = {0, side->origin.y + height, 0};
      }
    }
  }
}

void fill(const cudaPitchedPtr& to, int value, const cudaExtent& extent, Queue queue = {}) {
  requirePitch(to, {}, extent);
  for (std::size_t slice = 0; slice < extent.depth; ++slice) {
    const CUdeviceptr first = as<CUdeviceptr>(to.ptr) + slice * to.ysize * to.pitch;
    if (queue) {
      drive(cuMemsetD2D8Async, first, to.pitch, value, extent.width, extent.height, *queue);
    } else {
      drive(cuMemsetD2D8, first, to.pitch, value, extent.width, extent.height);
    }
  }
}

}  // namespace

cudaMemcpy3DParms linearCopy(void* to, const void* from, std::size_t count, cudaMemcpyKind kind) {
  return pitchedCopy(to, count, from, count, count, 1, kind);
}

cudaMemcpy3DParms copyToSymbol(const void* symbol, const void* from, std::size_t count, std::size_t offset,
                               cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyDeviceToHost, cudaErrorInvalidMemcpyDirection);
  return linearCopy(insideSymbol(symbol, count, offset), from, count, kind);
}

cudaMemcpy3DParms copyFromSymbol(void* to, const void* symbol, std::size_t count, std::size_t offset,
                                 cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyHostToDevice, cudaErrorInvalidMemcpyDirection);
  return linearCopy(to, insideSymbol(symbol, count, offset), count, kind);
}

CUDA_MEMCPY3D driverCopy(const cudaMemcpy3DParms& p) {
  const std::size_t fromUnit = elementBytesOf(p.srcArray);
  const std::size_t toUnit = elementBytesOf(p.dstArray);
  require(p.srcArray == nullptr || p.dstArray == nullptr || fromUnit == toUnit);
  cudaMemcpy3DParms inBytes = p;
  inBytes.srcPos.x *= fromUnit;
  inBytes.dstPos.x *= toUnit;
  inBytes.extent.width *= std::max(fromUnit, toUnit);
  return driverCopyOfBytes(inBytes);
}

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t count, cudaMemcpyKind kind) {
  return api([&] { copy(linearCopy(to, from, count, kind)); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(linearCopy(to, from, count, kind), stream); });
}

cudaError_t cudaMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return api([&] { copy(pitchedCopy(to, toPitch, from, fromPitch, width, height, kind)); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width, size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(pitchedCopy(to, toPitch, from, fromPitch, width, height, kind), stream); });
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t toX, size_t toY, const void* from, size_t pitch, size_t width,
                                size_t height, cudaMemcpyKind kind) {
  return api([&] { copyRows(inArray(to, toX, toY), inMemory(from, pitch), width, height, kind); });
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t toX, size_t toY, const void* from, size_t pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copyRows(inArray(to, toX, toY), inMemory(from, pitch), width, height, kind, stream); });
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t fromX, size_t fromY,
                                  size_t width, size_t height, cudaMemcpyKind kind) {
  return api([&] { copyRows(inMemory(to, pitch), inArray(from, fromX, fromY), width, height, kind); });
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t fromX, size_t fromY,
                                       size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copyRows(inMemory(to, pitch), inArray(from, fromX, fromY), width, height, kind, stream); });
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from, size_t fromX,
                                     size_t fromY, size_t width, size_t height, cudaMemcpyKind kind) {
  return api([&] { copyRows(inArray(to, toX, toY), inArray(from, fromX, fromY), width, height, kind); });
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t toX, size_t toY, const void* from, size_t count,
                              cudaMemcpyKind kind) {
  return api([&] { copyAcrossRows(inArray(to, toX, toY), inMemory(from), count, kind); });
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t toX, size_t toY, const void* from, size_t count,
                                   cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copyAcrossRows(inArray(to, toX, toY), inMemory(from), count, kind, stream); });
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t fromX, size_t fromY, size_t count,
                                cudaMemcpyKind kind) {
  return api([&] { copyAcrossRows(inMemory(to), inArray(from, fromX, fromY), count, kind); });
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t fromX, size_t fromY, size_t count,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copyAcrossRows(inMemory(to), inArray(from, fromX, fromY), count, kind, stream); });
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from, size_t fromX,
                                   size_t fromY, size_t count, cudaMemcpyKind kind) {
  return api([&] { copyAcrossRows(inArray(to, toX, toY), inArray(from, fromX, fromY), count, kind); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* p) {
  return api([&] { copy(at(p)); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t stream) {
  return api([&] { copy(at(p), stream); });
}

cudaError_t cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t count) {
  return api([&] { drive(cuMemcpyPeer, to, primaryContextOf(toDevice), from, primaryContextOf(fromDevice), count); });
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* p) {
  return api([&] {
    const CUDA_MEMCPY3D_PEER same = driverPeerCopy(at(p));
    drive(cuMemcpy3DPeer, &same);
  });
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* p, cudaStream_t stream) {
  return api([&] {
    const CUDA_MEMCPY3D_PEER same = driverPeerCopy(at(p));
    drive(cuMemcpy3DPeerAsync, &same, stream);
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t count,
                                cudaStream_t stream) {
  return api([&] { copy(peerCopy(to, toDevice, from, fromDevice, count), stream); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t count, size_t offset, cudaMemcpyKind kind) {
  return api([&] { copy(copyToSymbol(symbol, from, count, offset, kind)); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t count, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(copyToSymbol(symbol, from, count, offset, kind), stream); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind) {
  return api([&] { copy(copyFromSymbol(to, symbol, count, offset, kind)); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return api([&] { copy(copyFromSymbol(to, symbol, count, offset, kind), stream); });
}

cudaError_t cudaMemset(void* to, int value, size_t count) {
  return api([&] { fill({to, count, count, 1}, value, {count, 1, 1}); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t count, cudaStream_t stream) {
  return api([&] { fill({to, count, count, 1}, value, {count, 1, 1}, stream); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return api([&] { fill({to, pitch, width, height}, value, {width, height, 1}); });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return api([&] { fill({to, pitch, width, height}, value, {width, height, 1}, stream); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return api([&] { fill(to, value, extent); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return api([&] { fill(to, value, extent, stream); });
}

cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes, size_t count,
                                 cudaMemcpyAttributes* attributes, size_t* indices, size_t attributeCount,
                                 cudaStream_t stream) {
  return api([&] { drive(cuMemcpyBatchAsync, to, from, sizes, count, attributes, indices, attributeCount, stream); });
}

cudaError_t cudaMemcpy3DBatchAsync(size_t count, cudaMemcpy3DBatchOp* operations, unsigned long long flags,
                                   cudaStream_t stream) {
  return api([&] { drive(cuMemcpy3DBatchAsync, count, operations, flags, stream); });
}

}  // extern "C"

}  // namespace rewarp::cudart
