#include "format/container/container.h"

#include <zstd.h>

#include "format/base/error.h"
#include "format/container/limits.h"

namespace rewarp {
namespace {

struct StoredChunk {
  ChunkHead head;
  Bytes body;
};

StoredChunk readStored(const InputFile& file, std::uint64_t offset) {
  if (offset + sizeof(ChunkHead) > file.size()) damaged(file, offset, "the file is cut short");
  const auto head = readFixed<ChunkHead>(file, offset);
  if (!head || head->marker != kSyncMarker) damaged(file, offset, "a chunk's head fails its checksum");
  if (const std::uint64_t most = mostBytesOf(head->kind);
      head->rawSize > most || head->storedSize > ZSTD_compressBound(most)) {
    damaged(file, offset, fmt::format("a chunk is over the limit of {} MiB for its kind", most / kMiB));
  }
  if (offset + sizeof(ChunkHead) + head->storedSize > file.size()) {
    damaged(file, offset, "the file is cut short inside a chunk");
  }
  Bytes body = file.read(offset + sizeof(ChunkHead), head->storedSize);
  if (hash64(body) != head->bodyChecksum) damaged(file, offset, "a chunk fails its checksum");
  return {*head, std::move(body)};
}

// Bulk bytes must keep up with the program. Operations repeat with small changes, and a deep search finds the best
// match.
int levelFor(ChunkKind kind, bool hurried) {
  if (kind == ChunkKind::Blob) return hurried ? -1 : 1;
  return kind == ChunkKind::Operations && !hurried ? 9 : 3;
}

}  // namespace

void damaged(const InputFile& file, std::uint64_t offset, const std::string& what) {
  fail(Status::BadFile, "{} is damaged at offset {}: {}. `rewarp recover` keeps what is whole", file.path(), offset,
       what);
}

Bytes encodeChunk(ChunkKind kind, const Key& key, ByteView content, bool hurried) {
  if (content.size() > mostBytesOf(kind)) throw std::length_error("a message is over the size limit of a chunk");
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  const int level = levelFor(kind, hurried);
  Bytes chunk(sizeof(ChunkHead) + ZSTD_compressBound(content.size()));
  const auto body = std::span(chunk).subspan(sizeof(ChunkHead));
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), body.data(), body.size(), content.data(), content.size(), level);
  if (ZSTD_isError(size)) throw std::runtime_error(ZSTD_getErrorName(size));
  const ChunkHead head = withChecksum(ChunkHead{.kind = kind,
                                                .storedSize = static_cast<std::uint32_t>(size),
                                                .rawSize = content.size(),
                                                .key = key,
                                                .bodyChecksum = hash64(body.first(size))});
  std::memcpy(chunk.data(), &head, sizeof head);
  chunk.resize(sizeof head + size);
  return chunk;
}

Preamble readPreamble(const InputFile& file) {
  const Bytes start = file.read(0, sizeof kFileMagic);
  if (start.size() < sizeof kFileMagic || loadUnaligned<std::uint64_t>(start.data()) != kFileMagic) {
    fail(Status::BadFile, "{} is not a rewarp trace: its signature is missing at offset 0. `rewarp record` makes one",
         file.path());
  }
  const auto preamble = readFixed<Preamble>(file, 0);
  if (!preamble) damaged(file, 0, "the preamble is cut short or fails its checksum");
  return *preamble;
}

IndexEntry verifyChunk(const InputFile& file, std::uint64_t offset) {
  const ChunkHead head = readStored(file, offset).head;
  return {offset, head.kind, head.storedSize, head.key};
}

Bytes readChunk(const InputFile& file, std::uint64_t offset) {
  const StoredChunk stored = readStored(file, offset);
  Bytes content(stored.head.rawSize);
  if (ZSTD_decompress(content.data(), content.size(), stored.body.data(), stored.body.size()) != content.size()) {
    damaged(file, offset, "a chunk does not decompress");
  }
  return content;
}

}  // namespace rewarp
