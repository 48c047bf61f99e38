#pragma once

#include "format/container/trace_reader.h"

// How a recording ended, in words.
namespace rewarp {

// Such as "exit with status 0".
std::string describeEnding(schema::Ending::Reader ending);

// Such as "operation 12 (cuLaunchKernel scale)".
std::string describeFirstWork(schema::Ending::StreamStop::Reader stream);

// Who waits for what: a line for each thread that has to do with CUDA or runs the user's Python, and for each stream
// with unfinished work.
std::vector<std::string> describeWaits(schema::Ending::Reader ending);

// The line of that about one thread.
std::string describeThread(schema::Ending::Reader ending, schema::Ending::ThreadStop::Reader thread);
// The innermost frame of a thread's stack that is neither the system's nor a lock's from a header.
schema::Frame::Reader ownFrameOf(capnp::List<schema::Frame>::Reader stack);

// A trace that was recovered, or is older, does not say in its ending who waits for what. This works it out.
Owned<schema::Ending> endingWithWaits(const TraceReader& trace);

}  // namespace rewarp
