#include "replayer/job/job_traces.h"

#include <fmt/format.h>

#include <future>
#include <numeric>

#include "format/base/error.h"
#include "format/model/thresholds.h"
#include "replayer/fuzz/capacity.h"

namespace rewarp {
namespace {

std::string formatNumbers(const std::set<std::uint32_t>& numbers) {
  std::vector<std::string> parts;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = first;
    while (std::next(last) != numbers.end() && *std::next(last) == *last + 1) ++last;
    parts.push_back(first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = std::next(last);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string nameNumbers(const std::set<std::uint32_t>& numbers) {
  return (numbers.size() > 1 ? "ranks " : "rank ") + formatNumbers(numbers);
}

struct ReadTraces {
  std::vector<RankLog> logs;
  std::vector<Error> errors;
};

ReadTraces readLogs(const std::vector<std::string>& traces, CallPool& pool) {
  std::vector<std::optional<RankLog>> logs(traces.size());
  std::vector<std::optional<Error>> errors(traces.size());
  std::atomic<std::size_t> next = 0;
  const auto readSome = [&] {
    for (std::size_t i = next++; i < traces.size(); i = next++) {
      try {
        logs[i].emplace(traces[i], pool);
      } catch (...) {
        errors[i] = currentError();
      }
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(usableCores(), traces.size()))
    helpers.push_back(std::async(std::launch::async, readSome));
  readSome();
  helpers.clear();
  ReadTraces read;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    if (std::optional<RankLog>& log = logs[i]) read.logs.push_back(std::move(*log));
    if (const std::optional<Error>& error = errors[i]) read.errors.push_back(*error);
  }
  return read;
}

// A saved copy, or a trimmed one, must not count as another rank.
void dropCopies(std::vector<RankLog>& logs, std::vector<std::string>& notes) {
  const auto processOf = [](const RankLog& log) {
    const auto header = log.header.get();
    return std::tuple(text(header.getHost()), header.getPid(), header.getStartedUnixNs());
  };
  const auto worthOf = [](const RankLog& log) { return std::pair(log.collectives, log.ending.get().getEndedUnixNs()); };
  std::map<decltype(processOf(logs.front())), std::pair<std::string, decltype(worthOf(logs.front()))>> best;
  for (const RankLog& log : logs) {
    auto& [path, worth] = best[processOf(log)];
    if (path.empty() || worthOf(log) > worth) std::tie(path, worth) = std::pair(log.path, worthOf(log));
  }
  std::set<std::string> kept;
  std::erase_if(logs, [&](const RankLog& log) {
    const std::string& path = best.at(processOf(log)).first;
    if (!log.hasPeers() || (log.path == path && kept.insert(path).second)) return false;
    notes.push_back(fmt::format("{} is left out: it is of the same process as {}", log.path, path));
    return true;
  });
}

void requireOneRun(const RankLog& one, const RankLog& other, bool haveOneRank) {
  const auto endsBefore = [](const RankLog& early, const RankLog& late) {
    const std::uint64_t end = early.ending.get().getEndedUnixNs();
    return end != 0 &&
           end + std::chrono::nanoseconds(thresholds::kWidestGapOfJob).count() < late.header.get().getStartedUnixNs();
  };
  if (!haveOneRank && !endsBefore(one, other) && !endsBefore(other, one)) return;
  fail(Status::Usage, "{} and {} are of different runs that used one id of NCCL's: give the traces of one run",
       one.path, other.path);
}

// For each log, the first of its job.
std::vector<std::size_t> findJobs(const std::vector<RankLog>& logs) {
  std::vector<std::size_t> parents(logs.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto rootOf = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  const auto join = [&](std::size_t one, std::size_t other) {
    const std::array roots = {rootOf(one), rootOf(other)};
    parents[std::ranges::max(roots)] = std::ranges::min(roots);
  };
  std::map<std::uint64_t, std::size_t> firstOfKey;
  std::map<std::uint64_t, std::size_t> firstOfHandle;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::size_t> holders;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    for (const auto& [membership, size] : logs[i].sizes) {
      const auto [holder, isAlone] = holders.try_emplace(membership, i);
      const std::size_t first = firstOfKey.try_emplace(membership.first, i).first->second;
      requireOneRun(logs[isAlone ? first : holder->second], logs[i], !isAlone);
      join(first, i);
    }
    for (const std::uint64_t key : logs[i].sharedKeys) join(firstOfHandle.try_emplace(key, i).first->second, i);
  }
  std::set<std::size_t> roots;
  std::set<std::optional<std::uint32_t>> ranks = {std::nullopt};
  for (std::size_t i = 0; i < logs.size(); ++i) {
    parents[i] = rootOf(i);
    if (!logs[i].sizes.empty()) roots.insert(parents[i]);
    if (!logs[i].sizes.empty()) ranks.insert(logs[i].rank);
  }
  // A rank that never got as far as its first communicator is known only by what its launcher said.
  for (std::size_t i = 0; i < logs.size() && roots.size() == 1; ++i) {
    if (!logs[i].hasPeers() && ranks.insert(logs[i].rank).second) parents[i] = *roots.begin();
  }
  return parents;
}

}  // namespace

JobTraces::JobTraces(std::vector<RankLog> logs, std::shared_ptr<const CallPool> pool)
    : logs_(std::move(logs)), pool_(std::move(pool)) {
  std::ranges::stable_sort(logs_, {}, [](const RankLog& log) { return log.rank.value_or(UINT32_MAX); });
  for (const RankLog& log : logs_) {
    for (const auto& [membership, size] : log.sizes) {
      Membership& communicator = communicators_[membership.first];
      communicator.size = std::max(communicator.size, size);
      communicator.logs[membership.second] = &log;
    }
    for (const auto& [side, calls] : log.sides) channels_.insert(side.channel);
  }
}

std::uint32_t JobTraces::sidesOf(const Channel& channel) const {
  return channel.isPointToPoint() ? 2 : communicators_.at(channel.communicator).size;
}

JobTraces::Member JobTraces::member(const Side& side) const {
  static const SideLog none;
  const auto& logs = communicators_.at(side.channel.communicator).logs;
  const auto log = logs.find(side.rank());
  if (log == logs.end()) return {nullptr, &none};
  const auto calls = log->second->sides.find(side);
  return {log->second, calls == log->second->sides.end() ? &none : &calls->second};
}

std::string JobTraces::nameOf(const std::vector<Side>& sides) const {
  const Membership& communicator = communicators_.at(sides.front().channel.communicator);
  const bool isLikeJob = std::ranges::all_of(
      communicator.logs, [](const auto& entry) { return entry.second->rank.value_or(entry.first) == entry.first; });
  std::set<std::uint32_t> ofCommunicator;
  std::set<std::uint32_t> ofJob;
  for (const Side& side : sides) {
    ofCommunicator.insert(side.rank());
    if (const RankLog* log = member(side).log; log != nullptr && log->rank) ofJob.insert(*log->rank);
  }
  if (isLikeJob || ofJob.size() == ofCommunicator.size()) return nameNumbers(isLikeJob ? ofCommunicator : ofJob);
  return fmt::format("{} of a communicator of {}", nameNumbers(ofCommunicator), communicator.size);
}

std::string JobTraces::nameMissing() const {
  std::map<std::uint64_t, std::vector<Side>> missing;  // by communicator
  for (const Channel& channel : channels_) {
    std::vector<Side> absent;
    bool hasCalls = false;
    for (Side side{channel}; side.index < sidesOf(channel); ++side.index) {
      hasCalls |= !member(side).calls->calls->empty();
      if (member(side).log == nullptr) absent.push_back(side);
    }
    if (hasCalls && !absent.empty()) std::ranges::copy(absent, std::back_inserter(missing[channel.communicator]));
  }
  // The largest most likely holds all that the others lack.
  const auto widest =
      std::ranges::max_element(missing, {}, [&](const auto& entry) { return communicators_.at(entry.first).size; });
  return widest == missing.end() ? "" : nameOf(widest->second);
}

// A sender may start before its receiver does: messages that nobody takes do no harm.
std::vector<TraceStart> JobTraces::startsFrom(TraceStart first, TraceStart preferred) const {
  std::vector<std::optional<TraceStart>> chosen(logs_.size());
  std::map<Side, std::uint64_t> cut;  // a collective's is kept as that of its first side
  const auto fits = [&](const RankLog& log, TraceStart start) {
    return std::ranges::all_of(log.sides, [&](const auto& entry) {
      const Side& side = entry.first;
      const std::uint64_t own = entry.second.firstFrom(start);
      const bool isMessage = side.channel.isPointToPoint();
      const auto other = cut.find({side.channel, isMessage ? 1 - side.index : 0});
      return other == cut.end() || (!isMessage        ? own == other->second
                                    : side.index == 0 ? own <= other->second
                                                      : own >= other->second);
    });
  };
  const TraceStart otherwise = preferred == TraceStart::First ? TraceStart::Latest : TraceStart::First;
  std::deque<const RankLog*> open = {logs_.data()};
  std::set<Channel> followed;
  for (; !open.empty(); open.pop_front()) {
    const RankLog& log = *open.front();
    std::optional<TraceStart>& start = chosen[&log - logs_.data()];
    if (start) continue;
    start = &log == logs_.data() ? first : fits(log, preferred) ? preferred : otherwise;
    if (!fits(log, *start)) return {};
    for (const auto& [side, calls] : log.sides) {
      cut[{side.channel, side.channel.isPointToPoint() ? side.index : 0}] = calls.firstFrom(*start);
      if (!followed.insert(side.channel).second) continue;
      for (Side other{side.channel}; other.index < sidesOf(side.channel); ++other.index) {
        if (const RankLog* peer = member(other).log) open.push_back(peer);
      }
    }
  }
  std::vector<TraceStart> starts;
  starts.reserve(logs_.size());
  for (std::size_t i = 0; i < logs_.size(); ++i)
    starts.push_back(logs_[i].hasLatestSnapshot ? chosen[i].value_or(preferred) : TraceStart::First);
  return starts;
}

std::vector<TraceStart> JobTraces::chooseStarts(TraceStart preferred) const {
  std::vector<TraceStart> starts = startsFrom(preferred, preferred);
  if (starts.empty())
    starts = startsFrom(preferred == TraceStart::First ? TraceStart::Latest : TraceStart::First, preferred);
  return starts;
}

SortedTraces sortIntoJobs(const std::vector<std::string>& traces) {
  const auto pool = std::make_shared<CallPool>();
  ReadTraces read = readLogs(traces, *pool);
  const bool hasJob = std::ranges::any_of(read.logs, [](const RankLog& log) { return !log.sizes.empty(); });
  SortedTraces sorted;
  for (const Error& error : read.errors) {
    if (!hasJob || error.status() != Status::BadFile) throw Error(error);
    sorted.notes.push_back(std::string("a trace is left out: ") + error.what());
  }
  dropCopies(read.logs, sorted.notes);
  const std::vector<std::size_t> jobOf = findJobs(read.logs);
  std::map<std::size_t, std::vector<RankLog>> jobs;
  for (std::size_t i = 0; i < jobOf.size(); ++i) jobs[jobOf[i]].push_back(std::move(read.logs[i]));
  for (auto& [first, logs] : jobs) sorted.jobs.emplace_back(std::move(logs), pool);
  return sorted;
}

JobTraces readJob(const std::vector<std::string>& traces) {
  const auto pool = std::make_shared<CallPool>();
  ReadTraces read = readLogs(traces, *pool);
  if (!read.errors.empty()) throw Error(read.errors.front());
  return {std::move(read.logs), pool};
}

std::string formatRanks(const std::vector<const RankLog*>& logs) {
  std::set<std::uint32_t> numbers;
  std::vector<std::string> parts;
  for (const RankLog* log : logs) {
    if (log->ranks().empty()) parts.push_back(log->label());
    numbers.merge(log->ranks());
  }
  if (!numbers.empty()) parts.insert(parts.begin(), formatNumbers(numbers));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string nameRanks(const std::vector<const RankLog*>& logs) {
  const bool areSeveral = logs.size() > 1 || logs.front()->ranks().size() > 1;
  if (logs.front()->ranks().empty()) return (areSeveral ? "processes " : "process ") + formatRanks(logs);
  return (areSeveral ? "ranks " : "rank ") + formatRanks(logs);
}

}  // namespace rewarp
