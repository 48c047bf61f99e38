// PTX has unlimited registers. With a row for each, a warp would not fit the cache, nor a large grid the memory.
#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <utility>

#include "format/base/bytes.h"
#include "replayer/simulator/decode/routine_draft.h"
#include "replayer/simulator/ptx/syntax.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kMaxFrameBytes = 16 * kMiB;
// The budget of the liveness search, in visits of blocks for each step. Registers that it does not reach share no row.
constexpr std::uint64_t kSearchEffort = 256;

struct Life {
  std::uint32_t first = UINT32_MAX;  // steps
  std::uint32_t last = 0;
  std::vector<std::uint32_t> neededBy;  // blocks that read it before they write it
  std::vector<std::uint32_t> writtenBy;

  void include(std::uint32_t step) {
    first = std::min(first, step);
    last = std::max(last, step);
  }
};

template <class Visit>
void forEachRegister(RoutineDraft::Step& step, Visit visit) {
  if (step.guard) visit(*step.guard);
  for (const bool output : {false, true}) {
    for (Operand& operand : step.operands) {
      if (operand.bank == Operand::Bank::Frame && operand.output == output) visit(operand);
    }
  }
}

std::vector<Life> findUses(RoutineDraft& draft, const std::vector<RoutineDraft::BasicBlock>& blocks) {
  std::vector<Life> lives(draft.registers.size());
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    const auto has = [&](const std::vector<std::uint32_t>& list) { return !list.empty() && list.back() == block; };
    for (std::uint32_t step = blocks[block].begin; step < blocks[block].end; ++step) {
      forEachRegister(draft.steps[step], [&](const Operand& operand) {
        Life& life = lives[operand.offset];
        life.include(step);
        if (has(life.writtenBy) || draft.registers[operand.offset].temporary) return;
        if (!operand.output && !has(life.neededBy)) life.neededBy.push_back(block);
        if (operand.output && !draft.steps[step].guard) life.writtenBy.push_back(block);
      });
    }
  }
  return lives;
}

std::vector<Life> findLives(RoutineDraft& draft) {
  const auto blocks = draft.basicBlocks();
  std::vector<Life> lives = findUses(draft, blocks);
  std::vector<std::size_t> stopsFor(blocks.size(), SIZE_MAX);
  std::uint64_t effort = 0;
  for (std::size_t index = 0; index < lives.size(); ++index) {
    Life& life = lives[index];
    if (!life.neededBy.empty() && effort > kSearchEffort * draft.steps.size()) {
      life.include(0);
      life.include(draft.steps.size());
      continue;
    }
    for (const std::uint32_t block : life.writtenBy) stopsFor[block] = index;
    for (const std::uint32_t block : life.neededBy) stopsFor[block] = index;
    for (std::vector<std::uint32_t>& open = life.neededBy; !open.empty();) {
      const auto& block = blocks[open.back()];
      draft.registers[index].mayBeUnset |= open.back() == 0;
      open.pop_back();
      life.include(block.begin);
      for (const std::uint32_t before : block.predecessors) {
        ++effort;
        life.include(blocks[before].end - 1);
        if (std::exchange(stopsFor[before], index) != index) open.push_back(before);
      }
    }
    life.neededBy.shrink_to_fit();
  }
  return lives;
}

}  // namespace

std::uint32_t assignRows(RoutineDraft& draft) {
  const std::vector<Life> lives = findLives(draft);
  std::vector<std::uint32_t> byStart;
  for (std::uint32_t index = 0; index < lives.size(); ++index) {
    if (lives[index].first != UINT32_MAX) byStart.push_back(index);
  }
  std::ranges::stable_sort(byStart, {}, [&](std::uint32_t index) { return lives[index].first; });

  // Rows of different widths lay out their lanes differently, so they never share: other lanes may be elsewhere.
  using Taken = std::pair<std::uint32_t, std::uint32_t>;  // until which step, and the row
  std::array<std::priority_queue<Taken, std::vector<Taken>, std::greater<>>, 3> taken;
  std::vector<std::uint32_t> rows(lives.size());
  for (const std::uint32_t index : byStart) {
    auto& ofWidth = taken.at(static_cast<std::size_t>(draft.registers[index].width));
    rows[index] = ofWidth.size();
    if (!ofWidth.empty() && ofWidth.top().first < lives[index].first) {
      rows[index] = ofWidth.top().second;
      ofWidth.pop();
    }
    ofWidth.emplace(lives[index].last, rows[index]);
  }

  std::array<std::uint64_t, 4> starts = {sizeof(Mask)};  // after the predicate that is always false
  for (std::size_t width = 0; width < taken.size(); ++width) {
    starts[width + 1] = roundUp(starts[width] + taken[width].size() * bytesOfRow(static_cast<Width>(width)), 64);
  }
  if (starts.back() > kMaxFrameBytes) {
    throw BadPtx(fmt::format("a function's live registers take over {} KiB a thread", kMaxFrameBytes / kLanes / kKiB));
  }
  for (auto& step : draft.steps) {
    forEachRegister(step, [&](Operand& operand) {
      std::optional<Operand>& place = draft.registers[operand.offset].place;
      operand.offset =
          starts[static_cast<std::size_t>(operand.width)] + rows[operand.offset] * bytesOfRow(operand.width);
      place = {operand.offset, Operand::Bank::Frame, operand.width};
    });
  }
  return starts.back();
}

}  // namespace rewarp::cpu
