#pragma once

#include <chrono>
#include <optional>

#include "recorder/ring.h"
#include "recorder/supervisor/trace_builder.h"
#include "recorder/supervisor/trace_names.h"

namespace rewarp {

// The recording of one process. Its records wait in memory until it gives the device work, so that a launcher which
// only counts GPUs leaves no file and does not take the trace's name.
class Session {
 public:
  using Report = std::function<void(const std::string&)>;

  Session(Descriptor socket, const RecordingOptions& options, TraceNames& names, Report report);

  // Returns when the process is gone, `stop` was called, or the recording failed.
  void drain();
  // From another thread.
  void stop() { stopRequested_ = true; }
  // `waitStatus` is known only for the supervisor's own child. Does nothing for a process that has no file.
  void seal(std::optional<int> waitStatus);
  // Gives a process that did no work a file all the same.
  void keepAnyway();

  bool endedEarly() const { return !failure_.empty() || stopRequested_; }
  bool libraryFailed() const { return libraryFailed_; }
  bool hasOperations() const { return hasOperations_; }

 private:
  struct Record {
    RecordHead head;
    Bytes bytes;
  };

  bool readRecord();
  bool whileEmpty();
  void flushIfDue();
  void take(const RecordHead& head, ByteView bytes);
  void open();
  void guarded(const std::function<void()>& writes);
  void describeEnding(std::optional<int> waitStatus, schema::Ending::Builder ending) const;
  void reportSealed() const;

  Descriptor socket_;
  std::unique_ptr<Ring> ring_;
  TraceNames& names_;
  Report report_;
  std::atomic<bool> stopRequested_ = false;
  Owned<schema::Header> header_;
  Bytes buffer_;
  std::vector<Record> backlog_;
  std::uint64_t backlogBytes_ = 0;
  std::string path_;
  std::unique_ptr<TraceBuilder> trace_;
  std::chrono::steady_clock::time_point lastFlush_;
  std::string failure_;
  bool libraryFailed_ = false;
  bool writeFailed_ = false;
  bool hasOperations_ = false;
};

}  // namespace rewarp
