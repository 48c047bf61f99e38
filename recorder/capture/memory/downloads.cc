#include "recorder/capture/memory/downloads.h"

#include "format/base/hash.h"

namespace rewarp {

void emitDownload(Call& call, OpId copy, std::int32_t node, schema::Place::Kind kind, const Region& region,
                  bool early) {
  Hasher hasher;
  std::uint64_t room = call.recording.options().keptDownloadBytes;
  region.forEachRun([&](Range run) {
    hasher.add(memoryAt(run));
    const ByteView kept = memoryAt(run).first(std::min(room, run.size()));
    if (!kept.empty()) call.thread.stage(kept);
    room -= kept.size();
  });
  call.thread.emit([&](auto op) {
    auto download = early ? op.initHostRead() : op.initDownload();
    download.initSource().setOperation(copy);
    download.getSource().setNode(node);
    download.initPlace().setKind(kind);
    region.store(download.getPlace());
    region.store(download.initExtent());
    download.setHash(hasher.value());
  });
}

void emitSharedRead(Call& call, OpId work, std::int32_t node, std::uint64_t address, schema::Download::Seen seen) {
  call.thread.emit([&](auto op) {
    auto read = op.initHostRead();
    read.initSource().setOperation(work);
    read.getSource().setNode(node);
    read.initPlace().setKind(schema::Place::Kind::PINNED);
    read.getPlace().setAddress(address);
    read.setSeen(seen);
    read.setHash(Hasher().value());  // an older reader checks it as a download of no bytes
  });
}

}  // namespace rewarp
