#include "replayer/simulator/values/global_shadow.h"

namespace rewarp::cpu {
namespace {

constexpr U64 kMostPages = kGiB / GlobalShadow::kPageBytes;

Range bytesOfPage(U64 number) { return Range::sized(number * GlobalShadow::kPageBytes, GlobalShadow::kPageBytes); }

}  // namespace

ShadowBytes* GlobalShadow::add(U64 number) {
  if (pages_.size() >= kMostPages) dropDefinedPages();
  if (pages_.size() >= kMostPages) {
    // What is stored there now goes unseen, so it must not count as unwritten later.
    unwritten_.erase(bytesOfPage(number));
    hasLost_ = true;
    return nullptr;
  }
  ShadowBytes& page = pages_[number];
  page.reset(kPageBytes, 0);
  used_.push_back(number);
  return &page;
}

ShadowBytes* GlobalShadow::load(U64 number) {
  if (const auto found = pages_.find(number); found != pages_.end()) {
    if (used_.size() < kMostPages) used_.push_back(number);
    return &found->second;
  }
  const Range whole = bytesOfPage(number);
  const auto unwritten = unwritten_.overlapping(whole);
  ShadowBytes* const page = unwritten.empty() ? nullptr : add(number);
  if (page == nullptr) return nullptr;
  for (const auto& entry : unwritten) {
    const Range part = entry.range.clippedTo(whole);
    page->markUnwritten(part.begin - whole.begin, part.size());
  }
  return page;
}

ShadowBytes* GlobalShadow::make(U64 address) {
  if (exempt_.find(address) != nullptr) return nullptr;
  if (ShadowBytes* page = find(address)) return page;
  ShadowBytes* const page = add(address / kPageBytes);
  cache_[address / kPageBytes % cache_.size()] = {address / kPageBytes, page};
  return page;
}

void GlobalShadow::assign(Range range, bool isUnwritten) {
  if (range.empty()) return;
  cache_.fill({});
  if (isUnwritten) {
    unwritten_.assign(range, true);
  } else {
    unwritten_.erase(range);
  }
  for (auto at = pages_.lower_bound(range.begin / kPageBytes);
       at != pages_.end() && at->first * kPageBytes < range.end;) {
    const Range whole = bytesOfPage(at->first);
    const Range part = range.clippedTo(whole);
    if (part == whole) {
      at = pages_.erase(at);
    } else if (isUnwritten) {
      (at++)->second.markUnwritten(part.begin - whole.begin, part.size());
    } else if (!part.empty()) {
      std::memset(&(at++)->second.bits[part.begin - whole.begin], 0, part.size());
    } else {
      ++at;
    }
  }
}

void GlobalShadow::define(Range range) { assign(range, false); }

void GlobalShadow::markUnwritten(Range range) {
  for (const Range part : exempt_.gaps(range)) assign(part, true);
}

void GlobalShadow::exempt(Range range) {
  define(range);
  exempt_.assign(range, true);
}

void GlobalShadow::forget(Range range) {
  define(range);
  exempt_.erase(range);
}

void GlobalShadow::copyFromPage(U64 to, const ShadowBytes& page, Range offsets, bool keepsUnwritten) {
  for (U64 at = offsets.begin, end = 0; at < offsets.end; at = end) {
    const U8 bits = page.bits[at];
    const Origin origin = page.originAt(at);
    end = at + 1;
    while (end < offsets.end && page.bits[end] == bits && (bits == 0 || page.originAt(end) == origin)) ++end;
    if (bits == 0 || (origin == kUnread && !keepsUnwritten)) continue;
    for (U64 address = to + (at - offsets.begin); address != to + (end - offsets.begin); ++address) {
      if (ShadowBytes* target = make(address)) target->set(address % kPageBytes, bits, origin);
    }
  }
}

void GlobalShadow::copy(U64 to, Range from, bool keepsUnwritten) {
  // The two may overlap, so all is read before anything is written.
  std::vector<std::pair<Range, ShadowBytes>> pages;
  RangeMap<bool> unwritten;
  if (keepsUnwritten) {
    for (const auto& entry : unwritten_.overlapping(from)) unwritten.assign(entry.range.clippedTo(from), true);
  }
  for (auto at = pages_.lower_bound(from.begin / kPageBytes); at != pages_.end() && at->first * kPageBytes < from.end;
       ++at) {
    const Range part = from.clippedTo(bytesOfPage(at->first));
    unwritten.erase(part);
    if (part.empty() || areZero(&at->second.bits[part.begin % kPageBytes], part.size())) continue;
    ShadowBytes& saved = pages.emplace_back(part, ShadowBytes()).second;
    saved.reset(part.size(), 0);
    for (U64 i = 0, offset = part.begin % kPageBytes; i < part.size(); ++i, ++offset)
      saved.set(i, at->second.bits[offset], at->second.originAt(offset));
  }
  define(Range::sized(to, from.size()));
  for (const auto& entry : unwritten.all())
    markUnwritten(Range::sized(to + (entry.range.begin - from.begin), entry.range.size()));
  for (const auto& [part, saved] : pages)
    copyFromPage(to + (part.begin - from.begin), saved, {0, part.size()}, keepsUnwritten);
}

void GlobalShadow::dropDefinedPages() {
  if (used_.empty()) return;
  std::ranges::sort(used_);
  used_.erase(std::ranges::unique(used_).begin(), used_.end());
  for (const U64 number : std::exchange(used_, {})) {
    const auto page = pages_.find(number);
    if (page == pages_.end() || !areZero(page->second.bits.data(), kPageBytes)) continue;
    pages_.erase(page);
    unwritten_.erase(bytesOfPage(number));
  }
  cache_.fill({});
}

}  // namespace rewarp::cpu
