#pragma once

#include <optional>

#include "format/base/range_map.h"

namespace rewarp {

// Which pages of a buffer this process has written, without reading them.
//
// Linux 6.7 can protect pages against writes and lift that by itself at the first, with no signal and no failed system
// call. So the program notices nothing. Asking walks the page table, which is skipped while the process has had no page
// fault at all. A few written pages are left unprotected and always count as written, so a loop that keeps to them
// causes no faults. Writes of a device or of another process are not seen.
class WrittenPages {
 public:
  // Nothing if the system does not allow it, or not for this memory.
  static std::optional<WrittenPages> watch(Range buffer);

  // All bytes that may have been written since the last time.
  std::vector<Range> take();

 private:
  explicit WrittenPages(Range buffer);

  Range buffer_;
  Range pages_;  // those that are wholly the buffer's
  std::vector<Range> unprotected_;
  long faultsAtScan_ = 0;
};

}  // namespace rewarp
