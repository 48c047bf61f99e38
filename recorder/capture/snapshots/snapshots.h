#pragma once

#include "recorder/capture/snapshots/job_cuts.h"
#include "recorder/capture/snapshots/memory_saver.h"

namespace rewarp {

// When a snapshot is taken, and when the recording starts and stops.
//
// A snapshot needs an idle device and no other thread inside a call. So one of the program's own threads takes it, at
// the end of the sync that brought that about, while a gate holds the others. If no such sync comes, the next call that
// queues work waits for the device instead. That wait is given up in the end, as a kernel may need that very work.
//
// A rank of a job waits for no sync, but for the next of its JobCuts. Processes that share memory are on one host, and
// go by its clock: each takes one before its first work in a new period, so no work stands on the wrong side of the
// cut.
class Snapshots {
 public:
  Snapshots(const RecordingOptions& options, const Handles& handles, HostMemory& hostMemory, DeviceAccess& device,
            MemorySaver saver)
      : options_(options), handles_(handles), hostMemory_(hostMemory), device_(device), saver_(std::move(saver)) {}

  bool hasGate() const { return options_.takesSnapshots(); }

  void admit(Call& call);
  void dismiss(Call& call);

  void beforeWork(Call& call);
  // `isFirst` of the work of its call: behind that, the device cannot come to rest.
  void beforeCollectives(Call& call, Collectives::Reader work, bool isFirst);
  void afterCall(Call& call);
  void noteSharing();
  // Before it is committed.
  void countLaunch(Call& call);
  void noteRange(Call& call, schema::Range::Action action, const std::string& name, std::uint64_t id);

 private:
  using Time = std::chrono::steady_clock::time_point;

  // The NVTX range that is recorded.
  struct OpenRange {
    std::uint32_t thread = 0;  // of a pushed one
    std::uint64_t depth = 0;
    std::uint64_t id = 0;  // of a started one
  };

  bool isPossible(const Call& call) const;
  SnapshotControl::Urgency urgency(const Call& call) const;
  std::int64_t periodNow() const { return std::chrono::steady_clock::now().time_since_epoch() / options_.window; }
  void attempt(Call& call, bool mustSave);
  bool drain(Call& call);
  void putOff(Call& call, const std::string& reason);
  static void stop(Call& call, const std::string& reason);

  const RecordingOptions options_;
  const Handles& handles_;
  HostMemory& hostMemory_;
  DeviceAccess& device_;
  MemorySaver saver_;
  JobCuts cuts_;
  std::optional<std::int64_t> period_;  // of the last snapshot, once the process shares memory
  std::uint64_t idleSinceNs_ = 0;
  bool closed_ = false;
  std::uint32_t inside_ = 0;
  std::uint64_t launches_ = 0;
  std::optional<OpenRange> range_;
  Time nextAttempt_;
  std::uint32_t failures_ = 0;  // in a row
};

}  // namespace rewarp
