#include "format/model/tensor_map.h"

namespace rewarp {
namespace {

using Element = TensorMap::Element;

// Some bits of a map, within one of its 64-bit words.
struct MapBits {
  unsigned first;
  unsigned width;

  // The like field of a later axis.
  constexpr MapBits operator[](unsigned axis) const { return {first + axis * width, width}; }
  std::uint64_t mask() const { return UINT64_MAX >> (64 - width); }
  std::size_t word() const { return first / 64 * sizeof(std::uint64_t); }

  std::uint64_t get(ByteView bytes) const {
    return loadUnaligned<std::uint64_t>(&bytes[word()]) >> first % 64 & mask();
  }
  std::int32_t getSigned(ByteView bytes) const {
    const std::int32_t sign = 1 << (width - 1);
    return (static_cast<std::int32_t>(get(bytes)) ^ sign) - sign;
  }
  void set(TensorMapBytes bytes, std::uint64_t value) const {
    const std::uint64_t changed = ((get(bytes) ^ value) & mask()) << first % 64;
    copyBytes(bytesOf(loadUnaligned<std::uint64_t>(&bytes[word()]) ^ changed), &bytes[word()]);
  }
};

constexpr MapBits kAddressBits{0, 64};
constexpr MapBits kIm2colBit{64, 1};
constexpr MapBits kLastAxisBits{68, 3};
constexpr MapBits kTypeBits{71, 4};
constexpr MapBits kInterleaveBits{75, 2};
constexpr MapBits kSwizzleBits{77, 2};
constexpr MapBits kNanBit{79, 1};
constexpr MapBits kTf32Bit{80, 1};
constexpr MapBits kPromotionBits{81, 2};
// Some drivers set this one. CUTLASS clears it again in maps of small tensors, so it does not change what is copied.
constexpr MapBits kTuningBit{85, 1};
// Replacing the swizzle clears this one.
constexpr MapBits kNewerSwizzleBit{86, 1};
// Strides are counted in granules.
constexpr MapBits kLowStrideBits{96, 32};
constexpr MapBits kHighStrideBits{224, 4};
// These hold a count less one.
constexpr MapBits kSizeBits{256, 32};
constexpr MapBits kElementStrideBits{416, 3};
constexpr MapBits kBoxBits{440, 8};
constexpr MapBits kPixelBits{480, 10};
// Where the corners of im2col start, in place of the box's further axes.
constexpr unsigned kLowerCornerAt = 448;
constexpr unsigned kUpperCornerAt = 464;
// The driver also writes these two.
constexpr MapBits kBoxByteBits{512, 32};
constexpr MapBits kPatternByteBits{576, 32};

// By the numbers of `tensormap.replace`. The hardware has all but the last two, which are f32 with a bit more.
constexpr std::array kElementsOfPtx = {Element::U8,   Element::U16,  Element::U32,    Element::S32,    Element::U64,
                                       Element::S64,  Element::F16,  Element::F32,    Element::F32Ftz, Element::F64,
                                       Element::Bf16, Element::Tf32, Element::Tf32Ftz};
constexpr std::uint64_t kFirstTf32Type = 11;
constexpr std::uint64_t kFirstF32Type = 7;

template <class List, class Values>
void readAsManyAsFit(List list, Values& values) {
  for (unsigned i = 0; i < std::min<std::size_t>(list.size(), values.size()); ++i) values[i] = list[i];
}

}  // namespace

void replaceField(TensorMapBytes bytes, TensorMapField field, unsigned axis, std::uint64_t value) {
  switch (field) {
    case TensorMapField::Address:
      return kAddressBits.set(bytes, value);
    case TensorMapField::LastAxis:
      return kLastAxisBits.set(bytes, value);
    case TensorMapField::Box:
      return kBoxBits[axis].set(bytes, value - 1);
    case TensorMapField::Size:
      return kSizeBits[axis].set(bytes, value - 1);
    case TensorMapField::Stride:
      kLowStrideBits[axis].set(bytes, value / kTensorGranule);
      return kHighStrideBits[axis].set(bytes, value / kTensorGranule >> kLowStrideBits.width);
    case TensorMapField::ElementStride:
      return kElementStrideBits[axis].set(bytes, value - 1);
    case TensorMapField::ElementType:
      // No other type clears the bit of tf32 again.
      if (value < kFirstTf32Type) return kTypeBits.set(bytes, value);
      kTf32Bit.set(bytes, 1);
      return kTypeBits.set(bytes, value - kFirstTf32Type + kFirstF32Type);
    case TensorMapField::Interleave:
      return kInterleaveBits.set(bytes, value);
    case TensorMapField::Swizzle:
      kNewerSwizzleBit.set(bytes, 0);
      return kSwizzleBits.set(bytes, value);
    case TensorMapField::Fill:
      return kNanBit.set(bytes, value);
  }
}

unsigned TensorMap::elementBytes() const {
  constexpr std::array<std::uint8_t, kElementsOfPtx.size()> kBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  return kBytes.at(static_cast<std::size_t>(element));
}

std::uint64_t TensorMap::nominalBoxBytes() const {
  std::uint64_t bytes = elementBytes();
  if (isIm2col) return bytes * box[0] * pixels;
  for (unsigned axis = 0; axis < rank; ++axis) bytes *= box[axis] / elementStrides[axis];
  return bytes;
}

std::optional<TensorMap> TensorMap::readFields(ByteView bytes) {
  if (bytes.size() < kUsedTensorMapBytes) return std::nullopt;
  TensorMap map;
  map.rank = kLastAxisBits.get(bytes) + 1;
  map.interleave = kInterleaveBits.get(bytes);
  map.isIm2col = kIm2colBit.get(bytes) != 0;
  std::uint64_t type = kTypeBits.get(bytes);
  const unsigned leastRank = map.isIm2col || map.interleave != 0 ? 3 : 1;
  if (map.rank < leastRank || map.rank > kMostAxes || map.interleave > 2 || type >= kFirstTf32Type) return std::nullopt;
  if (kTf32Bit.get(bytes) != 0 && type - kFirstF32Type < 2) type += kFirstTf32Type - kFirstF32Type;
  map.element = kElementsOfPtx[type];
  map.address = kAddressBits.get(bytes);
  map.swizzle = kSwizzleBits.get(bytes);
  map.l2Promotion = kPromotionBits.get(bytes);
  map.fillsWithNan = kNanBit.get(bytes) != 0;
  for (unsigned axis = 0; axis < kMostAxes; ++axis) {
    map.sizes[axis] = kSizeBits[axis].get(bytes) + 1;
    map.elementStrides[axis] = kElementStrideBits[axis].get(bytes) + 1;
    if (axis == 0 || !map.isIm2col) map.box[axis] = kBoxBits[axis].get(bytes) + 1;
  }
  for (unsigned i = 0; i < map.strides.size(); ++i) {
    const std::uint64_t high = kHighStrideBits[i].get(bytes) << kLowStrideBits.width;
    map.strides[i] = (high | kLowStrideBits[i].get(bytes)) * kTensorGranule;
  }
  if (!map.isIm2col) return map;
  map.pixels = kPixelBits.get(bytes) + 1;
  for (unsigned i = 0; i < map.rank - 2; ++i) {
    map.lowerCorner[i] = MapBits{kLowerCornerAt, map.bitsPerPixelAxis()}[i].getSigned(bytes);
    map.upperCorner[i] = MapBits{kUpperCornerAt, map.bitsPerPixelAxis()}[i].getSigned(bytes);
  }
  return map;
}

std::optional<TensorMap> TensorMap::decode(ByteView bytes) {
  const std::optional<TensorMap> map = readFields(bytes);
  if (!map) return std::nullopt;
  std::array<std::uint8_t, kTensorMapBytes> again;
  map->encode(again);
  kTuningBit.set(again, kTuningBit.get(bytes));
  return std::memcmp(again.data(), bytes.data(), kUsedTensorMapBytes) == 0 ? map : std::nullopt;
}

void TensorMap::encode(TensorMapBytes bytes) const {
  std::ranges::fill(bytes, 0);
  kAddressBits.set(bytes, address);
  kIm2colBit.set(bytes, isIm2col);
  kLastAxisBits.set(bytes, rank - 1);
  replaceField(bytes, TensorMapField::ElementType, 0,
               std::ranges::find(kElementsOfPtx, element) - kElementsOfPtx.begin());
  kInterleaveBits.set(bytes, interleave);
  kSwizzleBits.set(bytes, swizzle);
  kNanBit.set(bytes, fillsWithNan);
  kPromotionBits.set(bytes, l2Promotion);
  for (unsigned axis = 0; axis < kMostAxes; ++axis) {
    replaceField(bytes, TensorMapField::Size, axis, sizes[axis]);
    replaceField(bytes, TensorMapField::ElementStride, axis, elementStrides[axis]);
    replaceField(bytes, TensorMapField::Box, axis, box[axis]);
    if (axis < strides.size()) replaceField(bytes, TensorMapField::Stride, axis, strides[axis]);
  }
  kBoxByteBits.set(bytes, nominalBoxBytes());
  kPatternByteBits.set(bytes, swizzle != 0 ? 8 * swizzleSpan() : kTensorGranule);
  if (!isIm2col) return;
  kPixelBits.set(bytes, pixels - 1);
  for (unsigned i = 0; i < rank - 2; ++i) {
    MapBits{kLowerCornerAt, bitsPerPixelAxis()}[i].set(bytes, lowerCorner[i]);
    MapBits{kUpperCornerAt, bitsPerPixelAxis()}[i].set(bytes, upperCorner[i]);
  }
}

TensorMap TensorMap::read(schema::TensorMap::Reader stored) {
  TensorMap map;
  map.address = stored.getAddress();
  map.element = static_cast<Element>(stored.getType());
  map.rank = stored.getSizes().size();
  readAsManyAsFit(stored.getSizes(), map.sizes);
  readAsManyAsFit(stored.getStrides(), map.strides);
  readAsManyAsFit(stored.getBox(), map.box);
  readAsManyAsFit(stored.getElementStrides(), map.elementStrides);
  map.interleave = stored.getInterleave();
  map.swizzle = stored.getSwizzle();
  map.l2Promotion = stored.getL2Promotion();
  map.fillsWithNan = stored.getFillsWithNan();
  map.isIm2col = stored.getPixels() != 0;
  if (map.isIm2col) map.pixels = stored.getPixels();
  readAsManyAsFit(stored.getLowerCorner(), map.lowerCorner);
  readAsManyAsFit(stored.getUpperCorner(), map.upperCorner);
  return map;
}

void TensorMap::store(schema::TensorMap::Builder stored) const {
  stored.setAddress(address);
  stored.setType(static_cast<std::uint8_t>(element));
  stored.setSizes({sizes.data(), rank});
  stored.setStrides({strides.data(), rank - 1});
  stored.setBox({box.data(), isIm2col ? 1 : rank});
  stored.setElementStrides({elementStrides.data(), rank});
  stored.setInterleave(interleave);
  stored.setSwizzle(swizzle);
  stored.setL2Promotion(l2Promotion);
  stored.setFillsWithNan(fillsWithNan);
  if (!isIm2col) return;
  stored.setPixels(pixels);
  stored.setLowerCorner({lowerCorner.data(), rank - 2});
  stored.setUpperCorner({upperCorner.data(), rank - 2});
}

bool wouldBeMisread(const TensorMap& meant, ByteView bytes) {
  const std::optional<TensorMap> decoded = TensorMap::decode(bytes);
  return decoded && *decoded != meant;
}

bool hasMisreadTensorMaps(const Notes& notes) {
  bool found = false;
  notes.forEachNote([&](schema::Note::Reader note) {
    if (!note.isTensorMap()) return;
    found |= wouldBeMisread(TensorMap::read(note.getTensorMap()), view(note.getTensorMap().getBytes()));
  });
  return found;
}

}  // namespace rewarp
