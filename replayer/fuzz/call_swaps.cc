#include "replayer/fuzz/call_swaps.h"

#include <ranges>
#include <set>

#include "format/base/error.h"
#include "format/base/hash.h"
#include "format/model/thresholds.h"

namespace rewarp {
namespace {

// Where calls meet.
struct Meeting {
  enum class Kind : std::uint8_t { Event, Communicator, Stream, LegacyOf, BlockingOf };  // the last two, a context

  Kind kind{};
  std::uint32_t id = 0;

  auto operator<=>(const Meeting&) const = default;
};

// A call joins the newest calls at one meeting, and is swapped with those at another, which is mostly the same.
struct Attendance {
  Meeting joins;
  Meeting meets;
};

std::vector<Attendance> attendancesOf(Operation::Reader op,
                                      const std::unordered_map<std::uint32_t, schema::Stream::Reader>& streams) {
  using enum Meeting::Kind;
  std::vector<Attendance> found;
  const auto attend = [&](Meeting meeting) { found.push_back({meeting, meeting}); };
  if (op.isSync() || (op.isQuery() && op.getResult() == 0)) {
    // A sync that comes earlier covers less of other threads' work, as it does when their whole thread is late.
    const auto target = op.isSync() ? op.getSync() : op.getQuery().getTarget();
    if (target.isEvent()) attend({Event, target.getEvent()});
  }
  if (!op.isWork() || op.getStream() == 0) return found;
  if (op.getWork().isEventRecord()) attend({Event, op.getWork().getEventRecord()});
  if (op.getWork().isEventWait()) attend({Event, op.getWork().getEventWait()});
  if (op.getWork().isCollectives()) attend({Communicator, op.getWork().getCollectives().getCommunicator()});
  attend({Stream, op.getStream()});
  const auto stream = streams.find(op.getStream());
  if (stream == streams.end() || stream->second.getKind() == schema::Stream::Kind::NON_BLOCKING) return found;
  Attendance implicit{{LegacyOf, stream->second.getContext()}, {BlockingOf, stream->second.getContext()}};
  if (stream->second.getKind() != schema::Stream::Kind::LEGACY) std::swap(implicit.joins, implicit.meets);
  found.push_back(implicit);
  return found;
}

std::uint64_t lineOfCall(Operation::Reader op) {
  const bool launches = op.isWork() && op.getWork().isLaunch();
  return drawFrom(op.getCall(), op.getSite(), op.getPythonSite(), op.getStream(),
                  launches ? op.getWork().getLaunch().getFunction() : 0);
}

}  // namespace

CallSwaps::CallSwaps(const Program& program) : program_(program) {
  const std::deque<RecordedOp>& ops = program.graph().operations();
  if (program.trace().header().getHostSyncObserved().size() == 0 || movableThreads(ops).empty()) return;
  const CallOrder order(ops);
  std::unordered_map<std::uint32_t, schema::Stream::Reader> streams;
  std::map<Meeting, std::deque<std::uint32_t>> newest;  // of each thread's lines
  std::set<std::pair<std::uint64_t, std::uint64_t>> swappedLines;
  std::vector<Rule> others;
  for (std::uint32_t call = 0; call < ops.size() && swappedLines.size() < thresholds::kMostCallSwaps; ++call) {
    const Operation::Reader op = ops[call].get();
    if (op.isStreamCreate()) streams[op.getStreamCreate().getId()] = op.getStreamCreate();
    if (!order.moves(call)) continue;
    const std::uint64_t line = lineOfCall(op);
    for (const auto& [joins, meets] : attendancesOf(op, streams)) {
      for (const std::uint32_t rival : newest[meets] | std::views::reverse) {
        if (!order.canPass(call, rival) || !swappedLines.emplace(line, lineOfCall(ops[rival].get())).second) continue;
        const Rule swap{Rule::Kind::CallBefore, {ops[call].id}, {ops[rival].id}};
        (meets.kind == Meeting::Kind::Event ? swaps_ : others).push_back(swap);
      }
      std::deque<std::uint32_t>& calls = newest[joins];
      std::erase_if(calls, [&](std::uint32_t older) {
        return ops[older].get().getThread() == op.getThread() && lineOfCall(ops[older].get()) == line;
      });
      calls.push_back(call);
      if (calls.size() > thresholds::kRivalsOfCall) calls.pop_front();
    }
  }
  swaps_.insert(swaps_.end(), others.begin(), others.end());
}

// Swaps may contradict each other, and a sync may come to wait for a callback that ends after it.
bool CallSwaps::isLegal(const std::vector<Rule>& rules) const {
  try {
    return reorderedProgram(program_, rules).has_value();
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::vector<Rule>> CallSwaps::forAnalysis() const {
  const std::size_t affordable = thresholds::kCallsOfAnalysedSwaps / (program_.graph().operations().size() + 1);
  std::vector<std::vector<Rule>> orders;
  for (const Rule& swap :
       std::span(swaps_).first(std::min({swaps_.size(), affordable, thresholds::kMostAnalysedCallSwaps}))) {
    if (isLegal({swap})) orders.push_back({swap});
  }
  return orders;
}

std::vector<Rule> CallSwaps::ofCollectives() const {
  const auto isCollectiveCall = [&](WorkKey work) {
    const auto id = program_.graph().find(work.operation, kNoNode, Point::Start);
    return id && program_.vertex(*id).work.isCollectives();
  };
  std::vector<Rule> swaps;
  std::ranges::copy_if(swaps_, std::back_inserter(swaps), [&](const Rule& swap) {
    return isCollectiveCall(swap.work) && isCollectiveCall(swap.other) && isLegal({swap});
  });
  return swaps;
}

std::optional<std::vector<Rule>> CallSwaps::draw(std::uint64_t seed, Shard shard,
                                                 std::unordered_set<std::uint64_t>& drawn) const {
  if (swaps_.empty()) return std::nullopt;
  const auto takes = [&](const std::vector<Rule>& rules) {
    const std::uint64_t identity = identityOf(rules);
    return shard.owns(identity) && drawn.insert(identity).second && isLegal(rules);
  };
  for (std::size_t i = 0; i < swaps_.size(); ++i) {
    std::vector<Rule> alone = {swaps_[(seed % swaps_.size() + i) % swaps_.size()]};
    if (takes(alone)) return alone;
  }
  for (std::uint64_t attempt = 0; attempt < thresholds::kDrawsForNewOrder * shard.count; ++attempt) {
    std::set<std::size_t> chosen;
    for (std::uint64_t i = 0; i < 2 + attempt % 2; ++i) chosen.insert(drawFrom(seed, attempt, i) % swaps_.size());
    std::vector<Rule> together;
    together.reserve(chosen.size());
    for (const std::size_t index : chosen) together.push_back(swaps_[index]);
    if (takes(together)) return together;
  }
  return std::nullopt;
}

}  // namespace rewarp
