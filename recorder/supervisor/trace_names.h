#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "format/base/message.h"
#include "recorder/supervisor/trace_guards.h"

namespace rewarp {

// The lowest rank gets the name that was asked for, or else the first process to claim one. The others get host and
// rank, or pid, added to it. Where a launcher started several recorders, which know nothing of each other, all do.
class TraceNames {
 public:
  // Throws if nothing can be written there, or another recording has the name.
  explicit TraceNames(std::filesystem::path requested);

  std::string claim(schema::Header::Reader header);
  // Its trace is sealed. The name is not given out again.
  void release(const std::string& name);
  void noteRank(const std::string& name, schema::Header::Reader header, std::optional<std::uint32_t> rank);
  // Once all traces are sealed. Renames those whose rank only showed later, or is the lowest without being 0.
  void settle(const std::function<void(const std::string&)>& report);
  bool anyClaimed() const;
  // The first of TRACE.save1.rwt, TRACE.save2.rwt and so on that does not exist.
  static std::string nameOfCopy(const std::filesystem::path& trace);

 private:
  struct Ranked {
    std::string name;
    std::string ownName;  // with its rank
    bool isNamedByRank = false;
  };

  bool lock(const std::string& name);
  std::string nameWith(schema::Header::Reader header, const std::string& rank) const;
  std::string lockFree(const std::string& name);

  std::filesystem::path requested_;
  bool shared_;                                              // with other recorders
  std::vector<std::pair<std::string, std::string>> places_;  // a launcher and its rank, where the host does not tell
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<NameLock>> locks_;
  std::multimap<std::uint32_t, Ranked> ranked_;
  bool anyClaimed_ = false;
  bool isRequestedTaken_ = false;
};

}  // namespace rewarp
