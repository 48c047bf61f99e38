#pragma once

#include "format/trace_reader.h"

namespace rewarp {

// What a module load holds: an image, or for -rdc the linked fatbin and then those it was linked from. Each part gets a
// zero at its end. Throws Status::BadFile if one is cut short, since the driver trusts their sizes.
std::vector<Bytes> imageParts(const TraceReader& trace, const RecordedOp& op);

}  // namespace rewarp
