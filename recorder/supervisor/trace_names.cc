#include "recorder/supervisor/trace_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace rewarp {

namespace {

std::string stemOf(const std::filesystem::path& trace) {
  return trace.extension() == ".rwt" ? trace.parent_path() / trace.stem() : trace;
}

}  // namespace

std::string TraceNames::nameOfCopy(const std::filesystem::path& trace) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}.save{}.rwt", stemOf(trace), number);
    if (!std::filesystem::exists(name)) return name;
  }
}

std::string TraceNames::claim(schema::Header::Reader header) {
  std::string owner = header.hasRank() ? fmt::format("{}.rank{}", text(header.getHost()), text(header.getRank()))
                                       : fmt::format("{}.{}", text(header.getHost()), header.getPid());
  std::ranges::replace_if(owner, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  const std::string stem = stemOf(requested_);

  const std::lock_guard lock(mutex_);
  std::string name = requested_;
  // A process that execs keeps its pid, and a rank's children its rank.
  for (int attempt = 1; !claimed_.insert(name).second; ++attempt) {
    name = attempt == 1 ? fmt::format("{}.{}.rwt", stem, owner) : fmt::format("{}.{}.{}.rwt", stem, owner, attempt);
  }
  return name;
}

bool TraceNames::anyClaimed() const {
  const std::lock_guard lock(mutex_);
  return !claimed_.empty();
}

}  // namespace rewarp
