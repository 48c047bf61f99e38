// What keeps a recording from destroying a file: another recording's, or the trace that had its name.
#pragma once

#include <filesystem>
#include <memory>

#include "format/base/file.h"

namespace rewarp {

// The right to write the trace of one name. It is a locked file beside the trace, which a window replaces again and
// again. So it also holds between hosts that share the folder.
class NameLock {
 public:
  // Null if another recording has it. Throws std::system_error if nothing can be written there.
  static std::unique_ptr<NameLock> take(const std::filesystem::path& trace);
  NameLock(const NameLock&) = delete;
  ~NameLock();

 private:
  NameLock() = default;

  std::filesystem::path path_;  // empty if the lock is on the trace itself, or there is none
  Descriptor file_;
};

// The file that had a trace's name. It waits under another until the new trace is known to be good.
class OlderTrace {
 public:
  explicit OlderTrace(const std::filesystem::path& trace);

  // Empty if there was none, or it could not be moved.
  const std::string& keptAs() const { return keptAs_; }
  void remove() const;
  // Removes the new file either way.
  void restore() const;

 private:
  std::filesystem::path path_;
  std::string keptAs_;
};

}  // namespace rewarp
