#include "recorder/supervisor/trace_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "format/base/error.h"
#include "format/base/numbers.h"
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

std::string TraceNames::nameWith(schema::Header::Reader header, const std::string& rank) const {
  std::string owner = !rank.empty() ? fmt::format("{}.rank{}", text(header.getHost()), rank)
                                    : fmt::format("{}.{}", text(header.getHost()), header.getPid());
  // Launchers inside a launcher may each count from 0.
  for (const auto& [launcher, outer] : places_) {
    if (outer != rank) owner += fmt::format(".{}{}", launcher, outer);
  }
  std::ranges::replace_if(owner, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return fmt::format("{}.{}.rwt", stemOf(requested_), owner);
}

// A process that execs keeps its pid, and a rank's children its rank.
std::string TraceNames::lockFree(const std::string& name) {
  std::string free = name;
  for (int attempt = 2; !lock(free); ++attempt) free = fmt::format("{}.{}.rwt", stemOf(name), attempt);
  return free;
}

std::string TraceNames::claim(schema::Header::Reader header) {
  const std::string rank = text(header.getRank());
  const bool mayBeLowest =
      parseNumber(rank).value_or(0) == 0 || rank == rankOfProcess() || std::filesystem::is_other(requested_);
  const std::lock_guard guard(mutex_);
  anyClaimed_ = true;
  if (!shared_ && mayBeLowest && !std::exchange(isRequestedTaken_, true)) return requested_;
  return lockFree(nameWith(header, rank));
}

void TraceNames::noteRank(const std::string& name, schema::Header::Reader header, std::optional<std::uint32_t> rank) {
  const std::lock_guard guard(mutex_);
  if (rank)
    ranked_.emplace(*rank,
                    Ranked{name, nameWith(header, std::to_string(*rank)), header.hasRank() && name != requested_});
}

void TraceNames::settle(const std::function<void(const std::string&)>& report) {
  const std::lock_guard guard(mutex_);
  if (ranked_.empty() || shared_ || std::filesystem::is_other(requested_) || std::filesystem::is_symlink(requested_))
    return;
  const auto rename = [&](std::uint32_t rank, const std::string& from, const std::string& to) {
    std::error_code error;
    std::filesystem::rename(from, to, error);
    if (!error) report(fmt::format("{} is rank {}, and is now named {}", from, rank, to));
    return !error;
  };
  const auto& [lowestRank, lowest] = *ranked_.begin();
  for (const auto& [rank, trace] : ranked_) {
    if (trace.isNamedByRank || &trace == &lowest || (trace.name == requested_ && rank == lowestRank)) continue;
    if (rename(rank, trace.name, lockFree(trace.ownName)) && trace.name == requested_) isRequestedTaken_ = false;
  }
  if (!std::exchange(isRequestedTaken_, true)) {
    rename(lowestRank, lowest.name, requested_);
  } else if (lowest.name != requested_ && !lowest.isNamedByRank) {
    rename(lowestRank, lowest.name, lockFree(lowest.ownName));
  }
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
