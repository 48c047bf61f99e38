#include "replayer/debug/arrays.h"

#include <fmt/format.h>

#include "replayer/debug/expression.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kBytesOfRead = 8 * kMiB;

// A trace may claim any shape.
bool fitsItsBytes(const Array& array, std::uint64_t bytes) {
  const std::uint64_t room = bytes / array.type.size();
  if (!array.strides.empty() && array.strides.size() != array.shape.size()) return false;
  std::uint64_t count = 1;
  std::uint64_t last = 0;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (__builtin_mul_overflow(count, array.shape[axis], &count)) return false;
    std::uint64_t reach = 0;
    if (array.strides.empty() || count == 0) continue;
    if (__builtin_mul_overflow(array.shape[axis] - 1, array.strides[axis], &reach) || reach >= room) return false;
    last += reach;
  }
  return count == 0 || (count <= room && last < room);
}

// The type of all members, as in a float4; or else words, or bytes.
ValueType componentOf(const DataType& type) {
  const ValueType words = ValueType::of(Scalar::Kind::Bits, type.size() % 4 == 0 ? 4 : 1);
  if (type.members.empty()) return words;
  const ValueType first = ValueType::of(*type.members.front().type);
  const auto isLikeFirst = [&](const DataType::Member& member) {
    const ValueType own = ValueType::of(*member.type);
    return own.isScalar() && own.scalar == first.scalar && own.pointers == first.pointers && member.bitCount == 0;
  };
  const bool isVector =
      std::ranges::all_of(type.members, isLikeFirst) && type.members.size() * first.size() == type.size();
  return isVector ? first : words;
}

std::vector<std::uint64_t> indexAt(const std::vector<std::uint64_t>& shape, std::uint64_t place) {
  std::vector<std::uint64_t> index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; place /= shape[axis]) index[axis] = place % shape[axis];
  return index;
}

void gatherElements(const Array& array, ByteView bytes, const ByteSink& sink) {
  const std::uint64_t size = array.type.size();
  std::vector<std::uint64_t> index(array.shape.size());
  Bytes some;
  for (std::uint64_t left = array.count(); left > 0; --left) {
    append(some, bytes.subspan(array.addressOf(index) - array.address, size));
    for (std::size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < array.shape[axis]) break;
      index[axis] = 0;
    }
    if (some.size() >= kBytesOfRead || left == 1) sink(std::exchange(some, {}));
  }
}

}  // namespace

std::uint64_t Array::count() const {
  std::uint64_t product = 1;
  for (const std::uint64_t extent : shape) product *= extent;
  return product;
}

std::string Array::indexOf(std::uint64_t place) const {
  return fmt::format("[{}]", fmt::join(indexAt(shape, place), ", "));
}

std::uint64_t Array::addressOf(std::span<const std::uint64_t> index) const {
  std::uint64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    offset = strides.empty() ? offset * shape[axis] + index[axis] : offset + strides[axis] * index[axis];
  return address + offset * type.size();
}

std::uint64_t Array::addressOf(std::uint64_t place) const { return addressOf(indexAt(shape, place)); }

Array arrayOf(const Block& tensor) {
  const ValueType type = ValueType::of(tensor.type);
  Array array{type, tensor.bytes.begin, tensor.shape, tensor.strides, &tensor};
  if (partOf(tensor.type) != tensor.type) {
    array.shape.push_back(2);
    for (std::uint64_t& stride : array.strides) stride *= 2;
    if (!array.strides.empty()) array.strides.push_back(1);
  }
  if (type.scalar->kind != Scalar::Kind::Bits && fitsItsBytes(array, tensor.bytes.size())) return array;
  return {type, tensor.bytes.begin, {tensor.bytes.size() / type.size()}, {}, &tensor};
}

Value valueOf(const Block& tensor) {
  const ValueType type = ValueType::of(tensor.type);
  return {type, 0, tensor.bytes.begin, tensor.bytes.size() / type.size(), &tensor};
}

Array arrayOf(const Scope& scope, const Value& value, bool ignoresTensors) {
  if (value.tensor != nullptr) return arrayOf(*value.tensor);
  value.requireAvailable();
  const bool isWord = value.type.isScalar() && value.address &&
                      roundDown(*value.address, cpu::kAreaBytes) == cpu::kParameterWindow && !value.count &&
                      scope.replay.tensorAt(scope.load(value).bits) != nullptr;
  if (value.count || (value.address && value.type.pointers == 0 && !isWord)) return numbersIn(value);
  const ValueType bytes = ValueType::of(Scalar::Kind::Bits, 1);
  const Value first = objectOf(scope, scope.load(value), bytes);
  Array array{first.type, *first.address};
  Range extent = scope.replay.extentAround(array.address);
  if (const Block* tensor = scope.replay.tensorAt(array.address);
      tensor != nullptr && tensor->bytes.holds(array.address)) {
    const ValueType own = ValueType::of(tensor->type);
    if (array.type == bytes) array.type = own;
    if (!ignoresTensors && array.type == own && array.address == tensor->bytes.begin) return arrayOf(*tensor);
    if (!ignoresTensors) extent = tensor->bytes;
  }
  if (roundDown(array.address, cpu::kAreaBytes) == cpu::kSharedWindow)
    extent = Range::sized(cpu::kSharedWindow, scope.liveThread().block->shared.size());
  if (!extent.holds(array.address))
    fail(Status::Usage, "{} is not allocated at this moment", describeAddress(array.address));
  array.shape = {(extent.end - array.address) / array.type.size()};
  return array;
}

Array numbersIn(const Value& object) {
  if (object.bitCount != 0)
    return {ValueType::of(Scalar::Kind::Bits, 1), *object.address, {(object.firstBit + object.bitCount + 7U) / 8}};
  Array array{object.type, *object.address};
  if (object.count) array.shape.push_back(*object.count);
  while (!array.type.isScalar()) {
    const DataType& type = *array.type.plain();
    if (type.kind == DataType::Kind::Array) {
      array.shape.push_back(type.count);
      array.type = ValueType::of(*type.target);
    } else {
      array.type = componentOf(type);
      array.shape.push_back(type.size() / array.type.size());
    }
  }
  if (array.shape.empty()) array.shape = {1};
  if (!fitsItsBytes(array, cpu::kAreaBytes * sizeof(std::uint64_t))) fail(Status::Usage, "the array is too large");
  array.type = {array.type.scalar, array.type.pointers};
  return array;
}

void readElements(const Scope& scope, const Array& array, const ByteSink& sink) {
  if (array.count() == 0) return;
  const Range all{array.address, array.addressOf(array.count() - 1) + array.type.size()};
  const auto read = [&](Range range) { return scope.replay.read(scope.placeOf(range.clippedTo(all))); };
  read({all.end - 1, all.end});
  if (!array.strides.empty()) return gatherElements(array, read(all), sink);
  for (std::uint64_t at = all.begin; at < all.end; at += kBytesOfRead) sink(read(Range::sized(at, kBytesOfRead)));
}

}  // namespace rewarp::debug
