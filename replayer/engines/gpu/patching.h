#pragma once

#include "replayer/engines/common/capabilities.h"

namespace rewarp {

// Whether the engine takes patches, and this machine has the library that applies them.
bool canPatch(const Capabilities& engine);

}  // namespace rewarp
