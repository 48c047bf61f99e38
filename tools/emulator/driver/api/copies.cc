#include "tools/emulator/driver/api/contents.h"

namespace rewarp::emulator {
namespace {

// Nothing for a call that is not asynchronous, and so uses the default stream.
using Queue = std::optional<CUstream>;

struct CopySide {
  CUmemorytype type;
  std::uint64_t address;
  std::size_t x = 0;
  std::size_t y = 0;
  std::size_t z = 0;
  std::size_t pitch = 0;
  std::size_t rows = 0;
  CUarray array = nullptr;
};

CopySide anySide(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
CopySide deviceSide(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
CopySide hostSide(const void* pointer) { return {CU_MEMORYTYPE_HOST, addressOf(pointer)}; }
CopySide arraySide(CUarray array, std::size_t x) { return {.type = CU_MEMORYTYPE_ARRAY, .x = x, .array = array}; }

CUDA_MEMCPY3D checkedArraySide(const CopySide& side, std::size_t width, std::size_t height, std::size_t depth) {
  CUDA_MEMCPY3D copy = wholeArray(side.array, state().images.arrays[side.array].shape);
  const auto narrow = [](std::size_t& size, std::size_t from, std::size_t count) {
    require(from <= size && count <= size - from);
    size = count;
  };
  narrow(copy.WidthInBytes, copy.srcXInBytes = side.x, width);
  narrow(copy.Height, copy.srcY = side.y, height);
  narrow(copy.Depth, copy.srcZ = side.z, depth);
  return copy;
}

// As the source of a copy, from its first byte.
CUDA_MEMCPY3D checkedSide(const CopySide& side, std::size_t width, std::size_t height, std::size_t depth) {
  if (side.type == CU_MEMORYTYPE_ARRAY) return checkedArraySide(side, width, height, depth);
  const std::uint64_t first = side.address + (side.z * side.rows + side.y) * side.pitch + side.x;
  const Region region{first, width, height, depth, side.pitch, side.rows};
  require(region.valid() && (region.isLinear() || region.size() == 0 || side.x + width <= side.pitch));
  if (region.size() > 0) state().memory.requireUsable(region.span(), side.type != CU_MEMORYTYPE_DEVICE);
  return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = first,
          .srcPitch = side.pitch,
          .srcHeight = side.rows,
          .WidthInBytes = width,
          .Height = height,
          .Depth = depth};
}

Content contentOf(const CopySide& to, const CopySide& from, std::size_t width, std::size_t height = 1,
                  std::size_t depth = 1) {
  Content content(CU_GRAPH_NODE_TYPE_MEMCPY);
  content.parameters.memcpy.copyParams =
      copyBetween(checkedSide(from, width, height, depth), checkedSide(to, width, height, depth));
  return content;
}

Content linearContent(CopySide to, CopySide from, std::size_t count) {
  to.pitch = from.pitch = count;
  to.rows = from.rows = 1;
  return contentOf(to, from, count);
}

// From a CUDA_MEMCPY2D or one of the 3D kinds.
template <class Strided>
Content stridedContent(const Strided& p) {
  const auto address = [](CUmemorytype type, const void* host, CUdeviceptr device) {
    return type == CU_MEMORYTYPE_HOST ? addressOf(host) : device;
  };
  CopySide to{p.dstMemoryType, address(p.dstMemoryType, p.dstHost, p.dstDevice), p.dstXInBytes, p.dstY, 0, p.dstPitch,
              p.Height};
  CopySide from{p.srcMemoryType, address(p.srcMemoryType, p.srcHost, p.srcDevice), p.srcXInBytes, p.srcY, 0, p.srcPitch,
                p.Height};
  to.array = p.dstArray;
  from.array = p.srcArray;
  if constexpr (requires { p.Depth; }) {
    to.z = p.dstZ;
    to.rows = p.dstHeight;
    from.z = p.srcZ;
    from.rows = p.srcHeight;
    return contentOf(to, from, p.WidthInBytes, p.Height, p.Depth);
  }
  return contentOf(to, from, p.WidthInBytes, p.Height);
}

void copy(const Content& content, Queue queue = {}) {
  const CUDA_MEMCPY3D& c = content.parameters.memcpy.copyParams;
  if (!queue) {
    state().streams.requireUncaptured(nullptr);
    record(cuMemcpy3D_v2_args{&c});
  } else if (state().streams.capture(*queue, content) == nullptr) {
    record(cuMemcpy3DAsync_v2_args{&c, *queue});
  } else {
    return;
  }

  if (c.srcMemoryType == CU_MEMORYTYPE_ARRAY || c.dstMemoryType == CU_MEMORYTYPE_ARRAY) return;
  // The device has no part in a copy between pageable buffers: the call has only waited for the stream.
  const Region from{c.srcDevice, c.WidthInBytes, c.Height, c.Depth, c.srcPitch, c.srcHeight};
  const Region to{c.dstDevice, c.WidthInBytes, c.Height, c.Depth, c.dstPitch, c.dstHeight};
  if (state().memory.find(from.address) != nullptr || state().memory.find(to.address) != nullptr) return;
  for (std::uint64_t row = 0; from.width > 0 && row < from.height * from.depth; ++row) {
    std::memmove(pointerTo(to.startOfRow(row)), pointerTo(from.startOfRow(row)), from.width);
  }
}

// The serialising kind, which has no stream.
void copyBetweenPeers(const Content& content, CUcontext to, CUcontext from) {
  const CUDA_MEMCPY3D& c = content.parameters.memcpy.copyParams;
  const auto contextOf = [](CUcontext peer) { return peer == nullptr ? &currentContext() : &state().contexts[peer]; };
  auto peer = std::bit_cast<CUDA_MEMCPY3D_PEER>(c);  // it has its contexts where the other has reserved fields
  peer.srcContext = contextOf(from);
  peer.dstContext = contextOf(to);
  state().streams.requireUncaptured(nullptr);
  record(cuMemcpy3DPeer_args{&peer});
}

void requireAccessOrder(CUmemcpySrcAccessOrder order) {
  require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
}

// False if the stream is not being captured.
bool captureBatch(const std::vector<Content>& copies, CUstream stream) {
  if (!state().streams.isCapturing(stream)) return false;
  for (const Content& content : copies) state().streams.capture(stream, content);
  return true;
}

// Lengths count the elements of an array, if one takes part.
std::size_t elementBytesIn(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  std::optional<std::size_t> bytes;
  for (const CUmemcpy3DOperand& side : {copy.src, copy.dst}) {
    if (side.type != CU_MEMCPY_OPERAND_TYPE_ARRAY) continue;
    const CUDA_ARRAY3D_DESCRIPTOR& shape = state().images.arrays[side.op.array.array].shape;
    const std::size_t own = arrayElementSize(shape.Format, shape.NumChannels);
    require(bytes.value_or(own) == own);
    bytes = own;
  }
  return bytes.value_or(1);
}

// A length of 0 means that rows, or slices, are packed.
CopySide batchedSide(const CUmemcpy3DOperand& operand, const CUextent3D& extent, std::size_t element) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const auto& [array, at] = operand.op.array;
    return {.type = CU_MEMORYTYPE_ARRAY, .x = at.x * element, .y = at.y, .z = at.z, .array = array};
  }
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  const auto& p = operand.op.ptr;
  CopySide side = anySide(p.ptr);
  side.pitch = (p.rowLength != 0 ? p.rowLength : extent.width) * element;
  side.rows = p.layerHeight != 0 ? p.layerHeight : extent.height;
  return side;
}

// Each set of attributes holds from the copy that its index names, and must say when the source is read.
void requireBatch(std::size_t count, std::span<const CUmemcpyAttributes> attributes,
                  std::span<const std::size_t> indices, CUstream stream) {
  requireBatchStream(stream);
  require(count > 0 && !indices.empty() && indices.front() == 0 && indices.back() < count);
  require(std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end());
  for (const CUmemcpyAttributes& some : attributes) requireAccessOrder(some.srcAccessOrder);
}

}  // namespace

Content copyContent(const CUDA_MEMCPY3D& copy) { return stridedContent(copy); }

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t count) {
  return api([&] { copy(linearContent(anySide(to), anySide(from), count)); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(anySide(to), anySide(from), count), stream); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t count) {
  return api([&] { copy(linearContent(deviceSide(to), hostSide(from), count)); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(deviceSide(to), hostSide(from), count), stream); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t count) {
  return api([&] { copy(linearContent(hostSide(to), deviceSide(from), count)); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(hostSide(to), deviceSide(from), count), stream); });
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t count) {
  return api([&] { copy(linearContent(deviceSide(to), deviceSide(from), count)); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(deviceSide(to), deviceSide(from), count), stream); });
}

CUresult cuMemcpyAtoA(CUarray to, size_t toOffset, CUarray from, size_t fromOffset, size_t count) {
  return api([&] { copy(linearContent(arraySide(to, toOffset), arraySide(from, fromOffset), count)); });
}

CUresult cuMemcpyAtoD(CUdeviceptr to, CUarray from, size_t fromOffset, size_t count) {
  return api([&] { copy(linearContent(deviceSide(to), arraySide(from, fromOffset), count)); });
}

CUresult cuMemcpyDtoA(CUarray to, size_t toOffset, CUdeviceptr from, size_t count) {
  return api([&] { copy(linearContent(arraySide(to, toOffset), deviceSide(from), count)); });
}

CUresult cuMemcpyAtoH(void* to, CUarray from, size_t fromOffset, size_t count) {
  return api([&] { copy(linearContent(hostSide(to), arraySide(from, fromOffset), count)); });
}

CUresult cuMemcpyAtoHAsync(void* to, CUarray from, size_t fromOffset, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(hostSide(to), arraySide(from, fromOffset), count), stream); });
}

CUresult cuMemcpyHtoA(CUarray to, size_t toOffset, const void* from, size_t count) {
  return api([&] { copy(linearContent(arraySide(to, toOffset), hostSide(from), count)); });
}

CUresult cuMemcpyHtoAAsync(CUarray to, size_t toOffset, const void* from, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(arraySide(to, toOffset), hostSide(from), count), stream); });
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext toContext, CUdeviceptr from, CUcontext fromContext, size_t count) {
  return api([&] { copyBetweenPeers(linearContent(deviceSide(to), deviceSide(from), count), toContext, fromContext); });
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* p) {
  return api([&] { copyBetweenPeers(stridedContent(at(p)), at(p).dstContext, at(p).srcContext); });
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* p, CUstream stream) {
  return api([&] { copy(stridedContent(at(p)), stream); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t count, CUstream stream) {
  return api([&] { copy(linearContent(deviceSide(to), deviceSide(from), count), stream); });
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* p) {
  return api([&] { copy(stridedContent(at(p))); });
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* p) {
  return api([&] { copy(stridedContent(at(p))); });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* p, CUstream stream) {
  return api([&] { copy(stridedContent(at(p)), stream); });
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* p) {
  return api([&] { copy(stridedContent(at(p))); });
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* p, CUstream stream) {
  return api([&] { copy(stridedContent(at(p)), stream); });
}

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attributes, size_t* indices, size_t attributeCount, CUstream stream) {
  return api([&] {
    require(to != nullptr && from != nullptr && sizes != nullptr);
    requireBatch(count, listAt(attributes, attributeCount), listAt(indices, attributeCount), stream);
    std::vector<Content> copies;
    copies.reserve(count);
    for (size_t i = 0; i < count; ++i) copies.push_back(linearContent(anySide(to[i]), anySide(from[i]), sizes[i]));
    if (!captureBatch(copies, stream))
      record(cuMemcpyBatchAsync_v2_args{to, from, sizes, count, attributes, indices, attributeCount, stream});
  });
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, unsigned long long flags,
                              CUstream stream) {
  return api([&] {
    requireBatchStream(stream);
    require(count > 0 && flags == 0);
    std::vector<Content> copies;
    for (const CUDA_MEMCPY3D_BATCH_OP& one : listAt(operations, count)) {
      const CUextent3D extent = one.extent;
      requireAccessOrder(one.srcAccessOrder);
      require(extent.width > 0 && extent.height > 0 && extent.depth > 0);
      const std::size_t element = elementBytesIn(one);
      copies.push_back(contentOf(batchedSide(one.dst, extent, element), batchedSide(one.src, extent, element),
                                 extent.width * element, extent.height, extent.depth));
    }
    if (!captureBatch(copies, stream)) record(cuMemcpy3DBatchAsync_v2_args{count, operations, flags, stream});
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
