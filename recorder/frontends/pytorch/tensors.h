#pragma once

#include "recorder/capture/calls/process.h"

namespace rewarp {

// Records the blocks of PyTorch's allocator, and the tensors in them. Before the recording is activated.
void followPyTorch(Process& process);

}  // namespace rewarp
