#include "replayer/job/mismatches.h"

#include <fmt/format.h>

namespace rewarp {
namespace {

constexpr std::size_t kMostVariantsShown = 4;

template <class Differ>
std::optional<std::uint64_t> firstWhere(const SideLog& one, const SideLog& other, Differ differ) {
  for (std::uint64_t i = std::max(one.first, other.first); i < std::min(one.end(), other.end()); ++i) {
    if (one.at(i) != other.at(i) && differ(one.at(i), other.at(i))) return i;
  }
  return std::nullopt;
}

bool disagree(const CallPool& pool, SignatureId one, SignatureId other) {
  return !pool[one].head.agreesWith(pool[other].head);
}

// Windows may cover different stretches, so each side is held against the one that reaches furthest before it.
std::optional<std::uint64_t> firstMismatch(const JobTraces& job, const Channel& channel) {
  std::map<std::pair<std::uint64_t, const void*>, const SideLog*> variants;
  for (Side side{channel}; side.index < job.sidesOf(channel); ++side.index) {
    const SideLog* calls = job.member(side).calls;
    variants[{calls->first, calls->calls.get()}] = calls;
  }
  std::optional<std::uint64_t> first;
  const SideLog* furthest = variants.begin()->second;
  for (const auto& [key, calls] : variants) {
    const auto found = firstWhere(*furthest, *calls, std::bind_front(disagree, std::cref(job.pool())));
    if (found) first = std::min(*found, first.value_or(*found));
    if (calls->end() > furthest->end()) furthest = calls;
  }
  return first;
}

// The sides that agree with each other, the fewest first. Of two as many, that without the lowest rank.
std::vector<std::vector<Side>> variantsAt(const JobTraces& job, CallNumber number) {
  std::vector<std::vector<Side>> variants;
  for (Side side{number.channel}; side.index < job.sidesOf(number.channel); ++side.index) {
    const SideLog& calls = *job.member(side).calls;
    if (!calls.holds(number.sequence)) continue;
    const auto like = std::ranges::find_if(variants, [&](const std::vector<Side>& variant) {
      return !disagree(job.pool(), calls.at(number.sequence), job.member(variant.front()).calls->at(number.sequence));
    });
    (like == variants.end() ? variants.emplace_back() : *like).push_back(side);
  }
  std::ranges::reverse(variants);
  std::ranges::stable_sort(variants, {}, &std::vector<Side>::size);
  return variants;
}

Finding describeMismatch(const JobTraces& job, CallNumber number, const std::vector<std::vector<Side>>& variants) {
  Finding finding;
  finding.details = MismatchDetails();
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (i + 1 >= kMostVariantsShown && i + 1 < variants.size()) continue;
    const std::string who = job.nameOf(variants[i]);
    const Signature& call = job.pool()[job.member(variants[i].front()).calls->at(number.sequence)];
    parts.push_back(fmt::format("{} {} {}", who, variants[i].size() > 1 ? "call" : "calls", call.description));
    finding.sites.push_back(siteOfCall(job, variants[i].front(), number.sequence, who));
  }
  finding.summary = fmt::format("the ranks disagree about {}: {}", nameOf(number), fmt::join(parts, "; "));
  finding.reproducer.tracePath = job.member(variants.front().front()).log->path;
  finding.fix = explainSkip(job, variants.front().front(), variants.back().front());
  if (finding.fix.empty()) finding.fix = explainSkip(job, variants.back().front(), variants.front().front());
  if (finding.fix.empty()) {
    finding.fix = number.channel.isPointToPoint()
                      ? "give the send and the receive the same count and type"
                      : "make all ranks call it with the same kind, count, type, reduction and root";
  }
  return finding;
}

}  // namespace

std::string explainSkip(const JobTraces& job, const Side& behind, const Side& ahead) {
  const SideLog& own = *job.member(behind).calls;
  const SideLog& other = *job.member(ahead).calls;
  const auto parting = firstWhere(own, other, [](SignatureId, SignatureId) { return true; });
  if (behind.channel.isPointToPoint() || !parting) return {};
  // If the others never got further, an earlier turn of their loop may tell what would have come next.
  const std::array pair = {other.at(*parting), own.at(*parting)};
  const std::array reversed = {pair[1], pair[0]};
  const auto holds = [&](const auto& calls) { return !std::ranges::search(*other.calls, calls).empty(); };
  const std::optional<SignatureId> before =
      other.holds(*parting - 1) ? std::optional(other.at(*parting - 1)) : std::nullopt;
  const bool camePreviously =
      (before && holds(std::array{*before, pair[0], pair[1]})) || (holds(pair) && !holds(reversed));
  const bool comesNext = other.holds(*parting + 1) ? other.at(*parting + 1) == pair[1] : camePreviously;
  // In a loop of two calls, a rank that skips one makes the other twice. Its peers have not skipped that second one.
  if (before == pair[0] && std::ranges::search_n(*own.calls, 2, pair[0]).empty()) return {};
  const Signature& skipped = job.pool()[pair[0]];
  if (!comesNext || skipped.origin == job.pool()[pair[1]].origin) return {};
  return fmt::format("{} seems to have skipped {}, the {} from {}: make every rank call it", job.nameOf({behind}),
                     nameOf(CallNumber{behind.channel, *parting}), skipped.description, skipped.origin);
}

std::vector<Finding> findMismatches(const JobTraces& job) {
  std::vector<Finding> findings;
  std::map<std::set<std::string>, std::size_t> places;  // by the lines of its calls
  for (const Channel& channel : job.channels()) {
    const std::optional<std::uint64_t> sequence = firstMismatch(job, channel);
    if (!sequence) continue;
    const auto variants = variantsAt(job, {channel, *sequence});
    std::set<std::string> origins;
    for (const std::vector<Side>& variant : variants)
      origins.insert(job.pool()[job.member(variant.front()).calls->at(*sequence)].origin);
    const auto [place, isNew] = places.try_emplace(origins, findings.size());
    if (isNew) {
      findings.push_back(describeMismatch(job, {channel, *sequence}, variants));
    } else {
      ++findings[place->second].occurrences.count;
    }
  }
  return findings;
}

}  // namespace rewarp
