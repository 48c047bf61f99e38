#pragma once

#include "recorder/frontends/hooks/hook_slot.h"

namespace rewarp {

// Reports one of the program's driver calls to capture, and makes it.
int onHookedCall(REWARP_HOOK_PARAMETERS);

}  // namespace rewarp
