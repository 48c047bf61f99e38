#pragma once

#include "recorder/capture/core/recording.h"

namespace rewarp {

// Gives each call the Python frames that it was made from. Before the recording is activated.
void followPython(Recording& recording);

}  // namespace rewarp
