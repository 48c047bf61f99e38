#include "replayer/simulator/instructions/special_registers.h"

#include <fmt/core.h>

#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

struct UniformRegister {
  std::string_view name;
  U64 (*read)(const Warp& warp, unsigned axis);
  bool isClock = false;
};

const Launch& launchOf(const Warp& warp) { return warp.grid.launch; }

// A cycle takes a nanosecond.
U64 clockOf(const Warp& warp, unsigned /*axis*/) { return warp.grid.machine.nowNs; }
U64 highClockOf(const Warp& warp, unsigned /*axis*/) { return warp.grid.machine.nowNs >> 32; }
U64 sharedBytesOf(const Warp& warp, unsigned /*axis*/) { return warp.block.shared.size() - kReservedSharedBytes; }

template <U64 Value>
U64 always(const Warp& /*warp*/, unsigned /*axis*/) {
  return Value;
}

constexpr UniformRegister kUniformRegisters[] = {
    {"%ntid", [](const Warp& w, unsigned axis) -> U64 { return launchOf(w).block[axis]; }},
    {"%ctaid", [](const Warp& w, unsigned axis) -> U64 { return w.block.index[axis]; }},
    {"%nctaid", [](const Warp& w, unsigned axis) -> U64 { return launchOf(w).grid[axis]; }},
    {"%clusterid", [](const Warp& w, unsigned axis) -> U64 { return w.block.cluster.index[axis]; }},
    {"%nclusterid", [](const Warp& w, unsigned axis) -> U64 { return w.grid.clusterGrid[axis]; }},
    {"%cluster_ctaid",
     [](const Warp& w, unsigned axis) -> U64 { return w.block.index[axis] % launchOf(w).cluster[axis]; }},
    {"%cluster_nctaid", [](const Warp& w, unsigned axis) -> U64 { return launchOf(w).cluster[axis]; }},
    {"%cluster_ctarank", [](const Warp& w, unsigned) -> U64 { return w.block.rank; }},
    {"%cluster_nctarank", [](const Warp& w, unsigned) { return volumeOf(launchOf(w).cluster); }},
    {"%is_explicit_cluster", [](const Warp& w, unsigned) -> U64 { return launchOf(w).explicitCluster; }},
    {"%warpid", [](const Warp& w, unsigned) -> U64 { return w.index; }},
    {"%nwarpid", always<64>},
    {"%smid", [](const Warp& w, unsigned) { return w.block.number % w.grid.machine.multiprocessors; }},
    {"%nsmid", [](const Warp& w, unsigned) -> U64 { return w.grid.machine.multiprocessors; }},
    {"%gridid", [](const Warp& w, unsigned) { return launchOf(w).number; }},
    {"%clock", clockOf, true},
    {"%clock64", clockOf, true},
    {"%clock_hi", highClockOf, true},
    {"%globaltimer", clockOf, true},
    {"%globaltimer_lo", clockOf, true},
    {"%globaltimer_hi", highClockOf, true},
    // Where cooperative groups look for the barrier of the grid.
    {"%envreg1", [](const Warp& w, unsigned) { return launchOf(w).workspace >> 32; }},
    {"%envreg2", [](const Warp& w, unsigned) { return launchOf(w).workspace; }},
    {"%current_graph_exec", always<0>},  // only a graph that kernels may launch has one
    {"%total_smem_size", sharedBytesOf},
    {"%aggr_smem_size", [](const Warp& w, unsigned) -> U64 { return w.block.shared.size(); }},
    {"%dynamic_smem_size", [](const Warp& w, unsigned) -> U64 { return launchOf(w).dynamicSharedBytes; }},
    {"%reserved_smem_offset_begin", always<0>},
    {"%reserved_smem_offset_0", always<0>},
    {"%reserved_smem_offset_1", always<0>},
    {"%reserved_smem_offset_end", always<kReservedSharedBytes>},
    {"%reserved_smem_offset_cap", always<kReservedSharedBytes>},
    {"WARP_SZ", always<kLanes>},
};

constexpr std::string_view kLaneRegisters[] = {"%laneid",      "%lanemask_eq", "%lanemask_lt",
                                               "%lanemask_le", "%lanemask_ge", "%lanemask_gt"};

constexpr auto kLaneValues = [] {
  std::array<Row<U32>, std::size(kLaneRegisters)> rows{};
  for (U32 lane = 0; lane < kLanes; ++lane) {
    const U32 own = U32{1} << lane;
    const U32 below = own - 1;
    const std::array values = {lane, own, below, below | own, ~below, ~(below | own)};
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i][lane] = values[i];
  }
  return rows;
}();

REWARP_VECTOR void readUniform(Warp& warp, const Instruction& instruction, Mask lanes) {
  const UniformRegister& source = kUniformRegisters[instruction.immediate];
  const U64 value = source.read(warp, instruction.mode);
  if (instruction[0].width == Width::Narrow) {
    warp.broadcast<U32>(instruction[0], lanes, value);
  } else if (instruction[0].width == Width::Wide) {
    warp.broadcast(instruction[0], lanes, value);
  } else {
    warp.set(instruction[0], lanes, value != 0 ? kAllLanes : 0);
  }
  if (!source.isClock) return;
  for (AccessObserver* observer : warp.grid.machine.accessObservers) observer->noteUnknown();
  warp.notePoll(instruction, 0, 0);
  warp.endTurn();  // so that the next reading is a later one
}

// Most kernels begin with these.
template <auto Read>
REWARP_VECTOR void readShape(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.broadcast(instruction[0], lanes, Read(warp)[instruction.mode]);
}

const Shape& blockIndexOf(const Warp& warp) { return warp.block.index; }
const Shape& blockShapeOf(const Warp& warp) { return launchOf(warp).block; }

REWARP_VECTOR void readThreadIndex(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.write(instruction[0], lanes, warp.threadIndex[instruction.mode]);
}

REWARP_VECTOR void readLaneValue(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.write(instruction[0], lanes, kLaneValues[instruction.mode]);
}

}  // namespace

Operand emitSpecialRegister(Decoder& decoder, std::string_view name, Operand to) {
  const bool hasAxis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const U32 axis = hasAxis ? name.back() - 'x' : 0;
  const std::string_view stem = name.substr(0, name.size() - (hasAxis ? 2 : 0));
  const auto* uniform = std::ranges::find(kUniformRegisters, stem, &UniformRegister::name);
  const auto* ofLane = std::ranges::find(kLaneRegisters, name);
  if ((stem == "%ctaid" || stem == "%ntid") && to.width == Width::Narrow) {
    decoder.emit(stem == "%ctaid" ? widest<readShape<blockIndexOf>>() : widest<readShape<blockShapeOf>>(), {to}, axis);
  } else if (uniform != std::end(kUniformRegisters)) {
    decoder.emit(widest<readUniform>(), {to}, axis).immediate = uniform - kUniformRegisters;
  } else if (stem == "%tid" && to.width == Width::Narrow) {
    decoder.emit(widest<readThreadIndex>(), {to}, axis);
  } else if (ofLane != std::end(kLaneRegisters) && to.width == Width::Narrow) {
    decoder.emit(widest<readLaneValue>(), {to}, ofLane - kLaneRegisters);
  } else {
    throw BadPtx(fmt::format("it reads {}, which the engine does not know", name.substr(0, 120)));
  }
  return to;
}

}  // namespace rewarp::cpu
