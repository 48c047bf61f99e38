// Device code that takes bytes from other processes, known by the names in it.
#pragma once

#include <string_view>

namespace rewarp {

constexpr const char* kUsesNvshmem =
    "other processes write to its memory through NVSHMEM, and the trace lacks those bytes";

// Of a kernel or variable. Null for an ordinary one.
inline const char* whyForeign(std::string_view symbol) {
  const auto has = [&](std::string_view part) { return symbol.find(part) != std::string_view::npos; };
  if (has("ncclDevKernel") || has("ncclKernel_") || has("ncclSymkDevKernel") || has("ncclSymDevKernel")) {
    return "it runs a kernel of an NCCL whose calls rewarp does not see, so the trace lacks what other ranks sent. "
           "Link NCCL as a shared library, and record with hooks";
  }
  return has("nvshmemi_") ? kUsesNvshmem : nullptr;
}

}  // namespace rewarp
