#pragma once

#include <unistd.h>

#include <optional>

#include "format/base/stop_signals.h"

namespace rewarp {

// The name under which a file is written until it is whole, so that a failure or a stop leaves an older one as it was.
// A link is followed, and a device is written directly.
class UnfinishedFile {
 public:
  // The name holds the id of `process`, so a worker and its parent can agree on it.
  explicit UnfinishedFile(const std::string& path, pid_t process = getpid());

  const std::string& path() const { return temporary_ ? temporary_->path() : target_; }
  // Gives the file its final name. Throws std::system_error.
  void finish() const;

 private:
  std::string target_;
  std::optional<TemporaryPath> temporary_;
};

}  // namespace rewarp
