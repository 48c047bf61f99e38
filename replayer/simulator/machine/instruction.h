// The decoded form of PTX. An instruction runs for a whole warp, on rows that hold one value for each lane.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "replayer/core/memory_timing.h"

namespace rewarp::cpu {

constexpr unsigned kLanes = 32;
using Mask = std::uint32_t;  // bit n is lane n
constexpr Mask kAllLanes = UINT32_MAX;

template <class T>
using Row = std::array<T, kLanes>;

inline unsigned firstLane(Mask lanes) { return std::countr_zero(lanes); }

template <class Visit>
[[gnu::always_inline]] inline void forEachLane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(firstLane(lanes));
}

enum class Width : std::uint8_t {
  Predicate,  // one Mask
  Narrow,     // 32 bits to a lane; a shorter value lies in the low ones
  Wide,       // 64 bits to a lane
};

constexpr std::uint32_t bytesOfRow(Width width) {
  return width == Width::Predicate ? sizeof(Mask) : kLanes * (width == Width::Wide ? 8 : 4);
}

struct Operand {
  enum class Bank : std::uint8_t { Frame, Constants };

  std::uint32_t offset = 0;
  Bank bank{};
  Width width{};
  bool output = false;
  bool negated = false;  // of a predicate that is read
};

enum class Scope : std::uint8_t { Block, Cluster, Device };
// The way by which an access goes to memory.
enum class Proxy : std::uint8_t { Generic, Async, TensorMap, NonCoherent };

// What the memory model says of an instruction. By default accesses happen one after the other, so only a race
// detector cares.
struct Ordering {
  bool strong : 1 = false;
  bool acquires : 1 = false;
  bool releases : 1 = false;
  bool updates : 1 = false;    // reads and writes in one
  bool blind : 1 = false;      // but the thread does not see what was read
  bool ofBarrier : 1 = false;  // in memory
  Scope scope : 2 = Scope::Device;
  Agent agent : 3 = Agent::Thread;
  bool ofSystem : 1 = false;  // its scope holds other devices too
  bool isVolatile : 1 = false;
  bool sequential : 1 = false;  // a fence.sc
  Proxy proxy : 2 = Proxy::Generic;
};

class Warp;
struct Instruction;

// `lanes` is never empty. An output may share its row with an input, so read all before writing any.
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);

struct Instruction {
  Handler run = nullptr;
  const Operand* operands = nullptr;
  std::uint64_t immediate = 0;  // an address offset, a branch target, or whatever else the handler likes
  std::uint32_t mode = 0;       // modifiers, in the handler's own coding
  std::uint32_t guard = 0;      // the offset of a predicate; that at 0 is always false
  Mask guardFlip = kAllLanes;
  std::uint16_t operandCount = 0;
  Ordering ordering{};
  Handler whenGathered = nullptr;  // of a collective

  const Operand& operator[](unsigned index) const { return operands[index]; }
};

}  // namespace rewarp::cpu
