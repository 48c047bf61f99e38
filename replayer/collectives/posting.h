#pragma once

#include "format/model/ring_layout.h"

namespace rewarp {

// One rank's side of one call, as the other ranks need it.
struct Posting {
  // Plain bytes, so that processes of one build can send it.
  struct Head {
    CallNumber number;
    std::uint32_t rank = 0;
    std::uint32_t size = 0;
    Collective::Kind kind{};
    Collective::Type type{};
    Collective::Reduction reduction{};
    std::uint32_t peer = 0;
    std::uint64_t count = 0;
    std::uint64_t factor = 0;
    std::uint64_t receivedBytes = 0;
    bool needsPeers = false;
    // Whether its rank has added floats atomically, or received from one that had.
    bool drifts = false;
    // Whether floats are summed round a ring, as NCCL does. Else it is in the order of the ranks.
    bool sumsInRing = false;
    RingLayout layout{};  // of such an all-reduce

    std::uint64_t bytesOfPart() const { return count * sizeOf(type); }
    // A collective's sides are its ranks. A message has the sender's, and then the receiver's.
    std::uint32_t side() const { return !isPointToPoint(kind) ? rank : kind == Collective::Kind::SEND ? 0 : 1; }
    std::uint32_t sides() const { return isPointToPoint(kind) ? 2 : size; }
    // A call that only moves bytes works with any type.
    bool agreesWith(const Head& other) const {
      if (bytesOfPart() != other.bytesOfPart() || size != other.size) return false;
      if (isPointToPoint(kind)) return true;
      return kind == other.kind && peer == other.peer &&
             (!reduces(kind) || (type == other.type && reduction == other.reduction));
    }
  };

  static Head headOf(Collectives::Reader work, Collective::Reader call, CallNumber number) {
    return {number,
            work.getRank(),
            work.getSize(),
            call.getKind(),
            call.getType(),
            call.getReduction(),
            call.getPeer(),
            call.getCount(),
            call.getFactor(),
            receivedBy(work, call).size(),
            needsPeers(work, call)};
  }

  Bytes encode() const {
    Bytes bytes;
    append(bytes, bytesOf(head));
    append(bytes, sent);
    return bytes;
  }
  static Posting decode(ByteView bytes) {
    return {loadUnaligned<Head>(bytes.data()), {bytes.begin() + sizeof(Head), bytes.end()}};
  }

  Head head;
  Bytes sent;
};

}  // namespace rewarp
