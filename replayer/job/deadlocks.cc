#include "replayer/job/deadlocks.h"

#include <fmt/format.h>

#include <numeric>

#include "format/model/thresholds.h"
#include "replayer/fuzz/call_swaps.h"
#include "replayer/job/rank_hangs.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostWaitersShown = 4;

struct Waiter {
  const RankLog* log = nullptr;
  OpId operation = 0;
};

Finding describeDeadlock(const std::vector<Waiter>& waiters) {
  Finding finding = hangOfRanks(HangCause::CollectiveOrder, {}, kUseOneOrder);
  std::vector<const RankLog*> logs;
  std::set<std::string> lines;
  for (const Waiter& waiter : waiters) {
    logs.push_back(waiter.log);
    if (finding.sites.size() == kMostWaitersShown) continue;
    lines.insert(
        lineOf(finding.sites.emplace_back(siteOfOperation(*waiter.log, waiter.operation, nameRanks({waiter.log})))));
  }
  finding.summary = nameRanks(logs) + " wait for each other in different calls";
  finding.key = fmt::format("deadlock {}", fmt::join(lines, " "));
  finding.reproducer.tracePath = waiters.front().log->path;
  return finding;
}

struct IssuedCall {
  CallNumber number;
  OpId operation = 0;
};

// Messages are left out, as a pipeline's may well be in flight both ways. So are the calls of one group, which NCCL
// launches together.
std::deque<IssuedCall> issuedBy(const RankLog& log, TraceStart start) {
  const TraceReader trace(log.path, start);
  std::deque<IssuedCall> issued;
  CollectiveWalker walker;
  const CollectiveWalker::Visit visit = [&](const CollectiveWalker::Queued& queued) {
    const Posting::Head& head = queued.calls.front();
    if (queued.calls.size() == 1 && queued.node == kNoNode && !isPointToPoint(head.kind))
      issued.push_back({head.number, queued.op.id});
  };
  trace.forEachOperation([&](const RecordedOp& op) {
    walker.apply(op, visit);
    return !op.get().isLost();
  });
  return issued;
}

// A GPU need not run two collectives at once, and then keeps to the order of their calls.
std::optional<Finding> findOppositeOrders(const JobReplay& replay) {
  const std::vector<RankLog>& logs = replay.job().logs();
  if (std::ranges::any_of(logs, [](const RankLog& log) { return !log.rank; })) return std::nullopt;
  std::vector<std::deque<IssuedCall>> queues;
  std::map<CallNumber, std::uint32_t> callers;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    for (const IssuedCall& call : queues.emplace_back(issuedBy(logs[i], replay.startOf(i)))) ++callers[call.number];
  }
  std::map<CallNumber, std::vector<std::size_t>> arrived;
  std::vector<std::size_t> moving(logs.size());
  std::iota(moving.begin(), moving.end(), 0);
  while (!moving.empty()) {
    const std::size_t rank = moving.back();
    moving.pop_back();
    if (queues[rank].empty()) continue;
    const CallNumber number = queues[rank].front().number;
    arrived[number].push_back(rank);
    if (arrived[number].size() < callers[number]) continue;
    for (const auto met = arrived.extract(number); const std::size_t member : met.mapped()) {
      queues[member].pop_front();
      moving.push_back(member);
    }
  }
  if (arrived.empty()) return std::nullopt;
  std::vector<Waiter> waiters;
  waiters.reserve(arrived.size());
  for (const auto& [number, ranks] : arrived) {
    const std::size_t rank = std::ranges::min(ranks);
    waiters.push_back({&logs[rank], queues[rank].front().operation});
  }
  std::ranges::sort(waiters, {}, &Waiter::log);
  Finding finding = describeDeadlock(waiters);
  finding.summary +=
      ", if a GPU does not run two collectives at once: they enter their communicators in opposite orders";
  return finding;
}

}  // namespace

std::optional<Finding> deadlockIn(const JobTraces& job, const std::vector<Outcome>& run,
                                  const std::vector<Outcome>& recorded) {
  if (std::ranges::any_of(run, &Outcome::hungOrFaulted)) return std::nullopt;
  std::vector<Waiter> waiters;
  for (std::size_t i = 0; i < run.size(); ++i) {
    const OpId operation = run[i].report.unanswered;
    if (operation != 0 && operation != recorded[i].report.unanswered) waiters.push_back({&job.logs()[i], operation});
  }
  // Where traces end at different calls, one rank may be left waiting for another that has simply ended.
  const auto waits = [](const Outcome& outcome) { return outcome.report.unanswered != 0; };
  if (waiters.size() < 2 || std::ranges::any_of(recorded, waits)) return std::nullopt;
  return describeDeadlock(waiters);
}

DeadlockSearch findDeadlocks(const JobReplay& replay, const std::vector<Outcome>& recorded, bool swapsThreads) {
  const JobTraces& job = replay.job();
  DeadlockSearch search;
  const auto add = [&](Finding finding) {
    finding.certainty = Certainty::Possible;
    if (std::ranges::count(search.findings, finding.key, &Finding::key) == 0)
      search.findings.push_back(std::move(finding));
  };
  for (std::size_t rank = 0; rank < job.logs().size() && swapsThreads; ++rank) {
    const TraceReader trace(job.logs()[rank].path, replay.startOf(rank));
    const Program program(trace);
    const std::vector<Rule> swaps = CallSwaps(program).ofCollectives();
    for (const Rule& swap : std::span(swaps).first(std::min(swaps.size(), thresholds::kMostSwapsOfCollectives))) {
      JobReplay::Requests requests = replay.recordedOrder();
      requests[rank].schedule = scheduleOf({swap});
      const std::vector<Outcome> outcomes = replay.run(requests);
      ++search.runs;
      std::optional<Finding> finding = deadlockIn(job, outcomes, recorded);
      if (!finding) continue;
      finding->summary += ": nothing orders the two threads that make them";
      finding->fix = "make these calls from one thread, or order the threads alike on all ranks";
      finding->reproducer.schedule = outcomes[rank].report.schedule;
      add(std::move(*finding));
    }
  }
  if (std::optional<Finding> finding = findOppositeOrders(replay)) add(std::move(*finding));

  // A window may start with a message that its receiver has had already.
  const auto startsLate = [](const RankLog& log) {
    return log.header.get().getFirstOperation() > 1 || log.hasLatestSnapshot;
  };
  if (std::ranges::any_of(job.logs(), startsLate)) return search;
  ++search.runs;
  if (auto finding = deadlockIn(job, replay.run(replay.recordedOrder(), Exchange::Waits::ForAllRanks), recorded)) {
    finding->summary += ", unless NCCL buffers what they send, as it does for small messages only";
    finding->fix = "put the calls into one group, or let one of the ranks receive first";
    add(std::move(*finding));
  }
  return search;
}

}  // namespace rewarp
