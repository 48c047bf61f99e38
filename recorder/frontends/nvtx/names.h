// The texts that a program gives NVTX.
#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <string>

namespace rewarp {

inline std::string nvtxText(const char* name) { return name == nullptr ? "" : name; }

inline std::string nvtxText(const wchar_t* name) {
  std::string narrow;
  for (; name != nullptr && *name != 0; ++name) narrow += *name < 0x80 ? static_cast<char>(*name) : '?';
  return narrow;
}

inline std::string nvtxText(std::uint32_t type, nvtxMessageValue_t message) {
  if (type == NVTX_MESSAGE_UNKNOWN) return {};
  // A registered string is the same pointer as a plain one.
  return type == NVTX_MESSAGE_TYPE_UNICODE ? nvtxText(message.unicode) : nvtxText(message.ascii);
}

inline std::string nvtxText(const nvtxEventAttributes_t* event) {
  return event == nullptr ? "" : nvtxText(event->messageType, event->message);
}

}  // namespace rewarp
