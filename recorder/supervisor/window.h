#pragma once

#include <deque>

#include "format/container/limits.h"
#include "format/container/notes.h"
#include "format/model/block_ledger.h"
#include "format/model/initial_state.h"
#include "recorder/supervisor/latest_snapshot.h"
#include "recorder/supervisor/snapshot_store.h"

namespace rewarp {

// The file that holds a trace and, with snapshots, the one that will replace it.
//
// A snapshot starts a second file, and from then on all goes to both. Only when the snapshot after it begins does the
// second take the first one's name. So the trace is whole at every moment, and reaches back one to two windows.
// When it is sealed, it takes the second file's snapshot along.
class Window {
 public:
  struct File {
    File(std::string name, schema::Header::Reader head, Window& window);

    std::string path;
    Owned<schema::Header> header;
    TraceWriter writer;
    OperationLimits limits;  // a file that passed them would be of no use to any reader
    std::uint64_t operations = 0;
    std::uint64_t launchesBefore = 0;
    std::vector<RecordedOp> state;  // once it is written, and while this is the second file
  };

  Window(const std::string& path, schema::Header::Reader header, RingControl& control, const Notes& notes);
  Window(const Window&) = delete;
  ~Window();

  Key addBlob(ByteView bytes);
  void addOperation(const RecordedOp& op, ByteView message);
  void addNote(ByteView message);
  void addBlockEvent(const BlockEvent& event);
  void addRuns(std::span<const DeviceRun> runs);
  void flush();

  // One of the records about snapshots.
  void addSnapshotRecord(const RecordHead& head, ByteView bytes, OpId nextId, std::uint64_t launches);
  // Takes in a snapshot that has been stored, and asks for one that is due.
  void tick();
  // That of the second file, once it is stored.
  std::optional<LatestSnapshot> latest() const;
  // Both leave only the file to be sealed. The first returns `latest`. The second is for after a failed write, and does
  // not throw.
  std::optional<LatestSnapshot> close();
  void giveUp();

  // False until a recording that starts late has its first snapshot.
  bool hasStarted() const { return started_; }
  File& file() { return *current_; }
  // For a moment its path may still lead to the file before it.
  bool hasItsName() const;
  // What the last snapshot takes on disk.
  std::uint64_t snapshotBytes() const { return snapshotBytes_; }

 private:
  // How much of the ring waits to be read.
  double ringShare() const;
  // Until only so many are on their way.
  void awaitBlobs(std::size_t left = 0);
  void begin(RecordedOp memory, std::uint64_t launches);
  void finishStoring();
  void promote();
  void discard();
  // How much of the time, or of the room, that one snapshot may serve for is used.
  double usedShare() const;

  RingControl& control_;
  const RecordingOptions options_;
  const Notes& notes_;
  bool started_;
  std::unique_ptr<File> current_;
  std::unique_ptr<File> next_;
  InitialState live_;
  BlockLedger blocks_;
  std::vector<RecordedOp> state_;  // of `next_`, until it is written
  bool storing_ = false;           // all of that has come from the program
  std::chrono::steady_clock::time_point lastBegin_ = std::chrono::steady_clock::now();
  std::uint64_t sizeAtBegin_ = 0;
  std::uint64_t snapshotBytes_ = 0;
  std::shared_future<void> renaming_;
  std::deque<std::future<void>> blobs_;  // being compressed and written
  SnapshotStore store_;
};

}  // namespace rewarp
