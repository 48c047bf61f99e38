#include "replayer/simulator/instructions/tensor_box.h"

#include <fmt/core.h>

#include "format/base/words.h"
#include "replayer/simulator/machine/kernel.h"

namespace rewarp::cpu {
namespace {

using Coordinates = std::array<std::int64_t, TensorMap::kMostAxes>;

// The swizzle takes its pattern from the bits of the address from here on.
constexpr unsigned kSwizzleLineShift = 7;

// How many steps a tiled box takes along an axis.
std::uint32_t stepsAlong(const TensorMap& map, unsigned axis) {
  if (map.interleave == 0 && axis == 0) return map.box[0];
  if (map.interleave != 0 && axis == map.rank - 2) return 1;
  return (map.box[axis] + map.elementStrides[axis] - 1) / map.elementStrides[axis];
}

std::uint32_t unitsPerRow(const TensorMap& map) { return map.isIm2col && map.interleave != 0 ? 1 : stepsAlong(map, 0); }

std::uint64_t rowsOf(const TensorMap& map) {
  std::uint64_t rows = map.pixels;
  for (unsigned axis = 1; axis < map.rank && !map.isIm2col; ++axis) rows *= stepsAlong(map, axis);
  return rows;
}

// A row that is narrower than its swizzle still takes all of it.
std::uint32_t pitchOf(const TensorMap& map) {
  return map.swizzle != 0 && map.interleave == 0 ? map.swizzleSpan() : unitsPerRow(map) * map.unitBytes();
}

std::int64_t endOfPixels(const TensorMap& map, unsigned index) {
  return static_cast<std::int64_t>(map.sizes[map.firstPixelAxis() + index]) + map.upperCorner[index];
}

// Goes through the rows of one box, and cuts them into pieces.
class BoxWalk {
 public:
  explicit BoxWalk(const TensorBox& box) : box_(box), map_(box.map), shared_(box.shared) {
    std::ranges::copy(box.start, at_.begin());
    // A store is cut off only at a granule, so it may write behind the end of a row.
    const std::uint64_t bytes = map_.sizes[0] * unit_;
    width_ = static_cast<std::int64_t>((box.stores ? roundUp(bytes, kTensorGranule) : bytes) / unit_);
    if (map_.isIm2col) unpackOffsets();
  }

  std::vector<CopyPiece> run() && {
    const std::uint64_t rows = rowsOf(map_);
    const std::uint32_t pitch = pitchOf(map_);
    pieces_.reserve(rows);
    for (std::uint64_t row = 0; row < rows; ++row, shared_ += pitch) {
      addRow();
      if (map_.isIm2col) {
        stepToNextPixel();
      } else {
        stepToNextRow();
      }
    }
    return std::move(pieces_);
  }

 private:
  // The offsets travel in 16 bits. One that is too large loses its high bits, or of three runs over into the next.
  void unpackOffsets() {
    const unsigned bits = map_.bitsPerPixelAxis();
    std::uint32_t packed = 0;
    const std::uint32_t kept = map_.rank == 4 ? UINT8_MAX : UINT16_MAX;
    for (unsigned i = 0; i < map_.rank - 2; ++i) packed += (box_.pixelOffsets[i] & kept) << i * bits;
    for (unsigned i = 0; i < map_.rank - 2; ++i)
      offsets_[map_.firstPixelAxis() + i] = (packed >> i * bits) % (1U << bits);
  }

  void stepToNextRow() {
    for (unsigned axis = 1; axis < map_.rank; ++axis) {
      if (map_.interleave != 0 && axis == map_.rank - 2) continue;
      at_[axis] += map_.elementStrides[axis];
      if (at_[axis] - box_.start[axis] < map_.box[axis]) return;
      at_[axis] = box_.start[axis];
    }
  }

  void stepToNextPixel() {
    for (unsigned i = 0; i < map_.rank - 2; ++i) {
      const unsigned axis = map_.firstPixelAxis() + i;
      at_[axis] += map_.elementStrides[axis];
      if (at_[axis] < endOfPixels(map_, i)) return;
      at_[axis] = map_.lowerCorner[i];
    }
    at_[map_.rank - 1] += map_.elementStrides[map_.rank - 1];
  }

  void addRow() {
    std::uint64_t row = map_.address;
    for (unsigned axis = 1; axis < map_.rank; ++axis) {
      const auto index = static_cast<std::uint64_t>(at_[axis] + offsets_[axis]);
      if (index >= map_.sizes[axis]) return addBytes(shared_, std::nullopt, units_ * unit_);
      row += index * map_.strides[axis - 1];
    }
    const std::int64_t first = at_[0] + offsets_[0];
    const std::int64_t stride = map_.interleave != 0 ? map_.elementStrides[0] : 1;
    if (stride == 1) return addUnits(shared_, row, first, units_);
    for (std::int64_t i = 0; i < units_; ++i) addUnits(shared_ + i * unit_, row, first + i * stride, 1);
  }

  void addUnits(std::uint64_t shared, std::uint64_t row, std::int64_t first, std::int64_t count) {
    const std::int64_t begin = std::clamp<std::int64_t>(-first, 0, count);
    const std::int64_t end = std::clamp(width_ - first, begin, count);
    addBytes(shared, std::nullopt, begin * unit_);
    addBytes(shared + begin * unit_, row + (first + begin) * unit_, (end - begin) * unit_);
    addBytes(shared + end * unit_, std::nullopt, (count - end) * unit_);
  }

  // `shared` is the address before the swizzle.
  void addBytes(std::uint64_t shared, std::optional<std::uint64_t> global, std::uint32_t size) {
    if (box_.stores && !global) return;
    const std::uint32_t span = map_.swizzleSpan();
    for (std::uint32_t done = 0; done < size;) {
      const std::uint64_t at = shared + done;
      const std::uint32_t flip = (at >> kSwizzleLineShift) * kTensorGranule & (span - 1);
      CopyPiece piece{.to = at, .from = global.value_or(0) + done, .size = size - done};
      if (map_.swizzle != 0 && (at & (span - 1)) == 0 && piece.size >= span) {
        piece.size = span;
        piece.flip = global ? flip : 0;
      } else if (map_.swizzle != 0) {
        piece.size = std::min<std::uint32_t>(piece.size, kTensorGranule - at % kTensorGranule);
        piece.to ^= flip;
      }
      piece.given = global ? piece.size : 0;
      if (box_.stores) std::swap(piece.to, piece.from);
      add(piece);
      done += piece.size;
    }
  }

  void add(const CopyPiece& piece) {
    CopyPiece* last = pieces_.empty() ? nullptr : &pieces_.back();
    const bool follows = last != nullptr && last->flip == 0 && piece.flip == 0 && last->to + last->size == piece.to;
    if (follows && (piece.given == 0 || (last->given == last->size && last->from + last->size == piece.from))) {
      last->size += piece.size;
      last->given += piece.given;
    } else {
      pieces_.push_back(piece);
    }
  }

  const TensorBox& box_;
  const TensorMap& map_;
  const std::int64_t unit_ = map_.unitBytes();
  const std::int64_t units_ = unitsPerRow(map_);
  std::int64_t width_ = 0;  // of the tensor, in units
  std::uint64_t shared_;
  Coordinates at_{};
  Coordinates offsets_{};
  std::vector<CopyPiece> pieces_;
};

// What the driver would not have encoded, but `tensormap.replace` can make.
std::string problemOfMap(const TensorMap& map) {
  const std::uint32_t rowBytes = unitsPerRow(map) * map.unitBytes();
  if (rowBytes % kTensorGranule != 0)
    return fmt::format("its rows have {} bytes, which is no multiple of 16", rowBytes);
  if (rowBytes > pitchOf(map)) return fmt::format("its rows of {} bytes are wider than their swizzle", rowBytes);
  if (rowsOf(map) * rowBytes > kMaxSharedBytes) return "its box is larger than shared memory";
  if (map.fillsWithNan && !map.isFloating()) return "its map fills integers with NaN";
  return {};
}

}  // namespace

std::string TensorBox::problem() const {
  if (std::string found = problemOfMap(map); !found.empty()) return found;
  if (const std::int64_t bytes = std::int64_t{start[0]} * map.unitBytes(); bytes % kTensorGranule != 0) {
    return fmt::format("it starts {} into a row, which is no multiple of 16", counted(bytes, "byte"));
  }
  if (const std::int32_t least = std::ranges::min(start); stores && least < 0) {
    return fmt::format("it stores at the negative coordinate {}", least);
  }
  for (unsigned i = 0; map.isIm2col && i < map.rank - 2; ++i) {
    const unsigned axis = map.firstPixelAxis() + i;
    if (start[axis] < map.lowerCorner[i] || start[axis] >= endOfPixels(map, i)) {
      return fmt::format("it starts at {} on axis {}, outside its bounding box", start[axis], axis);
    }
    if (stores && (map.lowerCorner[i] < 0 || map.upperCorner[i] > 0)) {
      return "it stores to a bounding box that reaches outside the tensor";
    }
  }
  return {};
}

std::vector<CopyPiece> TensorBox::pieces() const { return BoxWalk(*this).run(); }

}  // namespace rewarp::cpu
