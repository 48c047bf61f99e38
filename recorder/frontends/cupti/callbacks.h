// CUPTI's callbacks around driver calls. It serves one subscriber, so only one of these is used in a process.
#pragma once

#include <cupti.h>

#include "recorder/capture/capture.h"

namespace rewarp {

// As the frontend. If CUPTI refuses, the recording ends.
void subscribeForCalls(Capture& capture);

// Beside the hooks, it only tells each Call the ids by which activity records will name its work. Null if CUPTI
// refuses.
CUpti_SubscriberHandle subscribeForDeviceOrder();

}  // namespace rewarp
