#include "replayer/fuzz/shrink.h"

#include "format/model/thresholds.h"

namespace rewarp {

bool Shrinker::dependsOnTiming(const std::vector<Rule>& rules) const {
  return !isRepeatable_ && std::ranges::any_of(rules, &Rule::dependsOnTiming);
}

std::uint64_t Shrinker::countShown(const std::vector<Rule>& rules, std::uint64_t tries) {
  return std::ranges::count_if(executor_.runAll(std::vector(tries, RunRequest{scheduleOf(rules), watch_})), fails_);
}

std::uint64_t Shrinker::countShownCached(const std::vector<Rule>& rules, std::uint64_t tries) {
  if (results_ == nullptr) return countShown(rules, tries);
  if (nextResult_ == results_->size()) results_->push_back(countShown(rules, tries));
  return results_->at(nextResult_++);
}

bool Shrinker::mayAttempt() const {
  return attempts_ < (brief_ ? thresholds::kMostBriefShrinkAttempts : thresholds::kMostShrinkAttempts);
}

bool Shrinker::stillFails(const std::vector<Rule>& rules) {
  if (!mayAttempt()) return false;
  ++attempts_;
  if (countShownCached(rules, 1) == 0) return false;
  return brief_ || !dependsOnTiming(rules) ||
         countShownCached(rules, thresholds::kTriesOfShrinkAttempt - 1) == thresholds::kTriesOfShrinkAttempt - 1;
}

// Drops halves, then quarters, and so on down to single rules.
void Shrinker::dropRules(std::vector<Rule>& rules) {
  for (std::size_t size = std::bit_ceil(rules.size()) / 2; size > 0; size /= 2) {
    for (std::size_t end = rules.size(); end > 0 && mayAttempt(); end -= std::min(end, size)) {
      std::vector<Rule> fewer = rules;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(end - std::min(end, size)),
                  fewer.begin() + static_cast<std::ptrdiff_t>(end));
      if (!fewer.empty() && stillFails(fewer)) rules = std::move(fewer);
    }
  }
}

// The fewer instructions are delayed, the further the other threads get ahead; and a single one names a line of source.
void Shrinker::narrowDelay(std::vector<Rule>& rules, std::size_t index) {
  std::vector<Rule> other = rules;
  std::uint64_t best = countShownCached(rules, thresholds::kTriesOfSeed);
  for (std::uint64_t i = 1; i <= thresholds::kOtherSeeds && best < thresholds::kTriesOfSeed; ++i) {
    other[index].value += 1;
    other[index].sites = i % 2 == 0 ? rules[index].sites : UINT64_MAX;
    if (const std::uint64_t shown = countShownCached(other, thresholds::kTriesOfSeed); shown > best) {
      best = shown;
      rules = other;
    }
  }
  for (const std::uint64_t half : {0xffffffff00000000, 0xffff0000ffff0000, 0xff00ff00ff00ff00, 0xf0f0f0f0f0f0f0f0,
                                   0xcccccccccccccccc, 0xaaaaaaaaaaaaaaaa}) {
    for (const std::uint64_t kept : {half, ~half}) {
      other = rules;
      other[index].sites &= kept;
      if (other[index].sites != 0 && other != rules && stillFails(other) && stillFails(other)) rules = other;
    }
  }
}

void Shrinker::shrink(std::vector<Rule>& rules) {
  dropRules(rules);
  const auto delay = std::ranges::find(rules, Rule::Kind::Delay, &Rule::kind);
  if (delay == rules.end()) return;
  narrowDelay(rules, delay - rules.begin());
  dropRules(rules);
}

void Shrinker::shrinkBriefly(std::vector<Rule>& rules) {
  brief_ = true;
  dropRules(rules);
}

bool Shrinker::failsAgain(const std::vector<Rule>& rules) {
  for (std::uint64_t tries = 0; tries < thresholds::kTriesOfShrinkAttempt; ++tries) {
    if (countShownCached(rules, 1) > 0) return true;
  }
  return false;
}

Shrinker::Rate Shrinker::measure(const std::vector<Rule>& rules) {
  Rate rate;
  const auto end = std::chrono::steady_clock::now() + thresholds::kTimeOfRate;
  for (; dependsOnTiming(rules) && rate.tries < thresholds::kTriesOfRate && std::chrono::steady_clock::now() < end;
       rate.tries += thresholds::kTriesOfSeed) {
    rate.shown += countShown(rules, thresholds::kTriesOfSeed);
  }
  return rate;
}

}  // namespace rewarp
