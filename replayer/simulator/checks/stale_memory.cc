#include "replayer/simulator/checks/stale_memory.h"

#include <ranges>

#include "format/base/hash.h"
#include "format/model/thresholds.h"

namespace rewarp::cpu {

void StaleMemory::forget(Range places) {
  histories_.erase(histories_.lower_bound(roundDown(places.begin, kLineBytes)), histories_.lower_bound(places.end));
}

bool StaleMemory::forgetAll() {
  histories_.clear();
  return std::exchange(hasMissed_, false);
}

void StaleMemory::countInstruction(const PastAccess& who) {
  const bool isNextLane = who.instruction == last_.instruction && who.block == last_.block &&
                          who.thread / kLanes == last_.thread / kLanes && who.thread > last_.thread;
  instructions_ += isNextLane ? 0 : 1;
  last_ = who;
}

bool StaleMemory::mustSee(const Write& write, const Warp& warp, unsigned lane, const Access& access) {
  if (write.readers.size() > thresholds::kMostReadersOfWrite ||
      (write.passes >= thresholds::kMostPassesOfWrite && write.lastPass != instructions_))
    return true;
  const auto precedes = [&](const PastAccess& past) {
    return causality_.precedes(past, access.inShared, warp, lane) ||
           causality_.precedesIn(Causality::View::Sequential, past, warp, lane);
  };
  // An atomic is also a read, and so is over when a shuffle has told its warp of it. Cooperative groups rely on that.
  PastAccess asRead = write.who;
  asRead.writes = false;
  const bool isOfOwnWarp = asRead.block == access.who.block && asRead.thread / kLanes == access.who.thread / kLanes;
  return precedes(write.updates && isOfOwnWarp ? asRead : write.who) || std::ranges::any_of(write.readers, precedes);
}

StaleMemory::History::iterator StaleMemory::firstMissed(History& history, const Warp& warp, unsigned lane,
                                                        const Access& access) {
  const std::uint64_t drawn = seed_ == 0 ? 0 : drawFrom(seed_, instructions_) % (history.size() + 1);
  auto missed = history.end();
  for (std::size_t index = history.size(); index-- > drawn;) {
    if (history[index].place.clippedTo(access.place).empty()) continue;
    if (mustSee(history[index], warp, lane, access)) break;
    missed = history.begin() + static_cast<std::ptrdiff_t>(index);
  }
  return missed;
}

std::uint8_t* StaleMemory::load(History& history, History::iterator missed, const Access& access) {
  const PastAccess& who = access.who;
  std::uint32_t unread = UINT32_MAX;  // by offset in the line
  for (Write& write : std::ranges::subrange(history.begin(), missed) | std::views::reverse) {
    const Range common = write.place.clippedTo(access.place);
    const std::uint32_t bytes = common.empty() ? 0 : ((1U << common.size()) - 1) << common.begin % kLineBytes;
    if ((std::exchange(unread, unread & ~bytes) & bytes) == 0 || !causality_.areMorallyStrong(write.who, who)) continue;
    const auto isSame = [&](const PastAccess& known) { return known.block == who.block && known.thread == who.thread; };
    if (write.readers.size() <= thresholds::kMostReadersOfWrite && std::ranges::none_of(write.readers, isSame))
      write.readers.push_back(who);
  }
  if (missed == history.end()) return nullptr;

  hasMissed_ = true;
  if (std::exchange(missed->lastPass, instructions_) != instructions_)
    missed->passes += access.waits ? thresholds::kPassesOfWaitingLoad : 1;
  LineBytes& line = spareLine();
  std::copy_n(access.bytes, access.place.size(), &line[access.place.begin % kLineBytes]);
  for (const Write& write : std::ranges::subrange(missed, history.end()) | std::views::reverse) {
    const std::uint64_t at = write.place.begin % kLineBytes;
    std::copy_n(&write.before[at], write.place.size(), &line[at]);
  }
  if (who.strong && missed->place.begin == access.place.begin)
    detour_ = {access.place.begin, causality_.exchangeFlag(access.place.begin, missed->flagBefore)};
  return &line[access.place.begin % kLineBytes];
}

std::uint8_t* StaleMemory::store(History& history, History::iterator missed, const Access& access) {
  const std::uint64_t at = access.place.begin % kLineBytes;
  Write write{access.who, access.place, access.updates};
  // Nothing may come between an atomic and the write that it read.
  if (missed == history.end() || missed->updates || missed->place != access.place) {
    std::copy_n(access.bytes, access.place.size(), &write.before[at]);
    write.flagBefore = causality_.flagAt(access.place.begin);
    history.push_back(std::move(write));
    return nullptr;
  }
  write.before = missed->before;
  write.flagBefore = missed->flagBefore;
  std::copy_n(access.stored, access.place.size(), &missed->before[at]);
  const auto placed = history.insert(missed, std::move(write));
  detour_ = {access.place.begin, causality_.exchangeFlag(access.place.begin, placed->flagBefore), &placed[1]};
  return spareLine().data();
}

std::uint8_t* StaleMemory::begin(const Warp& warp, unsigned lane, const Access& access) {
  const std::uint64_t line = roundDown(access.place.begin, kLineBytes);
  const PastAccess& who = access.who;
  if (who.agent != Agent::Thread || access.place.end > line + kLineBytes) {
    if (who.writes || who.strong) forget(access.place);
    return nullptr;
  }
  countInstruction(who);
  if (!who.writes) {
    const auto known = histories_.find(line);
    if (known == histories_.end()) return nullptr;
    return load(known->second, firstMissed(known->second, warp, lane, access), access);
  }
  if (histories_.size() > mostHistories_) histories_.clear();
  History& history = histories_[line];
  if (history.size() == thresholds::kMostWritesOfHistory) history.erase(history.begin());
  const bool mayComeEarlier = seed_ != 0 && who.strong && !access.updates && access.stored != nullptr;
  return store(history, mayComeEarlier ? firstMissed(history, warp, lane, access) : history.end(), access);
}

void StaleMemory::end() {
  if (!detour_) return;
  Causality::Flag earlier = causality_.exchangeFlag(detour_->place, std::move(detour_->newest));
  if (detour_->next != nullptr) detour_->next->flagBefore = std::move(earlier);
  detour_.reset();
}

}  // namespace rewarp::cpu
