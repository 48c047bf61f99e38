#pragma once

#include "recorder/supervisor/window.h"

// Both name the call sites and the ending's stacks. That needs the program's binaries, so it is not left to the desk.
namespace rewarp {

// Returns why the latest snapshot is left out, if it is. A `sizeLimit` of 0 is none.
std::string sealTrace(TraceWriter& writer, const Notes& notes, schema::Ending::Builder ending,
                      std::optional<LatestSnapshot> latest, std::uint64_t sizeLimit);

// Of the trace as it is now, while the recording goes on. The returned job makes the copy.
std::function<void()> prepareCopy(Window& window, const Notes& notes, schema::Ending::Reader ending, std::string path);

}  // namespace rewarp
