#include "replayer/simulator/values/non_finite_trail.h"

#include <sstream>

#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

std::string inOneLine(std::string_view statement) {
  std::istringstream words{std::string(statement)};
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

NonFiniteStep stepOf(const NonFiniteTrail::Record& record, const Launch& launch, const KernelRules& rules) {
  const auto calls = std::span(record.calls).first(record.calls[0] == record.calls[1] ? 1 : 2);
  return {record.kind,
          threadSiteAt(launch, record.block, record.thread, calls),
          inOneLine(rules.listing.steps[record.calls[0]].draft.statement),
          {record.operands.begin(), record.operands.begin() + record.operandCount},
          record.result,
          record.address};
}

}  // namespace

NonFiniteTrail::NonFiniteTrail(std::span<const U64> addresses) : records_(1) {
  for (const U64 address : addresses) stores_[address];
}

Origin NonFiniteTrail::add(const Record& record) {
  // Masks and numbers that only look like infinities must leave room for what is made.
  const bool isMade = record.kind == NonFiniteStep::Kind::Made;
  const auto [first, isFirst] = firstOfInstruction_.try_emplace({record.calls[0], record.kind}, kNoOrigin);
  if (records_.size() >= (isFirst ? kMostRecords : isMade ? kMostRecords / 4 * 3 : kMostRecords / 2))
    return first->second;
  const Origin origin = makeOrigin(isMade ? 0 : 1, records_.size());
  records_.push_back(record);
  if (isFirst) first->second = origin;
  return origin;
}

void NonFiniteTrail::noteStore(Range bytes, const Record& store) {
  for (auto at = stores_.lower_bound(bytes.begin); at != stores_.end() && at->first < bytes.end; ++at)
    at->second = store;
}

// The size of the element is not known, and only its exponent need be marked.
Origin NonFiniteTrail::originAt(U64 address) {
  const ShadowBytes* page = memory.find(address);
  const U64 widest = U64{1} << std::countr_zero(address | sizeof(double));
  for (U64 at = address % GlobalShadow::kPageBytes, end = at + widest; page != nullptr && at < end; ++at) {
    if (page->bits[at] != 0) return page->originAt(at);
  }
  return kNoOrigin;
}

std::vector<NonFiniteOrigin> NonFiniteTrail::results(const Launch& launch, const KernelRules& rules) {
  std::vector<NonFiniteOrigin> all;
  for (const auto& [address, store] : stores_) {
    if (!store) continue;
    const Origin origin = originAt(address);
    const Record& first = origin == kNoOrigin ? *store : records_[recordOf(origin)];
    all.push_back({address, stepOf(first, launch, rules)});
    if (first.infinity != kNoOrigin) all.back().infinity = stepOf(records_[recordOf(first.infinity)], launch, rules);
  }
  return all;
}

}  // namespace rewarp::cpu
