// Tensor maps: the 128 bytes that tell the tensor memory accelerator of a tensor, and of the box that one copy moves.
//
// CUDA calls the bytes opaque. But programs copy them freely, and kernels build them field by field, so nothing short
// of the bytes tells which map a copy uses. The layout here was measured on sm_90. Two things keep another layout from
// being misread: bytes with a bit that it does not explain are refused, and a trace has notes of what the driver made
// of its arguments, which must agree with it.
#pragma once

#include <optional>

#include "format/container/notes.h"

namespace rewarp {

constexpr std::size_t kTensorMapBytes = 128;
// The hardware reads only the first half.
constexpr std::size_t kUsedTensorMapBytes = 64;
constexpr std::size_t kTensorMapAlignment = 64;
// Tensors, their rows and swizzles are made of so many bytes.
constexpr std::uint64_t kTensorGranule = 16;

using TensorMapBytes = std::span<std::uint8_t, kTensorMapBytes>;

// What a map says, in the terms of cuTensorMapEncodeTiled. Axis 0 is the innermost.
struct TensorMap {
  static constexpr unsigned kMostAxes = 5;
  // As CUtensorMapDataType.
  enum class Element : std::uint8_t { U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz };

  // From the used bytes. Nothing if a field has a value that sm_90 lacks. Bits outside the fields are ignored.
  static std::optional<TensorMap> readFields(ByteView bytes);
  // The same, but nothing if any such bit is set.
  static std::optional<TensorMap> decode(ByteView bytes);
  // The bytes that the driver gives.
  void encode(TensorMapBytes bytes) const;

  static TensorMap read(schema::TensorMap::Reader stored);
  void store(schema::TensorMap::Builder stored) const;

  bool operator==(const TensorMap&) const = default;
  bool isFloating() const { return element >= Element::F16; }
  unsigned elementBytes() const;
  // What one step along axis 0 covers: an element, or the channels that are interleaved.
  unsigned unitBytes() const { return interleave != 0 ? interleave * kTensorGranule : elementBytes(); }
  // Of the address and the strides.
  std::uint64_t alignment() const { return std::max<std::uint64_t>(unitBytes(), kTensorGranule); }
  // The bytes within which a swizzle moves granules.
  unsigned swizzleSpan() const { return kTensorGranule << swizzle; }
  // The bytes of a box, as the driver counts them.
  std::uint64_t nominalBoxBytes() const;
  // The axes along which im2col's pixels lie are `rank - 2` from this one on. It packs their numbers into so many bits.
  unsigned firstPixelAxis() const { return interleave != 0 ? 0 : 1; }
  unsigned bitsPerPixelAxis() const { return 16 / (rank - 2); }

  std::uint64_t address = 0;
  Element element{};
  unsigned rank = 1;
  std::array<std::uint64_t, kMostAxes> sizes{1, 1, 1, 1, 1};
  std::array<std::uint64_t, kMostAxes - 1> strides{};       // in bytes, from axis 1 on
  std::array<std::uint32_t, kMostAxes> box{1, 1, 1, 1, 1};  // im2col has only the first: its channels per pixel
  std::array<std::uint32_t, kMostAxes> elementStrides{1, 1, 1, 1, 1};
  unsigned interleave = 0;  // these three as the driver's enums
  unsigned swizzle = 0;
  unsigned l2Promotion = 0;
  bool fillsWithNan = false;

  bool isIm2col = false;
  std::uint32_t pixels = 1;
  std::array<std::int32_t, kMostAxes - 2> lowerCorner{};
  std::array<std::int32_t, kMostAxes - 2> upperCorner{};
};

// The fields of `tensormap.replace`.
enum class TensorMapField : std::uint8_t {
  Address,
  LastAxis,
  Box,
  Size,
  Stride,
  ElementStride,
  ElementType,
  Interleave,
  Swizzle,
  Fill,
};

// As that instruction does it: the value has PTX's coding, and loses the bits that do not fit. The axis must be there.
void replaceField(TensorMapBytes bytes, TensorMapField field, unsigned axis, std::uint64_t value);

// Whether the bytes that a driver made of `meant` would be taken for another map.
bool wouldBeMisread(const TensorMap& meant, ByteView bytes);
// The same, for any that a trace has noted.
bool hasMisreadTensorMaps(const Notes& notes);

}  // namespace rewarp
