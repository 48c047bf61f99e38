#include "replayer/simulator/machine/transfers.h"

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/container/blocking.h"
#include "format/model/value_steps.h"

namespace rewarp::cpu {
namespace {

// Bytes move in pieces of at most this size, which bounds the buffers of callers.
constexpr std::uint64_t kPieceBytes = kMiB;

}  // namespace

// A fault must come before any byte moves, and before a damaged extent is walked row by row.
Region Transfers::regionOf(Place place, Extent extent) const {
  if (place.getKind() == schema::Place::Kind::ARRAY) return images_.regionOf(place, extent);
  const Region region = Region::of(place, extent);
  if (deviceReaches(place.getKind())) memory_.forEachPiece(region.span(), [](auto) {});
  return region;
}

void Transfers::readRun(Place from, Range run, const ByteSink& sink) {
  if (deviceReaches(from.getKind())) return memory_.forEachPiece(run, sink);
  if (liveHost_) return sink({pointerTo(run.begin), run.size()});
  Bytes buffer(run.size());
  pageable_.read(run.begin, buffer);
  sink(buffer);
}

void Transfers::writeRun(Place to, std::uint64_t address, ByteView bytes) {
  if (deviceReaches(to.getKind())) {
    return memory_.forEachPiece(Range::sized(address, bytes.size()), [&](std::span<std::uint8_t> piece) {
      std::memmove(piece.data(), bytes.data(), piece.size());
      bytes = bytes.subspan(piece.size());
    });
  }
  if (liveHost_) {
    std::memmove(pointerTo(address), bytes.data(), bytes.size());
  } else {
    pageable_.write(address, bytes);
  }
}

void Transfers::read(Place from, Extent extent, const ByteSink& sink) {
  regionOf(from, extent).forEachRun([&](Range run) {
    for (std::uint64_t size = 0; !run.empty(); run.begin += size) {
      readRun(from, Range::sized(run.begin, size = std::min(run.size(), kPieceBytes)), sink);
    }
  });
}

void Transfers::write(Place to, Extent extent, const Source& source) {
  const Region region = regionOf(to, extent);
  std::uint64_t done = 0;
  source([&](ByteView bytes) {
    if (bytes.size() > region.size() - done) fail(Status::BadFile, "the trace has more bytes for a copy than it takes");
    while (!bytes.empty()) {
      const std::uint64_t row = done / region.width;
      const std::uint64_t column = done % region.width;
      const auto size = std::min<std::uint64_t>(bytes.size(), region.width - column);
      writeRun(to, region.startOfRow(row) + column, bytes.first(size));
      bytes = bytes.subspan(size);
      done += size;
    }
  });
  if (done != region.size()) fail(Status::BadFile, "the trace has fewer bytes for a copy than it takes");
}

void Transfers::copy(schema::Copy::Reader copy, const Source& staged) {
  if (copy.getFrom().getKind() == schema::Place::Kind::STAGED && staged)
    return write(copy.getTo(), copy.getExtent(), staged);
  write(copy.getTo(), copy.getExtent(), [&](const ByteSink& sink) { read(copy.getFrom(), copy.getExtent(), sink); });
}

void Transfers::fill(schema::Fill::Reader fill) {
  const std::uint32_t size = fill.getElementSize();
  if (size != 1 && size != 2 && size != 4)
    fail(Status::BadFile, "the trace fills memory with elements of {}", counted(size, "byte"));
  const std::uint64_t total = regionOf(fill.getTo(), fill.getExtent()).size();
  Bytes pattern(std::min(total, 64 * kKiB));
  for (std::size_t at = 0; at < pattern.size(); ++at) pattern[at] = fill.getValue() >> 8 * (at & (size - 1));
  write(fill.getTo(), fill.getExtent(), [&](const ByteSink& sink) {
    for (std::uint64_t done = 0; done < total; done += pattern.size()) {
      sink(ByteView(pattern).first(std::min<std::uint64_t>(pattern.size(), total - done)));
    }
  });
}

bool Transfers::tryStep(schema::ValueStep::Reader step, HostStores* hostStores) {
  const bool writes = step.getAction() == schema::ValueStep::Action::WRITE;
  std::uint64_t value = writes ? step.getValue() : 0;
  auto* bytes = reinterpret_cast<std::uint8_t*>(&value);
  memory_.forEachPiece(rangeOf(step), [&](std::span<std::uint8_t> piece) {
    if (writes) {
      std::memcpy(piece.data(), bytes, piece.size());
      if (hostStores != nullptr) hostStores->addIfOnHost(step.getAddress(), piece.data(), {bytes, piece.size()});
    } else {
      std::memcpy(bytes, piece.data(), piece.size());
    }
    bytes += piece.size();
  });
  return writes || endsWait(step, value);
}

}  // namespace rewarp::cpu
