#include "replayer/engines/gpu/transfers.h"

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/container/blocking.h"
#include "replayer/core/engine.h"

namespace rewarp {
namespace {

using PlaceKind = schema::Place::Kind;

constexpr std::uint64_t kBufferBytes = 8 * kMiB;

std::uint64_t packedSize(schema::Extent::Reader extent) {
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(extent.getWidth(), extent.getHeight(), &size) ||
      __builtin_mul_overflow(size, extent.getDepth(), &size)) {
    fail(Status::BadFile, "the trace has a copy of impossible size");
  }
  return size;
}

}  // namespace

std::uint64_t Transfers::actualAddress(Range recorded) const {
  if (const auto global = translation_.find(recorded)) return *global;
  if (memory_.isBacked(recorded)) return recorded.begin;
  throw DeviceFault(
      fmt::format("use of {} at {:#x}, which are not allocated,", counted(recorded.size(), "byte"), recorded.begin));
}

// The largest box that starts there, is contiguous when packed, and fits the buffer.
Transfers::Box Transfers::boxAt(Extent extent, std::uint64_t packedOffset) {
  const std::uint64_t width = extent.getWidth();
  const std::uint64_t height = extent.getHeight();
  Box box{packedOffset % width, packedOffset / width % height, packedOffset / width / height};
  box.width = std::min(width - box.x, kBufferBytes);
  if (box.width == width) box.height = std::min(height - box.y, kBufferBytes / width);
  if (box.width == width && box.height == height)
    box.depth = std::min(extent.getDepth() - box.z, kBufferBytes / width / height);
  return box;
}

CUDA_MEMCPY3D Transfers::side(Place place, Extent extent, const Box& box) const {
  CUDA_MEMCPY3D copy{};
  copy.WidthInBytes = box.width;
  copy.Height = box.height;
  copy.Depth = box.depth;
  if (place.getKind() == PlaceKind::ARRAY) {
    const auto origin = place.getOrigin();
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = arrays_.find(place.getArray());
    copy.srcXInBytes = origin.getX() + box.x;
    copy.srcY = origin.getY() + box.y;
    copy.srcZ = origin.getZ() + box.z;
    return copy;
  }
  const Region region = Region::of(place, extent);
  const std::uint64_t start = deviceReaches(place.getKind()) ? actualAddress(region.span()) : region.address;
  copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = start + (box.z * region.rows + box.y) * region.pitch + box.x;
  copy.srcPitch = region.isLinear() ? box.width : region.pitch;
  copy.srcHeight = region.depth == 1 ? box.height : region.rows;
  return copy;
}

void Transfers::enqueue(const CUDA_MEMCPY3D& from, const CUDA_MEMCPY3D& to, CUstream stream) const {
  // The plain call has no limit on pitch.
  if (from.Height == 1 && from.Depth == 1 && from.srcArray == nullptr && to.srcArray == nullptr) {
    return gpu_.check(driver_.cuMemcpyAsync(to.srcDevice, from.srcDevice, from.WidthInBytes, stream), "copy");
  }
  const CUDA_MEMCPY3D copy = copyBetween(from, to);
  gpu_.check(driver_.cuMemcpy3DAsync(&copy, stream), "copy");
}

void Transfers::move(Place place, Extent extent, const Box& box, std::span<std::uint8_t> packed, bool toPlace) {
  const CUDA_MEMCPY3D there = side(place, extent, box);
  const Region region{there.srcDevice, box.width, box.height, box.depth, there.srcPitch, there.srcHeight};
  if (deviceReaches(place.getKind()) && (there.srcArray != nullptr || !memory_.isOnHost(region.span()))) {
    CUDA_MEMCPY3D here{};
    here.srcMemoryType = CU_MEMORYTYPE_HOST;
    here.srcHost = packed.data();
    here.srcDevice = addressOf(packed.data());
    here.srcPitch = here.WidthInBytes = box.width;
    here.srcHeight = here.Height = box.height;
    here.Depth = box.depth;
    if (toPlace) {
      enqueue(here, there, stream_);
    } else {
      enqueue(there, here, stream_);
    }
    return gpu_.check(driver_.cuStreamSynchronize(stream_), "copy");
  }
  region.forEachRun([&](Range run) {
    const auto part = packed.first(run.size());
    packed = packed.subspan(run.size());
    const bool pageable = !deviceReaches(place.getKind());
    if (pageable && toPlace) {
      pageable_.write(run.begin, part);
    } else if (pageable) {
      pageable_.read(run.begin, part);
    } else if (toPlace) {
      std::memcpy(pointerTo(run.begin), part.data(), part.size());
    } else {
      std::memcpy(part.data(), pointerTo(run.begin), part.size());
    }
  });
}

void Transfers::read(Place from, Extent extent, const ByteSink& sink) {
  Bytes buffer;
  for (std::uint64_t done = 0; done < packedSize(extent); done += buffer.size()) {
    const Box box = boxAt(extent, done);
    buffer.resize(box.size());
    move(from, extent, box, buffer, false);
    translation_.toRecorded(buffer);
    sink(buffer);
  }
}

void Transfers::write(Place to, Extent extent, const Source& source) {
  Bytes buffer;
  std::uint64_t done = 0;
  source([&](ByteView bytes) {
    while (!bytes.empty()) {
      if (done == packedSize(extent)) fail(Status::BadFile, "the trace has more bytes for a copy than it takes");
      const Box box = boxAt(extent, done);
      buffer.reserve(box.size());
      const std::size_t taken = std::min(bytes.size(), box.size() - buffer.size());
      append(buffer, bytes.first(taken));
      bytes = bytes.subspan(taken);
      if (buffer.size() < box.size()) return;
      translation_.toActual(buffer);
      move(to, extent, box, buffer, true);
      done += buffer.size();
      buffer.clear();
    }
  });
  if (done != packedSize(extent)) fail(Status::BadFile, "the trace has fewer bytes for a copy than it takes");
}

void Transfers::describe(Range range, schema::Copy::Builder copy) const {
  copy.initTo().setKind(translation_.find(range) || memory_.isBacked(range) ? PlaceKind::DEVICE : PlaceKind::PAGEABLE);
  copy.getTo().setAddress(range.begin);
  copy.initExtent().setWidth(range.size());
}

Bytes Transfers::read(Range range) {
  Draft<schema::Copy> copy;
  describe(range, copy.root());
  Bytes bytes;
  bytes.reserve(range.size());
  read(copy.reader().getTo(), copy.reader().getExtent(), [&](ByteView piece) { append(bytes, piece); });
  return bytes;
}

void Transfers::write(Range range, const Source& source) {
  Draft<schema::Copy> copy;
  describe(range, copy.root());
  write(copy.reader().getTo(), copy.reader().getExtent(), source);
}

void Transfers::moveAsIs(Range range, std::span<std::uint8_t> bytes, bool toDevice) {
  Draft<schema::Copy> copy;
  describe(range, copy.root());
  move(copy.reader().getTo(), copy.reader().getExtent(), {.width = range.size()}, bytes, toDevice);
}

void Transfers::startCopy(schema::Copy::Reader copy, CUstream stream) {
  const Extent extent = copy.getExtent();
  if (!deviceReaches(copy.getFrom().getKind()) || !deviceReaches(copy.getTo().getKind())) {
    return write(copy.getTo(), extent, [&](const ByteSink& sink) { read(copy.getFrom(), extent, sink); });
  }
  const Box whole{0, 0, 0, extent.getWidth(), extent.getHeight(), extent.getDepth()};
  enqueue(side(copy.getFrom(), extent, whole), side(copy.getTo(), extent, whole), stream);
}

void Transfers::fill(const RangeSet& bytes, std::uint8_t value) const {
  for (const Range range : bytes.ranges())
    gpu_.check(driver_.cuMemsetD8Async(actualAddress(range), value, range.size(), stream_), "fill memory");
  gpu_.check(driver_.cuStreamSynchronize(stream_), "fill memory");
}

void Transfers::startFill(schema::Fill::Reader fill, CUstream stream) const {
  const Region region = Region::of(fill.getTo(), fill.getExtent());
  const CUdeviceptr to = actualAddress(region.span());
  const auto start = [&](auto linear, auto pitched, auto value) {
    const std::size_t width = region.width / sizeof value;
    gpu_.check(region.isLinear() ? linear(to, value, width, stream)
                                 : pitched(to, region.pitch, value, width, region.height, stream),
               "fill memory");
  };
  switch (fill.getElementSize()) {
    case 1:
      return start(driver_.cuMemsetD8Async, driver_.cuMemsetD2D8Async, static_cast<std::uint8_t>(fill.getValue()));
    case 2:
      return start(driver_.cuMemsetD16Async, driver_.cuMemsetD2D16Async, static_cast<std::uint16_t>(fill.getValue()));
    case 4:
      return start(driver_.cuMemsetD32Async, driver_.cuMemsetD2D32Async, fill.getValue());
    default:
      fail(Status::BadFile, "the trace fills memory with elements of {}", counted(fill.getElementSize(), "byte"));
  }
}

}  // namespace rewarp
