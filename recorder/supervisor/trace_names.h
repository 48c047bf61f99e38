#pragma once

#include <filesystem>
#include <mutex>
#include <set>

#include "format/message.h"

namespace rewarp {

// The first process to claim a name gets the one asked for; the others get host and rank, or pid, added to it.
class TraceNames {
 public:
  explicit TraceNames(std::filesystem::path requested) : requested_(std::move(requested)) {}

  std::string claim(schema::Header::Reader header);
  bool anyClaimed() const;
  // The first of TRACE.save1.rwt, TRACE.save2.rwt and so on that does not exist.
  static std::string nameOfCopy(const std::filesystem::path& trace);

 private:
  std::filesystem::path requested_;
  mutable std::mutex mutex_;
  std::set<std::string> claimed_;
};

}  // namespace rewarp
