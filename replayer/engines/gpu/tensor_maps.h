#pragma once

#include "format/base/bytes.h"
#include "format/base/range_set.h"

namespace rewarp {

// All that the tensor maps among a kernel's parameters span, as far as `isMemory` says that it exists.
//
// The Compute Sanitizer API has no patch for tensor copies, and libraries encode their maps without the driver. So this
// takes for a map whatever looks like one.
RangeSet bytesOfTensorMaps(ByteView parameters, const std::function<bool(Range)>& isMemory);

}  // namespace rewarp
