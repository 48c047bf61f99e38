#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "format/bytes.h"
#include "format/model/range_map.h"
#include "replayer/cpu/machine/instruction.h"

namespace rewarp::cpu {

// One access to one word, as far as a later one needs it.
struct PastAccess {
  static constexpr unsigned kBlockBits = 28;
  static constexpr unsigned kThreadBits = 10;

  std::uint64_t time : 36;
  std::uint64_t instruction : 22;
  bool writes : 1;
  bool strong : 1;
  Scope scope : 2;
  Agent agent : 2;
  std::uint64_t block : kBlockBits;
  std::uint64_t thread : kThreadBits;
  std::uint64_t bytes : 4;  // of the word; none in an empty place
  std::uint64_t site : 22;  // the instruction, or the call that leads to it from the program's own source
};

// The last few accesses to each word. Past its bound it forgets pages, which can hide a race but not invent one.
class Shadow {
 public:
  static constexpr std::uint64_t kWordBytes = 4;
  static constexpr std::uint64_t kPageBytes = 256;
  using Cell = std::array<PastAccess, 4>;

  explicit Shadow(std::uint64_t boundBytes) : mostPages_(std::max<std::uint64_t>(boundBytes / sizeof(Page), 1)) {}

  Cell& at(std::uint64_t address) {
    Page*& recent = recent_[address / kPageBytes % recent_.size()];
    if (recent == nullptr || recent->number != address / kPageBytes) recent = &pageAt(address / kPageBytes);
    return recent->cells[address % kPageBytes / kWordBytes];
  }

  // Whole pages.
  void forget(Range range) {
    for (std::uint64_t number = range.begin / kPageBytes; number * kPageBytes < range.end; ++number) {
      if (const auto entry = byNumber_.extract(number)) spare_.emplace_back(entry.mapped())->number = UINT64_MAX;
    }
  }

  bool reachedBound() const { return evictions_ > 0; }

 private:
  struct Page {
    std::uint64_t number = UINT64_MAX;
    std::array<Cell, kPageBytes / kWordBytes> cells;
  };

  Page& pageAt(std::uint64_t number) {
    if (const auto found = byNumber_.find(number); found != byNumber_.end()) return *found->second;
    if (spare_.empty() && pages_.size() < mostPages_) spare_.push_back(pages_.emplace_back(new Page).get());
    if (spare_.empty()) forget(Range::sized(pages_[evictions_++ % pages_.size()]->number * kPageBytes, 1));
    Page* page = byNumber_[number] = spare_.back();
    spare_.pop_back();
    return *page = {number, {}};
  }

  std::uint64_t mostPages_;
  std::uint64_t evictions_ = 0;
  std::vector<std::unique_ptr<Page>> pages_;
  std::vector<Page*> spare_;
  std::unordered_map<std::uint64_t, Page*> byNumber_;
  std::array<Page*, 64> recent_{};
};

}  // namespace rewarp::cpu
