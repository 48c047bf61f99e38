// Shuffles, votes and their like. Operand 0 names the members, which may differ between groups of lanes.
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/float_modes.h"

namespace rewarp::cpu {
namespace {

// The two outputs of "d|p", of which the second may be missing.
std::array<Operand, 2> outputPair(Decoder& decoder, Type type) {
  const Term& term = decoder.term(0);
  if (term.kind != Term::Kind::Pair) return {decoder.out(term, type), decoder.temporary(Type::Pred)};
  return {decoder.out(term.elements[0], type), decoder.out(term.elements[1], Type::Pred)};
}

Operand takeMembers(Decoder& decoder, std::size_t index) {
  if (!decoder.take("sync")) decoder.unsupported();
  return decoder.in(index, Type::B32);
}

void readActiveMask(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.broadcast(instruction[0], lanes, lanes);
}

// PTX for targets before sm_70 may shuffle and vote without .sync, among the lanes that happen to run together.
Operand takeMembersOrActive(Decoder& decoder, std::size_t index) {
  if (decoder.take("sync")) return decoder.in(index, Type::B32);
  const Operand active = decoder.temporary(Type::B32);
  decoder.emit(readActiveMask, {active});
  return reading(active);
}

enum Shuffle : U8 { kUp, kDown, kButterfly, kIndex };

// A lane that reads from one that is not here keeps its own value; PTX leaves that open.
template <Shuffle Kind>
REWARP_VECTOR void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Row<U32>& values = warp.read<U32>(instruction[3]);
  const Row<S32>& choices = warp.read<S32>(instruction[4]);
  const Row<S32>& bounds = warp.read<S32>(instruction[5]);
  Row<S32> sources;
  Mask inRange = 0;
  for (S32 lane = 0; lane < S32{kLanes}; ++lane) {
    const S32 choice = choices[lane] & 31;
    const S32 segment = bounds[lane] >> 8 & 31;
    const S32 bound = (lane & segment) | (bounds[lane] & 31 & ~segment);
    const std::array candidates = {lane - choice, lane + choice, lane ^ choice, (lane & segment) | (choice & ~segment)};
    const S32 source = candidates[Kind];
    const bool valid = Kind == kUp ? source >= bound : source <= bound;
    inRange |= kLaneBit[lane] & -static_cast<Mask>(valid);
    sources[lane] = (valid & ((lanes >> (source & 31) & 1) != 0)) ? source : lane;
  }
  Row<U32> results;
  for (unsigned lane = 0; lane < kLanes; ++lane) results[lane] = values[sources[lane]];
  warp.write(instruction[1], lanes, results);
  warp.set(instruction[2], lanes, inRange);
}

void decodeShuffle(Decoder& decoder) {
  const std::array handlers = {widest<shuffle<kUp>>(), widest<shuffle<kDown>>(), widest<shuffle<kButterfly>>(),
                               widest<shuffle<kIndex>>()};
  const auto kind = decoder.takeOne({"up", "down", "bfly", "idx"});
  if (!kind || decoder.takeType() != Type::B32) decoder.unsupported();
  const auto [value, inRange] = outputPair(decoder, Type::B32);
  decoder.emitCollective(handlers.at(*kind), {takeMembersOrActive(decoder, 4), value, inRange, decoder.in(1, Type::B32),
                                              decoder.in(2, Type::B32), decoder.in(3, Type::B32)});
}

enum Vote : U8 { kAll, kAny, kUniform, kBallot };

REWARP_VECTOR void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask votes = warp.test(instruction[2]);
  forEachGroup(warp, instruction, lanes, [&](Mask group, Mask members) {
    const Mask ayes = votes & members;
    if (instruction.mode == kBallot) return warp.broadcast(instruction[1], group, ayes);
    const std::array results = {ayes == members, ayes != 0, ayes == members || ayes == 0};
    warp.set(instruction[1], group, results[instruction.mode] ? kAllLanes : 0);
  });
}

void decodeVote(Decoder& decoder) {
  const auto kind = decoder.takeOne({"all", "any", "uni", "ballot"});
  const Type type = decoder.takeType();
  if (!kind || type != (kind == kBallot ? Type::B32 : Type::Pred)) decoder.unsupported();
  decoder.emitCollective(vote, {takeMembersOrActive(decoder, 2), decoder.out(0, type), decoder.in(1, Type::Pred)},
                         *kind);
}

// The mode says whether all must match.
template <class Bits>
REWARP_VECTOR void match(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Row<Bits>& values = warp.read<Bits>(instruction[3]);
  Row<Mask> results{};
  Mask unanimous = 0;
  forEachLane(lanes, [&](unsigned lane) {
    const Mask members = warp.read<Mask>(instruction[0])[lane] & lanes;
    Mask same = 0;
    for (unsigned other = 0; other < kLanes; ++other)
      same |= kLaneBit[other] & -static_cast<Mask>(values[other] == values[lane]);
    if ((same &= members) == members) unanimous |= kLaneBit[lane];
    results[lane] = instruction.mode == 0 || same == members ? same : 0;
  });
  warp.write(instruction[1], lanes, results);
  warp.set(instruction[2], lanes, unanimous);
}

void decodeMatch(Decoder& decoder) {
  const auto all = decoder.takeOne({"any", "all"});
  const Type type = decoder.takeType();
  if (!all || (type != Type::B32 && type != Type::B64)) decoder.unsupported();
  const auto [same, unanimous] = outputPair(decoder, Type::B32);
  decoder.emitCollective(type == Type::B64 ? match<U64> : match<U32>,
                         {takeMembers(decoder, 2), same, unanimous, decoder.in(1, type)}, *all);
}

constexpr U32 (*kReductions[])(U32, U32) = {
    [](U32 a, U32 b) { return std::min(a, b); },
    [](U32 a, U32 b) { return std::max(a, b); },
    [](U32 a, U32 b) { return a + b; },
    [](U32 a, U32 b) { return a & b; },
    [](U32 a, U32 b) { return a | b; },
    [](U32 a, U32 b) { return a ^ b; },
    [](U32 a, U32 b) -> U32 { return std::min<S32>(a, b); },
    [](U32 a, U32 b) -> U32 { return std::max<S32>(a, b); },
};
constexpr U32 kSignedReductions = 6;

void reduceLanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Row<U32> values = warp.read<U32>(instruction[2]);
  forEachGroup(warp, instruction, lanes, [&](Mask group, Mask members) {
    U32 result = values[firstLane(members |= group)];
    forEachLane(members & (members - 1),
                [&](unsigned lane) { result = kReductions[instruction.mode](result, values[lane]); });
    warp.broadcast(instruction[1], group, result);
  });
}

template <bool Largest>
void reduceFloatLanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Row<U32> values = warp.read<U32>(instruction[2]);
  const Mode mode{instruction.mode};
  forEachGroup(warp, instruction, lanes, [&](Mask group, Mask members) {
    float result = NAN;
    bool sawNan = false;
    forEachLane(members | group, [&](unsigned lane) {
      const auto value = std::bit_cast<float>(values[lane]);
      sawNan = sawNan || std::isnan(value);
      result = extremeFloat<Largest>(result, has(mode, kMagnitudes) ? std::abs(value) : value);
    });
    warp.broadcast(instruction[1], group, toStored(withGpuNan(sawNan && has(mode, kKeepNan) ? NAN : result)));
  });
}

void decodeReduce(Decoder& decoder) {
  const auto kind = decoder.takeOne({"min", "max", "add", "and", "or", "xor"});
  const Type type = decoder.takeType();
  if (kind && *kind < 2 && type == Type::F32) {
    decoder.emitCollective(*kind == 0 ? reduceFloatLanes<false> : reduceFloatLanes<true>,
                           {takeMembers(decoder, 2), decoder.out(0, type), decoder.in(1, type)},
                           takeFloatFlags(decoder, kKeepNan | kMagnitudes));
    return;
  }
  if (!kind || sizeOf(type) != 4 || type > Type::S32) decoder.unsupported();
  decoder.emitCollective(reduceLanes, {takeMembers(decoder, 2), decoder.out(0, type), decoder.in(1, type)},
                         *kind + (*kind < 2 && isSigned(type) ? kSignedReductions : 0));
}

void elect(Warp& warp, const Instruction& instruction, Mask lanes) {
  forEachGroup(warp, instruction, lanes, [&](Mask group, Mask members) {
    warp.broadcast<U32>(instruction[1], group, firstLane(members | group));
    warp.set(instruction[2], group, kLaneBit[firstLane(members | group)]);
  });
}

}  // namespace

void addWarpInstructions(InstructionTable& table) {
  table.add("shfl", decodeShuffle);
  table.add("vote", decodeVote);
  table.add("match", decodeMatch);
  table.add("redux", decodeReduce);
  table.add("elect", [](Decoder& decoder) {
    const auto [leader, isLeader] = outputPair(decoder, Type::B32);
    decoder.emitCollective(elect, {takeMembers(decoder, 1), leader, isLeader});
  });
  table.add("activemask", [](Decoder& decoder) {
    decoder.takeType();
    decoder.emit(readActiveMask, {decoder.out(0, Type::B32)});
  });
}

}  // namespace rewarp::cpu
