#pragma once

#include "recorder/frontends/hooks/hook_slot.h"

namespace rewarp {

// Reports one of the program's calls of the driver or of NCCL to capture, and makes it.
int onHookedCall(REWARP_HOOK_PARAMETERS);

}  // namespace rewarp
