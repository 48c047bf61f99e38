// How the injected library and the supervisor talk. The library connects to the socket that the environment names and
// is sent a Greeting. It then closes the socket, so the program has no descriptor of ours.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "format/base/hash.h"
#include "format/base/message.h"

namespace rewarp {

constexpr const char* kSupervisorVariable = "REWARP_SUPERVISOR";

// The ids of shared memory.
struct Greeting {
  int ring = -1;
  int lifeline = -1;
};

enum class RecordKind : std::uint64_t {  // NOLINT(performance-enum-size): leaves no padding in RecordHead
  Header,                                // a later one replaces it
  Payload,                               // more bytes for the next operation
  Operation,                             // ids count these
  Launch,                                // and these: a PackedLaunch
  Note,
  BlockEvent,     // a PackedBlockEvent
  DeviceRuns,     // an array of DeviceRun
  Failure,        // text: why the library gives up
  Notice,         // text for the user
  Stop,           // text: why the recording is complete
  StagingWanted,  // a number of bytes
  SnapshotBegin,  // a `memory` operation, with digests in place of its blobs' keys
  SnapshotBatch,  // an array of StagedBlock
  SnapshotEnd,    // a bool: it is whole
};

// A block that was not in the last whole snapshot.
struct StagedBlock {
  Key digest{};
  std::uint64_t offset = 0;  // through all segments
  std::uint64_t size = 0;
};

struct RecordHead {
  RecordKind kind{};
  std::uint64_t size = 0;
  Stamp stamp;
};

// In the abstract namespace, so that nothing is left behind.
inline sockaddr_un socketAddress(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

}  // namespace rewarp
