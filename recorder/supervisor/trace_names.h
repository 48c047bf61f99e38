#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "format/base/message.h"
#include "recorder/supervisor/trace_guards.h"

namespace rewarp {

// The first process to claim a name gets the one asked for; the others get host and rank, or pid, added to it. Where a
// launcher started several recorders, which know nothing of each other, the first gets them added too.
class TraceNames {
 public:
  // Throws if nothing can be written there, or another recording has the name.
  explicit TraceNames(std::filesystem::path requested);

  std::string claim(schema::Header::Reader header);
  // Its trace is sealed. The name is not given out again.
  void release(const std::string& name);
  bool anyClaimed() const;
  // The first of TRACE.save1.rwt, TRACE.save2.rwt and so on that does not exist.
  static std::string nameOfCopy(const std::filesystem::path& trace);

 private:
  bool lock(const std::string& name);

  std::filesystem::path requested_;
  bool shared_;                                              // with other recorders
  std::vector<std::pair<std::string, std::string>> places_;  // a launcher and its rank, where the host does not tell
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<NameLock>> locks_;
  bool anyClaimed_ = false;
};

}  // namespace rewarp
