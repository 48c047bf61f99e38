// Tensor maps. The checks and the bytes are those of NVIDIA's driver on sm_90, which differs from its reference in a
// few places: the map itself may lie anywhere, a tensor may have no address yet, and a box must fit a multiprocessor.
#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

constexpr std::uint64_t kTensorAddressLimit = std::uint64_t{1} << 57;
constexpr std::uint64_t kTensorStrideLimit = std::uint64_t{1} << 40;
constexpr std::uint64_t kLargestTensorSize = std::uint64_t{1} << 32;
constexpr std::uint32_t kLargestBoxSize = 256;
constexpr std::uint32_t kLargestElementStride = 8;
constexpr std::uint32_t kMostPixels = 1024;

TensorMapBytes bytesOfMap(CUtensorMap* map) {
  require(map != nullptr);
  return TensorMapBytes(reinterpret_cast<std::uint8_t*>(map), kTensorMapBytes);
}

void requireCount(std::uint64_t count, std::uint64_t most) { require(count >= 1 && count <= most); }

void requireTensorAddress(std::uint64_t address, std::uint64_t alignment) {
  require(address < kTensorAddressLimit && address % alignment == 0);
}

void requireTensor(const TensorMap& map) {
  const std::uint64_t alignment = map.alignment();
  requireTensorAddress(map.address, alignment);
  for (const std::uint64_t size : map.sizes) requireCount(size, kLargestTensorSize);
  for (const std::uint64_t stride : map.strides) require(stride < kTensorStrideLimit && stride % alignment == 0);
  require(map.isFloating() || !map.fillsWithNan);
}

void requireBox(const TensorMap& map) {
  for (const std::uint32_t size : map.box) requireCount(size, kLargestBoxSize);
  for (const std::uint32_t stride : map.elementStrides) requireCount(stride, kLargestElementStride);
  const std::uint32_t rowBytes = map.box[0] * map.elementBytes();
  require(rowBytes % kTensorGranule == 0);
  require(map.interleave != 0 || map.swizzle == 0 || rowBytes <= map.swizzleSpan());
  require(map.nominalBoxBytes() <= state().model.get().getSharedPerMultiprocessor());
}

void requirePixels(const TensorMap& map) {
  requireCount(map.pixels, kMostPixels);
  const std::int32_t limit = 1 << (map.bitsPerPixelAxis() - 1);
  for (unsigned i = 0; i < map.rank - 2; ++i) {
    for (const std::int32_t corner : {map.lowerCorner[i], map.upperCorner[i]}) {
      require(corner >= -limit && corner < limit);
    }
    // The driver adds in 32 bits.
    require(static_cast<std::int32_t>(map.sizes[map.firstPixelAxis() + i] + map.upperCorner[i]) > map.lowerCorner[i]);
  }
}

template <class Arguments>
void encodeMap(const Arguments& p) {
  constexpr bool kIsIm2col = requires { p.pixelsPerColumn; };
  const TensorMapBytes bytes = bytesOfMap(p.tensorMap);
  require(p.globalDim != nullptr && p.globalStrides != nullptr && p.elementStrides != nullptr);
  const auto requireUpTo = [](std::uint32_t value, std::uint32_t last) { require(value <= last); };
  requireUpTo(p.tensorDataType, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ);
  requireUpTo(p.interleave, CU_TENSOR_MAP_INTERLEAVE_32B);
  requireUpTo(p.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  requireUpTo(p.l2Promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  requireUpTo(p.oobFill, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  requireCount(p.tensorRank, TensorMap::kMostAxes);
  require(p.tensorRank >= 3 || (!kIsIm2col && p.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE));
  const TensorMap map = tensorMapOf(p);
  requireTensor(map);
  requireBox(map);
  if (kIsIm2col) requirePixels(map);
  map.encode(bytes);
  record(p);
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* elementStrides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return api([&] {
    require(box != nullptr);
    encodeMap(cuTensorMapEncodeTiled_args{map, type, rank, address, sizes, strides, box, elementStrides, interleave,
                                          swizzle, promotion, fill});
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower, const int* upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* elementStrides,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return api([&] {
    require(lower != nullptr && upper != nullptr);
    encodeMap(cuTensorMapEncodeIm2col_args{map, type, rank, address, sizes, strides, lower, upper, channels, pixels,
                                           elementStrides, interleave, swizzle, promotion, fill});
  });
}

CUresult cuTensorMapEncodeIm2colWide(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                     const cuuint64_t* sizes, const cuuint64_t* strides, int lower, int upper,
                                     cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* elementStrides,
                                     CUtensorMapInterleave interleave, CUtensorMapIm2ColWideMode mode,
                                     CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                     CUtensorMapFloatOOBfill fill) {
  return api([&] {
    encodeMap(cuTensorMapEncodeIm2colWide_args{map, type, rank, address, sizes, strides, lower, upper, channels, pixels,
                                               elementStrides, interleave, mode, swizzle, promotion, fill});
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  return api([&] {
    require(address != nullptr);
    requireTensorAddress(addressOf(address), kTensorGranule);
    replaceField(bytesOfMap(map), TensorMapField::Address, 0, addressOf(address));
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
