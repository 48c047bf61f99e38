// What a race between operations lacks, and its fix: in words and as edits.
#pragma once

#include "replayer/analysis/missing_wait.h"

namespace rewarp {

struct RaceFix {
  std::string missing;
  std::string words;
  std::vector<Edit> edits{};  // none unless all the lines are known
};

// How the words of a fix end that joins two processes.
constexpr std::string_view kBetweenProcesses =
    ". The two are in different processes: share the event with cudaIpcGetEventHandle, and tell the waiting process "
    "once it is recorded";

RaceFix fixOf(const Program& program, CallPaths& paths, const MissingWait& wait);

// What a race lacks whose writer sets a flag too soon. A wait between the streams is no cure: it may well deadlock.
constexpr std::string_view kMissingFence =
    "no fence of a wide enough scope lies between the write and the flag behind it";
RaceFix fixOfUnfencedFlag(const Program& program, VertexId setter, bool acrossDevices);

// For a pair that is ordered only because the host's threads made their calls as they did.
RaceFix fixBetweenThreads(const Program& program, CallPaths& paths, VertexId from, VertexId to);

// Whether the waiting side seems to have got the bytes as a fresh block from an allocator of the program's own. Then
// telling that allocator of the first stream is a fix too, and one that stalls no stream.
bool reusesBlock(const Program& program, CallPaths& paths, const Footprints& seen, const MissingWait& wait,
                 Range bytes);

}  // namespace rewarp
