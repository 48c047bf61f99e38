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
};

CopySide anySide(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
CopySide deviceSide(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
CopySide hostSide(const void* pointer) { return {CU_MEMORYTYPE_HOST, addressOf(pointer)}; }

// As the source of a copy, from its first byte.
CUDA_MEMCPY3D checkedSide(const CopySide& side, std::size_t width, std::size_t height, std::size_t depth) {
  require(side.type != CU_MEMORYTYPE_ARRAY);  // the emulator makes none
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
  const CUDA_MEMCPY3D_PEER peer{.srcMemoryType = c.srcMemoryType,
                                .srcDevice = c.srcDevice,
                                .srcContext = contextOf(from),
                                .srcPitch = c.srcPitch,
                                .srcHeight = c.srcHeight,
                                .dstMemoryType = c.dstMemoryType,
                                .dstDevice = c.dstDevice,
                                .dstContext = contextOf(to),
                                .dstPitch = c.dstPitch,
                                .dstHeight = c.dstHeight,
                                .WidthInBytes = c.WidthInBytes,
                                .Height = c.Height,
                                .Depth = c.Depth};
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

// A length of 0 means that rows, or slices, are packed.
CopySide batchedSide(const CUmemcpy3DOperand& operand, const CUextent3D& extent) {
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);  // the emulator makes no arrays
  const auto& p = operand.op.ptr;
  CopySide side = anySide(p.ptr);
  side.pitch = p.rowLength != 0 ? p.rowLength : extent.width;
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
      copies.push_back(contentOf(batchedSide(one.dst, extent), batchedSide(one.src, extent), extent.width,
                                 extent.height, extent.depth));
    }
    if (!captureBatch(copies, stream)) record(cuMemcpy3DBatchAsync_v2_args{count, operations, flags, stream});
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
