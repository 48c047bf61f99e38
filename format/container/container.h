// The framing of a trace file, as docs/format.md specifies it. Structs are stored as they lie in memory.
#pragma once

#include <bit>
#include <optional>

#include "format/base/file.h"
#include "format/base/hash.h"

namespace rewarp {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint32_t kFormatVersion = 2;
constexpr std::uint64_t kMaxChunkBytes = 64 * kMiB;
constexpr std::uint64_t kBlobBytes = kMiB;
constexpr std::uint64_t kInlinePayloadBytes = 512;

constexpr std::uint64_t kFileMagic = 0x0a1a0a0d54575289;     // \x89 R W T \r \n \x1a \n
constexpr std::uint64_t kSyncMarker = 0xc39a4b4843575bf1;    // \xf1 [ W C H K \x9a \xc3
constexpr std::uint64_t kTrailerMagic = 0x0a444e4554575289;  // \x89 R W T E N D \n

enum class ChunkKind : std::uint32_t {  // NOLINT(performance-enum-size): the stored width
  Header = 1,
  Operations = 2,
  Blob = 3,
  Notes = 4,
  DeviceRuns = 5,
  Ending = 6,
  Index = 7,
  LatestState = 8,
  BlockEvents = 9,
};

struct Preamble {
  std::uint64_t magic = kFileMagic;
  std::uint32_t version = 1;
  std::uint32_t minimumReader = 1;
  std::uint64_t checksum = 0;
};

struct ChunkHead {
  std::uint64_t marker = kSyncMarker;
  ChunkKind kind{};
  std::uint32_t storedSize = 0;
  std::uint64_t rawSize = 0;
  Key key{};  // a blob's hash; for operations, the first id and the count; for block events, 0 and the count
  std::uint64_t bodyChecksum = 0;
  std::uint64_t checksum = 0;
};

struct IndexEntry {
  std::uint64_t offset = 0;
  ChunkKind kind{};
  std::uint32_t storedSize = 0;
  Key key{};

  std::uint64_t end() const { return offset + sizeof(ChunkHead) + storedSize; }
  bool operator==(const IndexEntry&) const = default;
};

struct Trailer {
  std::uint64_t magic = kTrailerMagic;
  std::uint64_t indexOffset = 0;
  std::uint64_t checksum = 0;
};

static_assert(sizeof(Preamble) == 24 && sizeof(ChunkHead) == 56 && sizeof(IndexEntry) == 32 && sizeof(Trailer) == 24);

// Each fixed struct ends in the checksum of all that stands before it.
template <class Fixed>
std::uint64_t checksumOf(const Fixed& fixed) {
  return hash64(bytesOf(fixed).first(sizeof fixed - sizeof fixed.checksum));
}

template <class Fixed>
Fixed withChecksum(Fixed fixed) {
  fixed.checksum = checksumOf(fixed);
  return fixed;
}

// Nothing if the struct is cut short or fails its checksum.
template <class Fixed>
std::optional<Fixed> readFixed(const InputFile& file, std::uint64_t offset) {
  const Bytes bytes = file.read(offset, sizeof(Fixed));
  if (bytes.size() < sizeof(Fixed)) return std::nullopt;
  const auto fixed = loadUnaligned<Fixed>(bytes.data());
  return fixed.checksum == checksumOf(fixed) ? std::optional(fixed) : std::nullopt;
}

// `hurried` makes it larger, at several times the speed.
Bytes encodeChunk(ChunkKind kind, const Key& key, ByteView content, bool hurried = false);

// These throw Status::BadFile with the offset of what is wrong.
[[noreturn]] void damaged(const InputFile& file, std::uint64_t offset, const std::string& what);
Preamble readPreamble(const InputFile& file);
IndexEntry verifyChunk(const InputFile& file, std::uint64_t offset);
Bytes readChunk(const InputFile& file, std::uint64_t offset);

}  // namespace rewarp
