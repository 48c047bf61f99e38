#pragma once

#include "format/base/message.h"

// How a recording ended, in words.
namespace rewarp {

// Such as "exit with status 0".
std::string describeEnding(schema::Ending::Reader ending);

// Such as "operation 12 (cuLaunchKernel scale)".
std::string describeFirstWork(schema::Ending::StreamStop::Reader stream);

// Who waits for what: a line for each thread that has to do with CUDA or runs the user's Python, and for each stream
// with unfinished work.
std::vector<std::string> describeWaits(schema::Ending::Reader ending);

}  // namespace rewarp
