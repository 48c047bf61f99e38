#include "replayer/engines/gpu/tensor_maps.h"

#include <algorithm>

#include "format/model/tensor_map.h"

namespace rewarp {
namespace {

// Maps are aligned in the constant bank, where parameters start at a multiple of this only.
constexpr std::size_t kParameterAlignment = 16;
constexpr std::uint64_t kMostRows = 1 << 20;

struct Axis {
  std::uint64_t stride;
  std::uint64_t count;
};

void addRows(RangeSet& bytes, Range row, std::span<const Axis> axes) {
  if (axes.empty()) return bytes.add(row);
  for (std::uint64_t i = 0; i < axes.back().count; ++i) {
    addRows(bytes, Range::sized(row.begin + i * axes.back().stride, row.size()), axes.first(axes.size() - 1));
  }
}

void addTensor(RangeSet& bytes, const TensorMap& map, const std::function<bool(Range)>& isMemory) {
  if (map.address % kTensorGranule != 0 || map.box[0] * map.elementBytes() < kTensorGranule) return;
  std::uint64_t width = map.unitBytes() * map.sizes[0];
  std::uint64_t span = width;
  std::uint64_t rows = 1;
  std::vector<Axis> all;
  for (unsigned axis = 1; axis < map.rank; ++axis) all.push_back({map.strides.at(axis - 1), map.sizes.at(axis)});
  // So that the axes of a transposed tensor join into long rows too, and rows come in rising order.
  std::ranges::sort(all, {}, &Axis::stride);
  std::vector<Axis> axes;
  for (const Axis axis : all) {
    std::uint64_t reach = 0;
    if (__builtin_mul_overflow(axis.stride, axis.count - 1, &reach) || __builtin_add_overflow(span, reach, &span))
      return;
    if (axes.empty() && axis.stride <= width) {
      width = span;
    } else if (reach != 0) {
      rows = std::min(rows * axes.emplace_back(axis).count, kMostRows);
    }
  }
  if (!isMemory(Range::sized(map.address, span))) return;
  if (rows < kMostRows) {
    addRows(bytes, Range::sized(map.address, width), axes);
  } else {
    bytes.add(Range::sized(map.address, span));
  }
}

}  // namespace

RangeSet bytesOfTensorMaps(ByteView parameters, const std::function<bool(Range)>& isMemory) {
  RangeSet bytes;
  for (std::size_t at = 0; at + kUsedTensorMapBytes <= parameters.size(); at += kParameterAlignment) {
    if (const auto map = TensorMap::readFields(parameters.subspan(at))) addTensor(bytes, *map, isMemory);
  }
  return bytes;
}

}  // namespace rewarp
