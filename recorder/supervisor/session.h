#pragma once

#include <atomic>

#include "recorder/supervisor/stall_watch.h"
#include "recorder/supervisor/trace_builder.h"
#include "recorder/supervisor/trace_names.h"
#include "recorder/transport/lifeline.h"

namespace rewarp {

// The recording of one process. Its records wait in memory until it gives the device work, so that a launcher which
// only counts GPUs leaves no file and does not take the trace's name.
class Session {
 public:
  using Report = std::function<void(const std::string&)>;

  Session(Descriptor socket, pid_t process, const RecordingOptions& options, TraceNames& names, Report report);

  // Returns when the process is gone or hung, the recording is complete or has failed, or on request.
  void drain();
  // These are for another thread. `halt` stops as for a hang, since another process has one.
  void stop() { stopRequested_ = true; }
  void halt() { haltRequested_ = true; }
  void saveCopy() { saveRequested_ = true; }
  void declareIdle() { idleDeclared_ = true; }
  // Since the last time that this was asked.
  bool hasWorked() { return hasWorked_.exchange(false); }
  bool hung() const { return hung_; }
  // `waitStatus` is known only for the supervisor's own child. Does nothing for a process that has no file.
  void seal(std::optional<int> waitStatus);
  // Gives a process that did no work a file all the same.
  void keepAnyway();
  // With the processes that it has started, unless they have ended by themselves.
  void killProcess() const;

  bool endedEarly() const { return !endReason_.empty() || stopRequested_ || hung_; }
  bool libraryFailed() const { return libraryFailed_; }
  // It had work, and no trace of it could be written.
  bool isLost() const { return isLost_; }
  bool hasOperations() const { return hasOperations_; }

 private:
  struct Record {
    RecordHead head;
    Bytes bytes;
  };

  static std::uint64_t unixNanoseconds() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  bool processStays() const;
  bool readRecord();
  bool whileEmpty();
  void tick();
  void take(const RecordHead& head, ByteView bytes);
  void open();
  void guarded(const std::function<void()>& writes);
  // False once the recording should end.
  bool watchForHang();
  void endAsIdle();
  void answerRequestForStacks();
  void startCopy();
  void describeEnding(std::optional<int> waitStatus, schema::Ending::Builder ending);
  void sealWhole(std::optional<int> waitStatus);
  // False if not even the start of the run could be kept.
  bool sealStart(std::optional<int> waitStatus);
  void settleOlderTrace(bool isWritten);
  void reportSealed(schema::Ending::Reader ending);

  Descriptor socket_;  // until the process has attached the lifeline
  Lifeline lifeline_ = Lifeline::create();
  pid_t process_;
  std::unique_ptr<Ring> ring_;
  TraceNames& names_;
  Report report_;
  std::atomic<bool> stopRequested_ = false;
  std::atomic<bool> haltRequested_ = false;
  std::atomic<bool> saveRequested_ = false;
  std::atomic<bool> hung_ = false;
  std::atomic<bool> idleDeclared_ = false;
  std::atomic<bool> hasWorked_ = false;
  std::atomic<bool> hasOperations_ = false;

  Owned<schema::Header> header_;
  Bytes buffer_;
  std::vector<Record> backlog_;
  std::uint64_t backlogBytes_ = 0;
  std::string path_;
  std::optional<OlderTrace> older_;
  std::unique_ptr<TraceBuilder> trace_;
  std::chrono::steady_clock::time_point opened_;
  std::chrono::steady_clock::time_point lastTick_;
  std::chrono::steady_clock::time_point lastFlush_;
  bool busy_ = false;  // records have come since the last tick
  StallWatch stalls_;
  std::optional<Owned<schema::Ending>> waits_;  // as they were at a stall or a halt
  std::vector<pid_t> descendants_;              // and those
  std::future<void> copying_;
  std::string endReason_;
  bool libraryFailed_ = false;
  bool writeFailed_ = false;
  bool isLost_ = false;
  bool toldOfCap_ = false;
};

}  // namespace rewarp
