// Decodes the chunks that hold messages. Malformed content throws Status::BadFile with the chunk's offset.
#pragma once

#include "format/base/message.h"
#include "format/container/container.h"

namespace rewarp {

struct RecordedOp {
  OpId id = 0;
  Stamp stamp;
  Owned<Operation> message;

  Operation::Reader get() const { return message.get(); }
  // One call may make several operations.
  bool isOfSameCall(const RecordedOp& other) const {
    return stamp.entry == other.stamp.entry && get().getThread() == other.get().getThread();
  }
};

Owned<schema::Header> readHeader(const InputFile& file, const IndexEntry& chunk);
Owned<schema::Ending> readEnding(const InputFile& file, const IndexEntry& chunk);
std::vector<RecordedOp> readOperations(const InputFile& file, const IndexEntry& chunk);
std::vector<Owned<schema::Note>> readNotes(const InputFile& file, const IndexEntry& chunk);
std::vector<DeviceRun> readRuns(const InputFile& file, const IndexEntry& chunk);
Bytes readBlob(const InputFile& file, const IndexEntry& chunk);

std::vector<Key> blobKeys(schema::Payload::Reader payload);

}  // namespace rewarp
