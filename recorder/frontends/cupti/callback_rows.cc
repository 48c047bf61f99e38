#include "recorder/frontends/cupti/callback_rows.h"

namespace rewarp {

// The CUPTI in use may be the program's own, and newer than the one that rewarp was built with.
std::vector<const CallTable::Row*> rowsOfCallbacks(CallTable& table, decltype(&cuptiGetCallbackName) getName) {
  std::vector<const CallTable::Row*> rows = {nullptr};
  for (;;) {
    const char* name = nullptr;
    const bool isNamed = getName(CUPTI_CB_DOMAIN_DRIVER_API, rows.size(), &name) == CUPTI_SUCCESS && name != nullptr;
    if (!isNamed && rows.size() >= CUPTI_DRIVER_TRACE_CBID_SIZE) return rows;
    rows.push_back(isNamed ? &table.rowOf(name) : nullptr);
  }
}

}  // namespace rewarp
