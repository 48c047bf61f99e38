// Since Volta, the lanes of a shuffle, vote or barrier may come to it one by one, and from different places in the
// code.
#include <algorithm>

#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

void copyLanes(const std::byte* from, std::byte* to, Operand operand, Mask lanes) {
  if (operand.width == Width::Predicate) {
    const Mask values = *reinterpret_cast<const Mask*>(from) ^ (operand.negated ? kAllLanes : 0);
    Mask& mask = *reinterpret_cast<Mask*>(to);
    mask = (values & lanes) | (mask & ~lanes);
    return;
  }
  const std::size_t size = bytesOfRow(operand.width) / kLanes;
  forEachLane(lanes, [&](unsigned lane) { std::memcpy(to + lane * size, from + lane * size, size); });
}

bool isSameCollective(const Instruction& a, const Instruction& b) {
  return a.whenGathered == b.whenGathered && a.mode == b.mode && a.immediate == b.immediate &&
         a.operandCount == b.operandCount;
}

REWARP_VECTOR Mask unionOf(const Row<Mask>& members, Mask lanes) {
  Mask all = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    all |= members[lane] & -static_cast<Mask>((lanes & kLaneBit[lane]) != 0);
  return all;
}

}  // namespace

void Warp::gather(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (warp.grid.syncObserver) warp.grid.syncObserver->arriveAtCollective(warp, instruction, lanes);
  const Mask missing = warp.alive & ~lanes;
  if (missing == 0 || (unionOf(warp.read<Mask>(instruction[0]), lanes) & missing) == 0) {
    if (warp.grid.syncObserver) warp.grid.syncObserver->converge(warp, lanes);
    if (warp.values != nullptr) return warp.values->runCollective(instruction, lanes, {});
    return instruction.whenGathered(warp, instruction, lanes);
  }
  warp.split(instruction, lanes);
  warp.running_ = 0;
  warp.add({&instruction, warp.frame_, lanes, true});
  warp.releaseGathered();
}

void Warp::releaseGathered() {
  Frame& current = *frame_;
  Row<const Instruction*> at{};
  Row<Mask> members{};
  Mask waiting = 0;
  for (const Path& path : paths_) {
    if (!path.gathering) continue;
    enter(*path.frame);
    waiting |= path.lanes;
    forEachLane(path.lanes, [&](unsigned lane) {
      at[lane] = path.next;
      members[lane] = read<Mask>((*path.next)[0])[lane] & alive;
    });
  }
  for (Mask group = 0; waiting != 0; waiting &= ~group) {
    const unsigned first = firstLane(waiting);
    group = 0;
    forEachLane(waiting, [&](unsigned lane) {
      if (members[lane] == members[first] && isSameCollective(*at[lane], *at[first])) group |= kLaneBit[lane];
    });
    if ((members[first] & ~group) == 0) runGathered(*at[first], group);
  }
  enter(current);
  if (grid.syncObserver && running_ == 0 && std::ranges::all_of(paths_, &Path::gathering))
    grid.syncObserver->deadlock(*this);
}

// Each lane's operands are its own instruction's, so they are brought together in rows made for the purpose.
void Warp::runGathered(const Instruction& sample, Mask lanes) {
  constexpr std::uint32_t kRowBytes = bytesOfRow(Width::Wide);
  std::vector<Line> lines(sample.operandCount * kRowBytes / sizeof(Line));
  auto* const rows = reinterpret_cast<std::byte*>(lines.data());
  std::vector<Operand> operands;
  operands.reserve(sample.operandCount);
  for (std::uint32_t i = 0; i < sample.operandCount; ++i) {
    operands.push_back({i * kRowBytes, Operand::Bank::Frame, sample[i].width, sample[i].output});
  }
  std::vector<Path> taking;
  for (Path& path : paths_) {
    if ((path.lanes & lanes) != 0) taking.push_back({path.next, path.frame, path.lanes & lanes});
    path.lanes &= ~lanes;
  }
  std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });
  const auto exchange = [&](bool outputs) {
    for (const Path& path : taking) {
      enter(*path.frame);
      for (std::uint32_t i = 0; i < sample.operandCount; ++i) {
        const Operand own = (*path.next)[i];
        if (own.output != outputs) continue;
        if (outputs) {
          copyLanes(rows + i * kRowBytes, at(own), own, path.lanes);
        } else {
          copyLanes(at(own), rows + i * kRowBytes, own, path.lanes);
        }
      }
    }
  };

  exchange(false);
  Instruction joint = sample;
  joint.operands = operands.data();
  gathered = &sample;
  if (grid.syncObserver) grid.syncObserver->converge(*this, lanes);
  banks_[static_cast<unsigned>(Operand::Bank::Frame)] = rows;
  if (values != nullptr) {
    std::vector<ValueObserver::Part> parts(taking.size());
    std::ranges::transform(taking, parts.begin(), [](const Path& path) {
      return ValueObserver::Part{path.next, path.frame->number, path.lanes};
    });
    values->runCollective(joint, lanes, parts);
  } else {
    sample.whenGathered(*this, joint, lanes);
  }
  gathered = nullptr;
  exchange(true);
  for (const Path& path : taking) add({path.next + 1, path.frame, path.lanes});
}

}  // namespace rewarp::cpu
