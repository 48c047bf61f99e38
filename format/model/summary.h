#pragma once

#include <set>

#include "format/model/live_objects.h"

namespace rewarp {

// Counts that `info` and `record` both report, gathered in one pass.
class Summary {
 public:
  struct Unsupported {
    OpId first = 0;
    std::uint64_t count = 0;
    std::string reason;
  };

  void add(OpId id, Stamp stamp, Operation::Reader op);

  const LiveObjects& objects() const { return objects_; }

  std::uint64_t operations = 0;
  std::uint64_t launches = 0;  // kernels, those in launched graphs included
  std::uint64_t graphLaunches = 0;
  std::uint64_t copies = 0;
  std::uint64_t collectives = 0;  // sends and receives included
  std::uint64_t downloads = 0;
  std::uint64_t modules = 0;
  std::uint64_t failedCalls = 0;
  std::uint64_t lostPlaces = 0;
  std::uint64_t missedTurns = 0;
  std::uint64_t payloadBytes = 0;
  std::uint64_t durationNs = 0;
  std::uint64_t streams = 0;  // that carry work
  std::set<std::uint32_t> threads;
  std::map<std::uint16_t, Unsupported> unsupported;  // by call

 private:
  LiveObjects objects_;
  std::set<std::uint32_t> liveStreams_;  // of those that are counted
};

}  // namespace rewarp
