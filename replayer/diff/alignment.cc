#include "replayer/diff/alignment.h"

#include <set>

#include "format/model/thresholds.h"

namespace rewarp::diff {
namespace {

// A window starts where so many steps agree.
constexpr std::size_t kStepsThatStartWindow = 8;
// A place where fewer do counts as so many launches further away.
constexpr std::int64_t kLaunchesOfMismatch = 3;
// What so many lanes have in common tells none from another.
constexpr std::size_t kMostLanesOfTrait = 64;

using Steps = std::vector<const Step*>;

struct Lane {
  Steps work;
  std::vector<Steps> downloads{1};  // before all work, and then behind each piece

  std::uint64_t keyAt(std::size_t index) const { return index < work.size() ? work[index]->key : 0; }
};

enum class Partition : std::uint8_t { ByThread, ByStream, ByBoth };

// In the order of their threads' and streams' numbers.
std::vector<Lane> lanesOf(const std::vector<Step>& steps, Partition partition) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, Lane> named;
  for (const Step& step : steps) {
    const std::pair name(partition == Partition::ByStream ? 0 : step.thread,
                         partition == Partition::ByThread ? 0 : step.stream);
    Lane& lane = named[name];
    if (step.downloadedFrom) {
      lane.downloads.back().push_back(&step);
    } else {
      lane.work.push_back(&step);
      lane.downloads.emplace_back();
    }
  }
  std::vector<Lane> lanes;
  std::ranges::move(named | std::views::values, std::back_inserter(lanes));
  return lanes;
}

// Calls `visit` with each step, and the number of pieces of work before it.
void forEachStep(const Lane& lane, const std::function<void(const Step&, std::size_t)>& visit) {
  for (std::size_t i = 0; i < lane.downloads.size(); ++i) {
    for (const Step* download : lane.downloads[i]) visit(*download, i);
    if (i < lane.work.size()) visit(*lane.work[i], i);
  }
}

// Those with the most in common go together. The rest go in order, and those left over get an empty partner.
std::vector<Both<std::size_t>> pairLanes(Both<std::vector<Lane>>& lanes) {
  using Counts = std::map<std::size_t, std::uint64_t>;  // by lane
  std::unordered_map<std::uint64_t, Both<Counts>> traits;
  for (const int side : {0, 1}) {
    for (std::size_t lane = 0; lane < lanes[side].size(); ++lane) {
      forEachStep(lanes[side][lane], [&](const Step& step, std::size_t place) {
        for (const std::uint64_t trait : {step.key, step.content, step.places, drawFrom(step.content, place)})
          ++traits[trait][side][lane];
      });
    }
  }
  std::map<Both<std::size_t>, std::uint64_t> common;
  for (const auto& [trait, counts] : traits) {
    if (std::max(counts[0].size(), counts[1].size()) > kMostLanesOfTrait) continue;
    for (const auto& [first, inFirst] : counts[0]) {
      for (const auto& [second, inSecond] : counts[1]) common[{first, second}] += std::min(inFirst, inSecond);
    }
  }
  std::vector<std::pair<Both<std::size_t>, std::uint64_t>> ranked(common.begin(), common.end());
  std::ranges::stable_sort(ranked, [](const auto& one, const auto& other) { return one.second > other.second; });

  const std::size_t count = std::max(lanes[0].size(), lanes[1].size());
  Both<std::set<std::size_t>> open;
  for (const int side : {0, 1}) {
    lanes[side].resize(count);
    for (std::size_t lane = 0; lane < count; ++lane) open[side].insert(lane);
  }
  std::vector<Both<std::size_t>> pairs;
  const auto take = [&](Both<std::size_t> pair) {
    if (!open[0].contains(pair[0]) || !open[1].contains(pair[1])) return;
    for (const int side : {0, 1}) open[side].erase(pair[side]);
    pairs.push_back(pair);
  };
  for (const auto& [pair, score] : ranked) take(pair);
  while (!open[0].empty()) take({*open[0].begin(), *open[1].begin()});
  return pairs;
}

// In a loop, a window fits in many places. It knows how many launches came before it, but the other may have repeated
// some. Values that occur once in each recording tell by how many launches the second is ahead. Nothing if there are
// none, and a trace has not counted either, as one that `trim` has cut.
std::optional<std::int64_t> leadOfSecond(const Both<std::vector<Step>>& steps, bool areCounted) {
  std::unordered_map<std::uint64_t, Both<Steps>> alike;
  for (const int side : {0, 1}) {
    for (const Step& step : steps[side]) alike[step.content][side].push_back(&step);
  }
  std::map<std::int64_t, std::uint64_t> votes;
  if (areCounted) votes[0] = 0;
  for (const auto& [content, both] : alike) {
    if (both[0].size() == 1 && both[1].size() == 1) ++votes[both[1][0]->launches - both[0][0]->launches];
  }
  if (votes.empty()) return std::nullopt;
  const auto rankOf = [](const auto& entry) { return std::pair(entry.second, -std::abs(entry.first)); };
  return std::ranges::max_element(votes, {}, rankOf)->first;
}

// Where a lane that starts in a window joins the other: at the nearest step from which they agree. Between two launches
// their values decide, and then the numbers of their operations, which a window keeps.
std::size_t startOfWindow(const Lane& late, const Lane& early, std::optional<std::int64_t> leadOfEarly) {
  if (late.work.empty()) return early.work.size();
  const Step& first = *late.work.front();
  std::optional<std::tuple<bool, std::int64_t, bool, OpId, std::size_t>> best;
  for (std::size_t start = 0; start < early.work.size(); ++start) {
    const Step& there = *early.work[start];
    const std::size_t length = std::min({kStepsThatStartWindow, late.work.size(), early.work.size() - start});
    std::size_t agreeing = 0;
    while (agreeing < length && late.keyAt(agreeing) == early.keyAt(start + agreeing)) ++agreeing;
    const std::int64_t apart = leadOfEarly ? std::abs(first.launches + *leadOfEarly - there.launches) : 0;
    // A real difference soon after the start must not drive it to another turn of the loop.
    const std::tuple rank(
        agreeing == 0, apart + (agreeing < length ? kLaunchesOfMismatch : 0), first.content != there.content,
        std::max(first.operation, there.operation) - std::min(first.operation, there.operation), start);
    if (!best || rank < *best) best = rank;
  }
  return best ? std::get<4>(*best) : 0;
}

// Of two recordings of which one is a window.
struct Start {
  int lateSide = 0;
  std::optional<std::int64_t> leadOfEarly{};
};

class Aligner {
 public:
  Aligner(const Both<std::vector<Step>>& steps, Partition partition, std::optional<Start> start) : start_(start) {
    Both<std::vector<Lane>> lanes = {lanesOf(steps[0], partition), lanesOf(steps[1], partition)};
    for (const auto [first, second] : pairLanes(lanes)) alignLanes({&lanes[0][first], &lanes[1][second]});
    pairMovedWork();
  }

  std::uint64_t score() const { return score_; }

  Alignment finish() {
    for (auto& [gap, steps] : gaps_) {
      for (const int side : {0, 1})
        std::ranges::transform(steps[side], std::back_inserter(gap.steps[side]), &Step::vertex);
      if (!steps[0].empty() || !steps[1].empty()) result_.gaps.push_back(gap);
    }
    return std::move(result_);
  }

 private:
  using Lanes = Both<const Lane*>;
  using Places = Both<std::size_t>;
  using Runs = std::unordered_map<std::uint64_t, std::vector<std::size_t>>;

  void pair(const Step* first, const Step* second) {
    result_.pairs.push_back({first->vertex, second->vertex});
    score_ += 1 + (first->content == second->content) + (first->places == second->places);
  }

  // Returns how many of each are left alone.
  Places pairDownloads(Both<Steps> lists) {
    for (Steps& list : lists) {
      // Of a poll, only the last answer counts.
      const auto isAskedAgain = [](const Step* one, const Step* other) {
        return one->key == other->key && one->downloadedFrom == other->downloadedFrom;
      };
      list.erase(list.begin(), std::unique(list.rbegin(), list.rend(), isAskedAgain).base());
    }
    const auto pairBy = [&](std::uint64_t Step::* trait, bool needsEqualCounts) {
      std::map<std::uint64_t, Both<Steps>> alike;
      for (const int side : {0, 1}) {
        for (const Step* step : lists[side]) alike[step->*trait][side].push_back(step);
      }
      lists = {};
      for (const auto& [value, both] : alike) {
        const bool pairs = !needsEqualCounts || both[0].size() == both[1].size();
        const std::size_t count = pairs ? std::min(both[0].size(), both[1].size()) : 0;
        for (std::size_t i = 0; i < count; ++i) pair(both[0][i], both[1][i]);
        for (const int side : {0, 1})
          lists[side].insert(lists[side].end(), both[side].begin() + count, both[side].end());
      }
      for (Steps& list : lists) std::ranges::sort(list);
    };
    pairBy(&Step::key, true);
    pairBy(&Step::content, false);
    pairBy(&Step::key, true);
    for (const int side : {0, 1}) result_.loneDownloads[side] += lists[side].size();
    return {lists[0].size(), lists[1].size()};
  }

  static std::uint64_t runAt(const Lane& lane, std::size_t place) {
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < thresholds::kStepsThatRejoin; ++i) hash = drawFrom(hash, lane.keyAt(place + i));
    return hash;
  }

  // The nearest places from which the lanes agree again, or else their ends. The search goes no further than the gap.
  static Places rejoin(const Lanes& lanes, Places at, Runs& ofSecond) {
    if (ofSecond.empty()) {
      for (std::size_t place = 0; place <= lanes[1]->work.size(); ++place)
        ofSecond[runAt(*lanes[1], place)].push_back(place);
    }
    Places best = {lanes[0]->work.size(), lanes[1]->work.size()};
    const std::size_t end = std::min(best[0], at[0] + thresholds::kMostStepsApart);
    for (std::size_t first = at[0]; first < end && first + at[1] < best[0] + best[1]; ++first) {
      const auto places = ofSecond.find(runAt(*lanes[0], first));
      if (places == ofSecond.end()) continue;
      const auto second = std::ranges::lower_bound(places->second, at[1]);
      if (second != places->second.end() && first + *second < best[0] + best[1]) best = {first, *second};
    }
    return best;
  }

  void addGap(const Lanes& lanes, Places from, Places to, Gap gap) {
    Both<Steps> steps;
    for (const int side : {0, 1})
      steps[side].assign(lanes[side]->work.begin() + from[side], lanes[side]->work.begin() + to[side]);
    gaps_.emplace_back(std::move(gap), std::move(steps));
  }

  void alignLanes(const Lanes& lanes) {
    Places at{};
    if (start_) {
      const int late = start_->lateSide;
      at[1 - late] = startOfWindow(*lanes[late], *lanes[1 - late], start_->leadOfEarly);
      addGap(lanes, {}, at, {.steps = {}, .isHead = true});
    }
    const Places ends = {lanes[0]->work.size(), lanes[1]->work.size()};
    Runs runs;
    while (true) {
      const bool hasEnded = at[0] == ends[0] || at[1] == ends[1];
      const bool agree = hasEnded || lanes[0]->keyAt(at[0]) == lanes[1]->keyAt(at[1]);
      const Places next = agree ? at : rejoin(lanes, at, runs);
      Both<Steps> downloads;
      for (const int side : {0, 1}) {
        for (std::size_t i = at[side]; i <= next[side]; ++i)
          std::ranges::copy(lanes[side]->downloads[i], std::back_inserter(downloads[side]));
      }
      const Places lone = pairDownloads(std::move(downloads));
      if (!agree) addGap(lanes, at, next, {});
      if (next[0] == ends[0] || next[1] == ends[1]) {
        const bool isAlone = ends[0] == 0 || ends[1] == 0;
        const bool precedesDownload = lone[next[0] == ends[0] ? 0 : 1] > 0;
        return addGap(lanes, next, ends, {{}, isAlone, true, precedesDownload});
      }
      pair(lanes[0]->work[next[0]], lanes[1]->work[next[1]]);
      at = {next[0] + 1, next[1] + 1};
    }
  }

  // Such as a library's first use, which another thread may get to.
  void pairMovedWork() {
    const auto mayHaveMoved = [&](const Gap& gap) { return gap.isHead ? !start_ : !gap.isTail; };
    std::map<std::uint64_t, Both<Steps>> alike;
    for (const auto& [gap, steps] : gaps_) {
      for (const int side : {0, 1}) {
        for (const Step* step : steps[side]) {
          if (mayHaveMoved(gap)) alike[step->key][side].push_back(step);
        }
      }
    }
    std::set<const Step*> paired;
    for (auto& [key, both] : alike) {
      if (both[0].size() != both[1].size()) continue;
      for (Steps& steps : both) std::ranges::sort(steps);
      for (std::size_t i = 0; i < both[0].size(); ++i) {
        result_.pairs.push_back({both[0][i]->vertex, both[1][i]->vertex});
        paired.insert({both[0][i], both[1][i]});
      }
    }
    for (auto& [gap, both] : gaps_) {
      for (Steps& steps : both) std::erase_if(steps, [&](const Step* step) { return paired.contains(step); });
    }
  }

  std::optional<Start> start_;
  std::vector<std::pair<Gap, Both<Steps>>> gaps_;
  Alignment result_;
  std::uint64_t score_ = 0;
};

}  // namespace

Alignment align(const Both<const Program*>& programs, const Both<std::vector<VertexId>>& steps) {
  const Both<std::vector<Step>> described = {describeSteps(*programs[0], steps[0]),
                                             describeSteps(*programs[1], steps[1])};
  std::optional<Start> start;
  if (isWindow(*programs[0]) || isWindow(*programs[1])) {
    const auto isCounted = [](const Program* program) {
      return !isWindow(*program) || program->trace().ending().getLaunches() > 0;
    };
    start = {programs[1]->trace().header().getFirstOperation() > programs[0]->trace().header().getFirstOperation(),
             leadOfSecond(described, std::ranges::all_of(programs, isCounted))};
    if (start->lateSide == 1 && start->leadOfEarly) start->leadOfEarly = -*start->leadOfEarly;
  }
  Aligner best(described, Partition::ByThread, start);
  for (const Partition partition : {Partition::ByStream, Partition::ByBoth}) {
    if (Aligner other(described, partition, start); other.score() > best.score()) best = std::move(other);
  }
  return best.finish();
}

}  // namespace rewarp::diff
