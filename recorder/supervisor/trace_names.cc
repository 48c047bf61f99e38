#include "recorder/supervisor/trace_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "format/base/error.h"
#include "recorder/transport/launchers.h"

namespace rewarp {

namespace {

std::string stemOf(const std::filesystem::path& trace) {
  return trace.extension() == ".rwt" ? trace.parent_path() / trace.stem() : trace;
}

// As a script does that gives each rank its own name. Only one rank can pass this for a name that all were given.
bool endsInRank(const std::filesystem::path& trace) {
  constexpr const char* kDigits = "0123456789";
  std::string name = trace.filename();
  name.erase(name.find_last_of(kDigits) + 1);
  name.erase(0, name.find_last_not_of(kDigits) + 1);
  return std::ranges::all_of(kLaunchers, [&](const Launcher& launcher) {
    return !launcher.startedSeveral() ||
           (!name.empty() && std::strtoull(name.c_str(), nullptr, 10) == Launcher::numberIn(launcher.rank));
  });
}

}  // namespace

TraceNames::TraceNames(std::filesystem::path requested)
    : requested_(std::move(requested)),
      shared_(std::ranges::any_of(kLaunchers, &Launcher::startedSeveral) && !std::filesystem::is_other(requested_) &&
              !endsInRank(requested_)) {
  for (const Launcher& launcher : kLaunchers) {
    if (shared_ && launcher.startedSeveral() && launcher.mayShareHost())
      places_.emplace_back(launcher.name, std::getenv(launcher.rank));
  }
  if (shared_) {
    NameLock::take(fmt::format("{}.{:08x}", requested_.string(), std::random_device()()));  // to try the folder
  } else if (!lock(requested_)) {
    fail(Status::RecorderFailed, "another recording is writing {}: give this one its own name", requested_.string());
  }
}

bool TraceNames::lock(const std::string& name) {
  std::unique_ptr<NameLock> taken = locks_.contains(name) ? nullptr : NameLock::take(name);
  return taken != nullptr && locks_.emplace(name, std::move(taken)).second;
}

std::string TraceNames::nameOfCopy(const std::filesystem::path& trace) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}.save{}.rwt", stemOf(trace), number);
    if (!std::filesystem::exists(name)) return name;
  }
}

std::string TraceNames::claim(schema::Header::Reader header) {
  std::string owner = header.hasRank() ? fmt::format("{}.rank{}", text(header.getHost()), text(header.getRank()))
                                       : fmt::format("{}.{}", text(header.getHost()), header.getPid());
  // Launchers inside a launcher may each count from 0.
  for (const auto& [launcher, rank] : places_) {
    if (rank != text(header.getRank())) owner += fmt::format(".{}{}", launcher, rank);
  }
  std::ranges::replace_if(owner, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  const std::string stem = stemOf(requested_);

  const std::lock_guard guard(mutex_);
  if (!std::exchange(anyClaimed_, true) && !shared_) return requested_;
  std::string name = fmt::format("{}.{}.rwt", stem, owner);
  // A process that execs keeps its pid, and a rank's children its rank.
  for (int attempt = 2; !lock(name); ++attempt) name = fmt::format("{}.{}.{}.rwt", stem, owner, attempt);
  return name;
}

void TraceNames::release(const std::string& name) {
  const std::lock_guard guard(mutex_);
  if (locks_.contains(name) && name != requested_) locks_.at(name).reset();
}

bool TraceNames::anyClaimed() const {
  const std::lock_guard guard(mutex_);
  return anyClaimed_;
}

}  // namespace rewarp
