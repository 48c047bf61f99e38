#pragma once

#include <algorithm>

#include "format/code/fatbin.h"

namespace rewarp {

// The architecture by which to pick among the forms of code that ran on `device`. That is the device's own, unless none
// runs on it. A GPU refuses such code, but the emulator takes it, since it may be loaded after the emulated device was
// chosen. Then it is the oldest that has PTX, or else the oldest.
inline std::uint32_t architectureToPickBy(const std::vector<CodeForm>& forms, std::uint32_t device) {
  if (forms.empty() || formFor(forms, device) != nullptr) return device;
  const auto rank = [](const CodeForm& form) { return std::pair(!form.isPtx, form.architecture); };
  return std::ranges::min(forms, {}, rank).architecture;
}

}  // namespace rewarp
