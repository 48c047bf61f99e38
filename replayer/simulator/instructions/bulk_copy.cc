#include "replayer/simulator/instructions/bulk_copy.h"

#include "replayer/simulator/instructions/atomics.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/mbarrier.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kFlippedBytes = 16;

void readPiece(const CopyForm& form, const CopyPiece& piece, const U8* from, U8* to) {
  if (piece.given != 0) std::memmove(to, from, piece.given);
  if (form.convert != nullptr) form.convert({to, piece.given});
  for (U32 at = piece.given; at < piece.size; ++at) to[at] = form.fill >> at % 2 * 8;
}

void writePiece(const CopyForm& form, const CopyPiece& piece, const U8* from, U8* to) {
  const U32 step = form.reduction != 0 ? sizeOfAtomic(form.reduction) : piece.flip != 0 ? kFlippedBytes : piece.size;
  for (U32 at = 0; at + step <= piece.size; at += step) {
    const U32 flipped = at ^ piece.flip;
    if (flipped + step > piece.size) throw std::logic_error("a copy flips bytes out of their piece");
    if (form.reduction == 0) {
      std::memmove(to + flipped, from + at, step);
      continue;
    }
    U64 value = 0;
    std::memcpy(&value, from + at, step);
    updateAtomically(form.reduction, to + flipped, value);
  }
}

// A copy that a schedule has made late. Its source is read only when it must be.
class LateCopy {
 public:
  LateCopy(const Memory& memory, const CopyForm& form) : memory_(memory), form_(form) {}

  void add(const CopyPiece& piece, const U8* from, U8* to) { pieces_.push_back({piece, from, to}); }

  void read() {
    if (!bytes_.empty()) return;
    for (const auto& [piece, from, to] : pieces_) {
      bytes_.resize(bytes_.size() + piece.size);
      if (piece.given == 0 || isThere(form_.fromSpace, piece.from, piece.given, from))
        readPiece(form_, piece, from, &bytes_[bytes_.size() - piece.size]);
    }
  }

  void land() {
    read();
    const U8* next = bytes_.data();
    for (const auto& [piece, from, to] : pieces_) {
      if (isThere(form_.toSpace, piece.to, piece.size, to)) writePiece(form_, piece, next, to);
      next += piece.size;
    }
  }

 private:
  // Global memory may have been freed since the issue.
  bool isThere(Space space, U64 address, U64 size, const U8* bytes) const {
    if (space == Space::Shared) return true;
    const Window window = memory_.find(address);
    return window.holds(address, size) && window.at(address) == bytes;
  }

  const Memory& memory_;
  CopyForm form_;
  std::vector<std::tuple<CopyPiece, const U8*, U8*>> pieces_;
  Bytes bytes_;
};

void movePiece(const CopyForm& form, const CopyPiece& piece, const U8* from, U8* to) {
  if (form.reduction == 0 && piece.flip == 0) return readPiece(form, piece, from, to);
  if (piece.given == piece.size && form.convert == nullptr) return writePiece(form, piece, from, to);
  Bytes bytes(piece.size);
  readPiece(form, piece, from, bytes.data());
  writePiece(form, piece, bytes.data(), to);
}

U64 inRank(U64 address, std::optional<unsigned> rank) {
  return rank ? (address & kSharedOffsetMask) | U64{*rank + 1} << kRankShift : address;
}

void issueToOneBlock(Warp& warp, const Instruction& instruction, unsigned lane, const CopyForm& form,
                     std::span<const CopyPiece> pieces, std::optional<unsigned> rank) {
  AsyncQueue& queue = warp.grid.asyncWork;
  const Agent agent = instruction.ordering.agent;
  const auto late = queue.delays(agent) ? std::make_shared<LateCopy>(warp.grid.machine.memory, form) : nullptr;
  Ordering ofSource = instruction.ordering;
  ofSource.strong = ofSource.updates = ofSource.blind = false;
  for (const CopyPiece& piece : pieces) {
    if (piece.size == 0) continue;
    const U64 address = inRank(piece.to, rank);
    const U8* from = piece.given == 0 ? nullptr
                                      : reachAs(ofSource, warp, instruction, lane, form.fromSpace, piece.from,
                                                piece.given, form.alignment, Use::Read);
    const bool isAsRead = piece.given == piece.size && piece.flip == 0 && form.convert == nullptr;
    U8* to = reach(warp, instruction, lane, form.toSpace, address, piece.size, form.alignment, Use::Write,
                   isAsRead ? from : nullptr);
    if (warp.values != nullptr) {
      warp.values->copy(instruction, lane,
                        {form.toSpace, form.fromSpace, address, piece.from, piece.size, piece.given, piece.flip,
                         form.reduction != 0 ? sizeOfAtomic(form.reduction) : 0});
    }
    if (late) {
      late->add(piece, from, to);
    } else {
      movePiece(form, piece, from, to);
      noteIfOnHost(warp, address, to, {to, piece.size});
    }
  }
  if (late) queue.issue({warp, lane, agent}, [late] { late->land(); }, [late] { late->read(); });
}

}  // namespace

void orderAsBulkCopy(Decoder& decoder, bool endsOnBarrier, bool reduces) {
  Ordering& ordering = decoder.ordering;
  ordering.agent = endsOnBarrier ? Agent::BarrierCopy : Agent::GroupCopy;
  ordering.proxy = Proxy::Async;
  ordering.strong = ordering.updates = ordering.blind = reduces;
}

void issueCopy(Warp& warp, const Instruction& instruction, unsigned lane, const CopyForm& form,
               std::span<const CopyPiece> pieces, const std::optional<CopySignal>& signal) {
  const auto issueTo = [&](std::optional<unsigned> rank) {
    issueToOneBlock(warp, instruction, lane, form, pieces, rank);
    if (signal) completeBytes(warp, instruction, lane, Space::Shared, inRank(signal->barrier, rank), signal->bytes);
  };
  if (signal && signal->ranks) {
    forEachLane(*signal->ranks, issueTo);
  } else {
    issueTo(std::nullopt);
  }
  warp.noteStore();
}

}  // namespace rewarp::cpu
