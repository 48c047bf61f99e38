#include "replayer/job/rank_hangs.h"

#include <fmt/format.h>

#include "format/model/endings.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/job/mismatches.h"
#include "replayer/job/standstill.h"

namespace rewarp {
namespace {

using EndingKind = schema::Ending::Kind;
using Wait = Standstill::Wait;
using Hold = Standstill::Hold;

constexpr std::size_t kMostPlacesShown = 4;

bool endsIn(const RankLog& log, EndingKind kind) { return log.ending.get().getKind() == kind; }

bool endsWell(const RankLog& log) { return endsIn(log, EndingKind::EXIT) && log.ending.get().getCode() == 0; }

void addWaitEdge(Finding& finding, const std::string& waiter, const std::string& awaited) {
  std::get<HangDetails>(finding.details).waitGraph.push_back({waiter, awaited});
}

std::string atLine(const Site& site) { return lineOf(site).empty() ? "" : " at " + lineOf(site); }

class HangFinder {
 public:
  explicit HangFinder(const JobTraces& job)
      : job_(job),
        standstill_(job),
        hasHung_(std::ranges::any_of(job.logs(), [](const RankLog& log) { return endsIn(log, EndingKind::HANG); })) {}

  std::vector<Finding> find() {
    const std::vector<Wait> waits = standstill_.waits();
    for (const Wait& wait : waits) addRootsOf(wait);
    if (!waits.empty() && blamed_.empty() && isLongEnough(waits.front())) addCycleFrom(waits.front());
    if (waits.empty()) addUnansweredCalls();
    if (findings_.empty()) addUnfinishedInit();
    if (findings_.empty() && waits.empty()) addStalledCollective();
    return std::move(findings_);
  }

 private:
  // The ranks of a job that is killed while it runs also stop at different calls.
  bool isLongEnough(const RankLog& waiter, std::uint64_t sinceUnixNs) const {
    const std::uint64_t end = waiter.ending.get().getEndedUnixNs();
    return hasHung_ || end > sinceUnixNs + std::chrono::nanoseconds(thresholds::kLateRank).count();
  }
  bool isLongEnough(const Wait& wait) const { return isLongEnough(*wait.log, wait.work->unixNs); }

  std::vector<Side> callersOf(CallNumber number) const {
    std::vector<Side> sides;
    for (Side side{number.channel}; side.index < job_.sidesOf(number.channel); ++side.index) {
      if (job_.member(side).calls->holds(number.sequence)) sides.push_back(side);
    }
    return sides;
  }

  std::string describeCall(const Side& side, std::uint64_t sequence) const {
    return fmt::format("{}, the {}", nameOf(CallNumber{side.channel, sequence}),
                       job_.pool()[job_.member(side).calls->at(sequence)].description);
  }

  void add(Finding finding, const RankLog& culprit) {
    if (!hasHung_) finding.certainty = Certainty::Possible;
    finding.reproducer.tracePath = culprit.path;
    findings_.push_back(std::move(finding));
  }

  void addAbsent(const std::vector<Side>& absent, CallNumber number) {
    const std::vector<Side> callers = callersOf(number);
    const std::string call = describeCall(callers.front(), number.sequence);
    const std::string waiters = job_.nameOf(callers);
    Finding finding = hangOfRanks(HangCause::AbsentRank, {}, explainSkip(job_, absent.front(), callers.front()));
    std::map<std::string, std::vector<Side>> places;
    for (const Side& side : absent) places[whereaboutsOf(*job_.member(side).log, "").description].push_back(side);
    for (const auto& [place, sides] : places) {
      if (finding.sites.size() < kMostPlacesShown)
        finding.sites.push_back(whereaboutsOf(*job_.member(sides.front()).log, job_.nameOf(sides)));
    }
    const RankLog& culprit = *job_.member(absent.front()).log;
    const bool hasEnded = !endsIn(culprit, EndingKind::HANG) && !endsIn(culprit, EndingKind::CUT);
    const std::string line = lineOf(finding.sites.front());
    const std::string instead = places.size() > 1 ? ""
                                : !line.empty()   ? fmt::format(", {} at {}", hasEnded ? "and ended" : "and is", line)
                                : hasEnded        ? ", and has ended: " + describeEnding(culprit.ending.get())
                                                  : "";
    finding.summary = fmt::format("{} never came to {}{}", job_.nameOf(absent), call, instead);
    finding.sites.push_back(siteOfCall(job_, callers.front(), number.sequence, waiters));
    if (finding.fix.empty())
      finding.fix = fmt::format("make {} reach the call{} too", job_.nameOf(absent), atLine(finding.sites.back()));
    addWaitEdge(finding, waiters, call);
    addWaitEdge(finding, call, job_.nameOf(absent));
    add(std::move(finding), culprit);
  }

  void addStuck(const Hold& hold, schema::Ending::StreamStop::Reader work, const Wait& wait) {
    const std::string who = job_.nameOf({hold.side});
    const std::string call = describeCall(wait.side, wait.sequence);
    const std::string waiter = job_.nameOf({wait.side});
    Finding finding = hangOfRanks(
        HangCause::StuckRank, fmt::format("{} never starts {}: it is stuck in {}", who, call, describeFirstWork(work)),
        "find out why that work does not end: `rewarp replay` on the traces of all ranks shows its threads");
    finding.sites = {siteOfHead(*hold.log, work), siteOfCall(job_, wait.side, wait.sequence, waiter)};
    addWaitEdge(finding, waiter, call);
    addWaitEdge(finding, call, who);
    addWaitEdge(finding, who, describeFirstWork(work));
    add(std::move(finding), *hold.log);
  }

  // Each rank is blamed once, for the oldest call that waits for it.
  void addRootsOf(const Wait& wait) {
    std::vector<Side> absent;
    bool hasExited = false;
    for (const Hold& hold : standstill_.holdsOf(wait)) {
      if (hold.behind || !blamed_.insert(hold.log).second) continue;
      if (hold.stuckWork) {
        addStuck(hold, *hold.stuckWork, wait);
      } else if (!hold.hasCalled) {
        absent.push_back(hold.side);
        hasExited |= endsWell(*hold.log);
      }
    }
    if (!absent.empty() && (hasExited || isLongEnough(wait))) addAbsent(absent, {wait.side.channel, wait.sequence});
  }

  // Every rank that is waited for waits itself, so following them leads round in a circle.
  void addCycleFrom(const Wait& start) {
    std::vector<std::pair<Wait, Hold>> path;
    const auto isAt = [](const Wait& wait) {
      return [number = CallNumber{wait.side.channel, wait.sequence}](const auto& step) {
        return CallNumber{step.first.side.channel, step.first.sequence} == number;
      };
    };
    Wait wait = start;
    while (std::ranges::none_of(path, isAt(wait))) {
      const Hold hold = standstill_.holdsOf(wait).at(0);
      path.emplace_back(wait, hold);
      wait = hold.behind.value();
    }
    path.erase(path.begin(), std::ranges::find_if(path, isAt(wait)));
    path.front().first = wait;
    std::ranges::rotate(path, std::ranges::min_element(path, {}, [](const auto& step) { return step.first.log; }));

    Finding finding = hangOfRanks(HangCause::CollectiveOrder, {}, kUseOneOrder);
    std::vector<std::string> parts;
    for (const auto& [waiting, hold] : path) {
      const std::string who = job_.nameOf({waiting.side});
      const Site& site = finding.sites.emplace_back(siteOfCall(job_, waiting.side, waiting.sequence, who));
      const std::string call =
          job_.pool()[job_.member(waiting.side).calls->at(waiting.sequence)].description + atLine(site);
      parts.push_back(fmt::format("{} waits for {} in the {}", who, job_.nameOf({hold.side}), call));
      addWaitEdge(finding, who, fmt::format("the {} of {}", call, who));
      addWaitEdge(finding, fmt::format("the {} of {}", call, who), job_.nameOf({hold.side}));
    }
    finding.summary = fmt::format("ranks make their calls in opposite orders: {}", fmt::join(parts, "; "));
    const RankLog& culprit = adviseOnCycle(path, finding.fix);
    add(std::move(finding), culprit);
  }

  // Returns the rank to look at first. In opposite orders, either all have made their calls or each lacks one.
  const RankLog& adviseOnCycle(const std::vector<std::pair<Wait, Hold>>& path, std::string& fix) const {
    const auto madeBy = [&](const Side& side) { return job_.member(side).calls->end(); };
    const auto isBehind = [&](const auto& step) { return madeBy(step.second.side) < madeBy(step.first.side); };
    const auto isLoneMessage = [](const auto& step) {
      return step.first.side.channel.isPointToPoint() && step.first.work->calls.size() == 1;
    };
    if (std::ranges::count_if(path, isBehind) == 1) {
      const auto& [wait, hold] = *std::ranges::find_if(path, isBehind);
      fix = fmt::format("{} seems to have skipped a call: it has made {} where {} has made {}, such as the one{}",
                        job_.nameOf({hold.side}), madeBy(hold.side), job_.nameOf({wait.side}), madeBy(wait.side),
                        atLine(siteOfCall(job_, wait.side, wait.sequence, "")));
      return *hold.log;
    }
    if (std::ranges::all_of(path, isLoneMessage))
      fix =
          "put each rank's sends and receives between ncclGroupStart and ncclGroupEnd: alone, each waits for its peer";
    return *path.front().first.log;
  }

  // Nothing is pending after a clean exit, or once a framework's time-out has aborted the communicator.
  void addUnansweredCalls() {
    for (const Channel& channel : job_.channels()) {
      std::map<std::uint64_t, std::vector<Side>> byEnd;
      for (Side side{channel}; side.index < job_.sidesOf(channel); ++side.index) {
        const JobTraces::Member member = job_.member(side);
        if (member.log != nullptr && member.log->isConclusive()) byEnd[member.calls->end()].push_back(side);
      }
      if (byEnd.size() < 2 || callersOf({channel, byEnd.begin()->first}).empty()) continue;
      const auto& [sequence, absent] = *byEnd.begin();
      const RankLog& culprit = *job_.member(absent.front()).log;
      const RankLog& caller = *job_.member(callersOf({channel, sequence}).front()).log;
      if (!endsWell(culprit) && !isLongEnough(caller, caller.recent.back().unixNs)) continue;
      if (blamed_.insert(&culprit).second) addAbsent(absent, {channel, sequence});
    }
  }

  void addUnfinishedInit() {
    const auto isInInit = [](const RankLog& log) {
      bool isIn = false;
      for (const auto thread : log.ending.get().getThreads()) isIn |= thread.getCall().startsWith("ncclCommInit");
      return isIn && log.newestCommunicator != 0;
    };
    const auto waiter = std::ranges::find_if(job_.logs(), isInInit);
    if (waiter == job_.logs().end()) return;
    std::vector<Side> absent;
    std::vector<Side> present;
    for (Side side{{waiter->newestCommunicator}}; side.index < job_.sidesOf(side.channel); ++side.index)
      (job_.member(side).log == nullptr ? absent : present).push_back(side);
    if (absent.empty()) return;
    const std::string who = job_.nameOf(absent);
    Finding finding =
        hangOfRanks(HangCause::AbsentRank,
                    fmt::format("{} never joined the communicator that {} began to make", who, job_.nameOf(present)),
                    fmt::format("make {} join it, with the same id and size", who));
    const auto culprit = std::ranges::find(job_.logs(), absent.front().rank(), &RankLog::rank);
    if (culprit != job_.logs().end()) finding.sites.push_back(whereaboutsOf(*culprit, nameRanks({&*culprit})));
    finding.sites.push_back(whereaboutsOf(*waiter, job_.nameOf(present)));
    addWaitEdge(finding, job_.nameOf(present), who);
    add(std::move(finding), *waiter);
    if (culprit == job_.logs().end()) findings_.back().certainty = Certainty::Possible;
  }

  void addStalledCollective() {
    for (const RankLog& log : job_.logs()) {
      if (!endsIn(log, EndingKind::HANG) || !log.ending.get().getExact()) continue;
      for (const auto stream : log.ending.get().getStreams()) {
        const auto work =
            std::ranges::find(log.pending, stream.getFirst(), [](const auto& one) { return one.work.operation; });
        if (stream.getAwaits().size() == 0 && work != log.pending.end() && work->work.node == kNoNode)
          return addStalled(work->calls.front().first, work->calls.front().second);
      }
    }
  }

  void addStalled(const Side& waiter, std::uint64_t sequence) {
    std::vector<Side> unknown;
    for (Side side{waiter.channel}; side.index < job_.sidesOf(side.channel); ++side.index) {
      if (sequence >= job_.member(side).calls->end()) unknown.push_back(side);
    }
    const std::string call = describeCall(waiter, sequence);
    Finding finding =
        unknown.empty()
            ? hangOfRanks(
                  HangCause::StalledCollective, fmt::format("{}, did not end, though all ranks made it", call),
                  "look for a rank that came late; or else at the network and NCCL's own log, with NCCL_DEBUG=INFO")
            : hangOfRanks(
                  HangCause::AbsentRank,
                  fmt::format("{}, did not end, and no trace shows that {} came to it", call, job_.nameOf(unknown)),
                  fmt::format("look at {}, whose trace is missing or cut short", job_.nameOf(unknown)));
    const std::string who = job_.nameOf(callersOf({waiter.channel, sequence}));
    finding.sites = {siteOfCall(job_, waiter, sequence, who)};
    addWaitEdge(finding, who, call);
    if (!unknown.empty()) finding.certainty = Certainty::Possible;
    add(std::move(finding), *job_.member(waiter).log);
  }

  const JobTraces& job_;
  Standstill standstill_;
  bool hasHung_;
  std::set<const RankLog*> blamed_;
  std::vector<Finding> findings_;
};

}  // namespace

Finding hangOfRanks(HangCause cause, std::string summary, std::string fix) {
  Finding finding;
  finding.details = HangDetails{.cause = cause};
  finding.summary = std::move(summary);
  finding.fix = std::move(fix);
  return finding;
}

std::vector<Finding> findHangsOfRanks(const JobTraces& job) { return HangFinder(job).find(); }

}  // namespace rewarp
