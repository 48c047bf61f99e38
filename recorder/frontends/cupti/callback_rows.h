#pragma once

#include <cupti.h>

#include <vector>

#include "recorder/capture/calls/call_table.h"

namespace rewarp {

// The row for each of CUPTI's driver callbacks, by its id. Null where an id has no name.
std::vector<const CallTable::Row*> rowsOfCallbacks(CallTable& table, decltype(&cuptiGetCallbackName) getName);

}  // namespace rewarp
