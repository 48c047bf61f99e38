#include "replayer/debug/symbols/assignment_tracker.h"

namespace rewarp::debug {
namespace {

using Content = AssignmentTracker::Content;

template <class ReadCell>
Content resultOf(const RoutineSymbols::Assignment& assignment, const AssignmentTracker::Call& call, unsigned lane,
                 ReadCell readCell) {
  if (assignment.fromRow) return {assignment.tag, readRow(*assignment.fromRow, call.grid, call.registers, lane)};
  if (assignment.fromCell == RoutineSymbols::kNone) return {assignment.tag, 0};
  const Content source = readCell(assignment.fromCell);
  return {source.tag == 0 ? 0 : assignment.tag, source.bits};
}

}  // namespace

std::uint64_t readRow(cpu::Operand row, const cpu::Grid& grid, const std::byte* registers, unsigned lane) {
  const auto* constants = reinterpret_cast<const std::byte*>(grid.launch.constants.data());
  const std::byte* start = (row.bank == cpu::Operand::Bank::Frame ? registers : constants) + row.offset;
  return row.width == cpu::Width::Predicate ? loadUnaligned<cpu::Mask>(start) >> lane & 1
         : row.width == cpu::Width::Narrow  ? loadUnaligned<std::uint32_t>(start + 4 * lane)
                                            : loadUnaligned<std::uint64_t>(start + 8 * lane);
}

void AssignmentTracker::assign(Frame& frame, const Call& call, cpu::Mask lanes) const {
  for (const RoutineSymbols::Assignment* assignment : assignments_) {
    std::unique_ptr<Cell>& cell = frame.cells[assignment->cell];
    if (!cell) cell = std::make_unique<Cell>();
    cpu::forEachLane(lanes, [&](unsigned lane) {
      const Content content = resultOf(*assignment, call, lane, [&](std::uint32_t index) {
        const Cell* source = frame.cells[index].get();
        return source == nullptr ? Content() : Content{source->tags[lane], source->bits[lane]};
      });
      cell->tags[lane] = content.tag;
      cell->bits[lane] = content.bits;
    });
  }
}

void AssignmentTracker::beforeInstruction(const RoutineSymbols& routine, const cpu::Warp& warp,
                                          std::uint32_t instruction, cpu::Mask lanes) {
  const std::uint32_t step = routine.stepOf(instruction);
  if (step == RoutineSymbols::kNone) return;
  const Call call{routine, warp.grid, reinterpret_cast<const std::byte*>(&warp.read<std::uint32_t>({})), instruction};
  if (lastFrame_.first != call.registers) lastFrame_ = {call.registers, &frames_[call.registers]};
  Frame& frame = *lastFrame_.second;
  if (frame.routine != &routine || frame.launch != warp.grid.launch.work)
    frame = {&routine, warp.grid.launch.work, std::vector<std::unique_ptr<Cell>>(routine.cellCount())};

  // The first instruction may also be the head of a loop.
  cpu::Mask entering = instruction == routine.entry ? lanes : 0;
  for (Pending& pending : frame.pending) {
    const cpu::Mask own = pending.lanes & lanes;
    pending.lanes &= ~own;
    if (own == 0) continue;
    const bool isDone = routine.follow(pending.step, pending.ran, false, assignments_) == step;
    if (isDone) assign(frame, call, own);
    if (isDone || pending.step == step) entering &= ~own;
  }
  std::erase_if(frame.pending, [](const Pending& pending) { return pending.lanes == 0; });
  if (entering != 0) {
    for (const std::unique_ptr<Cell>& cell : frame.cells) {
      if (cell) cpu::forEachLane(entering, [&](unsigned lane) { cell->tags[lane] = 0; });
    }
    routine.follow(RoutineSymbols::kNone, true, false, assignments_);
    assign(frame, call, entering);
  }

  if (!routine.matters(step)) return;
  const cpu::Instruction& next = warp.grid.launch.kernel->code[instruction];
  const cpu::Mask running = lanes & (warp.test({next.guard}) ^ next.guardFlip);
  if (running != 0) frame.pending.push_back({step, true, running});
  if (running != lanes) frame.pending.push_back({step, false, lanes & ~running});
}

AssignmentTracker::Content AssignmentTracker::read(const Call& call, std::uint32_t cell) const {
  const auto found = frames_.find(call.registers);
  const bool isKnown =
      found != frames_.end() && found->second.routine == &call.routine && found->second.launch == call.grid.launch.work;
  const Frame* frame = isKnown ? &found->second : nullptr;
  const std::uint32_t step = call.routine.stepOf(call.instruction);
  bool enters = call.instruction == call.routine.entry;
  RoutineSymbols::Assignments assignments;
  for (const Pending& pending : isKnown ? frame->pending : std::vector<Pending>()) {
    if ((pending.lanes & cpu::kLaneBit[call.lane]) == 0) continue;
    // It is still at a call, a barrier or a collective.
    if (pending.step == step || call.routine.follow(pending.step, pending.ran, true, assignments) == step)
      enters = false;
  }
  if (enters) {
    frame = nullptr;
    call.routine.follow(RoutineSymbols::kNone, true, true, assignments);
  }

  std::unordered_map<std::uint32_t, Content> assigned;
  const auto readCell = [&](std::uint32_t index) {
    if (const auto newer = assigned.find(index); newer != assigned.end()) return newer->second;
    const Cell* kept = frame == nullptr ? nullptr : frame->cells[index].get();
    return kept == nullptr ? Content() : Content{kept->tags[call.lane], kept->bits[call.lane]};
  };
  for (const RoutineSymbols::Assignment* assignment : assignments)
    assigned.insert_or_assign(assignment->cell, resultOf(*assignment, call, call.lane, readCell));
  return readCell(cell);
}

void AssignmentTracker::forgetLaunches(const std::function<bool(std::uint64_t)>& hasEnded) {
  std::erase_if(frames_, [&](const auto& frame) { return hasEnded(frame.second.launch); });
  lastFrame_ = {};
}

}  // namespace rewarp::debug
