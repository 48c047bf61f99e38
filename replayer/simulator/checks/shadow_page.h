#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "replayer/simulator/checks/cell.h"
#include "replayer/simulator/machine/vectors.h"

namespace rewarp::cpu {

using WordMask = std::uint64_t;  // bit n is word n of a page

// One plain load or store of a warp, as far as it lies in one page. No two lanes of a store share a byte.
struct WarpAccess {
  Row<std::uint8_t> offsets;
  WordMask words;  // but for those overwritten since
  std::uint64_t time;
  std::uint64_t settled;  // its block's `settledAt`
  Mask lanes;
  std::uint32_t block;
  std::uint32_t instruction;
  std::uint32_t site;
  std::uint8_t warp;
  std::uint8_t size;
  bool writes;

  WordMask wordsAtZero() const { return (WordMask{1} << (size + kWordBytes - 1) / kWordBytes) - 1; }
  WordMask wordsOf(unsigned lane) const {
    return (lanes >> lane & 1) != 0 ? wordsAtZero() << offsets[lane] / kWordBytes : 0;
  }
};

// The past of 64 words: a cell for each, and after those a log of whole warps' accesses.
//
// Cells say what is a race, but cost a visit for each lane. So an access that provably races with nothing is only
// logged. Most are then overwritten, or outlive the launch, and never reach a cell. When a word must be checked, or the
// log is long, the log is folded into the cells, which end up just as if each lane had come to them at once.
class ShadowPage {
 public:
  static constexpr std::uint64_t kBytes = 256;

  // Of the reads, or the writes, that cells may hold.
  struct Summary {
    static constexpr std::uint32_t kAnyone = UINT32_MAX;

    WordMask words = 0;
    std::uint64_t newest = 0;
    std::uint32_t block = 0;  // whose threads made all of them

    void add(WordMask more, std::uint32_t by, std::uint64_t time) {
      block = words == 0 || block == by ? by : kAnyone;
      words |= more;
      newest = time;
    }
    bool precedes(const WarpAccess& now) const {
      return (words & now.words) == 0 || (block == now.block && newest < now.settled);
    }
  };

  std::span<const WarpAccess> log() const { return log_; }
  // The part of the log that may conflict with it.
  std::span<const WarpAccess> possibleConflicts(const WarpAccess& now) const {
    return {log_.data(), now.writes ? log_.size() : endOfWrites_};
  }
  // False if that takes a look at each word.
  bool cellsPrecede(const WarpAccess& now) const {
    return !cells_ || (cells_->writes.precedes(now) && (!now.writes || cells_->reads.precedes(now)));
  }

  WordMask wordsWrittenInCells() const { return cells_ ? cells_->writes.words : 0; }

  bool isLogFull() const { return log_.size() == log_.capacity(); }
  void growLog() { log_.reserve(std::max<std::size_t>(2 * log_.capacity(), 2)); }
  void append(const WarpAccess& access) {
    log_.push_back(access);
    if (access.writes) endOfWrites_ = log_.size();
  }

  bool hasCells() const { return cells_ != nullptr; }
  bool isFolded() const { return cells_ && log_.empty(); }
  void fold(bool keepRoom);
  // These three are for a page that is folded.
  REWARP_VECTOR void addToCells(const WarpAccess& access);
  Cell& cellAt(std::uint64_t place) { return cells_->ofWord[place % kBytes / kWordBytes]; }
  void noteInCell(std::uint64_t place, const PastAccess& access) {
    (access.writes ? cells_->writes : cells_->reads)
        .add(WordMask{1} << place % kBytes / kWordBytes,
             access.agent == Agent::Thread ? access.block : Summary::kAnyone, access.time);
  }

  std::size_t heldBytes() const { return log_.capacity() * sizeof(WarpAccess) + (cells_ ? sizeof(Cells) : 0); }
  // These two return how many bytes they freed. The store must be added next.
  std::size_t dropOverwritten(const WarpAccess& store);
  std::size_t clear() {
    log_.clear();
    endOfWrites_ = 0;
    return dropCells();
  }

 private:
  struct Cells {
    std::array<Cell, kBytes / kWordBytes> ofWord;
    Summary reads;
    Summary writes;
  };

  std::size_t dropCells() { return std::exchange(cells_, nullptr) ? sizeof(Cells) : 0; }

  std::vector<WarpAccess> log_;
  std::size_t endOfWrites_ = 0;
  std::unique_ptr<Cells> cells_;
};

}  // namespace rewarp::cpu
