#include "replayer/core/thread_site.h"

#include <fmt/format.h>

namespace rewarp {

std::string ThreadSite::describe() const {
  return fmt::format("block ({}), thread ({}){}", fmt::join(block, ","), fmt::join(thread, ","),
                     file.empty() ? "" : fmt::format(", at {}:{}", file, line));
}

std::vector<std::string> ThreadSite::describeStack() const {
  std::vector<std::string> lines;
  if (stack.size() < 2) return lines;
  for (const DeviceFrame& frame : stack) {
    lines.push_back(
        fmt::format("{} {}, at {}:{}", lines.empty() ? "in" : "from", frame.function, frame.file, frame.line));
  }
  return lines;
}

}  // namespace rewarp
