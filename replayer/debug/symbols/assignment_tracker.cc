#include "replayer/debug/symbols/assignment_tracker.h"

namespace rewarp::debug {
namespace {

const std::byte* startOfRow(cpu::Operand row, const cpu::Grid& grid, const std::byte* registers) {
  const auto* constants = reinterpret_cast<const std::byte*>(grid.launch.constants.data());
  return (row.bank == cpu::Operand::Bank::Frame ? registers : constants) + row.offset;
}

// Most assignments are made by a whole warp, and then the compiler can use vectors.
template <class T, class ValueOfLane>
void setLanes(cpu::Row<T>& row, cpu::Mask lanes, ValueOfLane valueOf) {
  if (lanes != cpu::kAllLanes) return cpu::forEachLane(lanes, [&](unsigned lane) { row[lane] = valueOf(lane); });
  cpu::Row<T> values;
  for (unsigned lane = 0; lane < cpu::kLanes; ++lane) values[lane] = valueOf(lane);
  row = values;
}

}  // namespace

std::uint64_t readRow(cpu::Operand row, const cpu::Grid& grid, const std::byte* registers, unsigned lane) {
  const std::byte* start = startOfRow(row, grid, registers);
  return row.width == cpu::Width::Predicate ? loadUnaligned<cpu::Mask>(start) >> lane & 1
         : row.width == cpu::Width::Narrow  ? loadUnaligned<std::uint32_t>(start + 4 * lane)
                                            : loadUnaligned<std::uint64_t>(start + 8 * lane);
}

void AssignmentTracker::assign(Frame& frame, const Call& call, cpu::Mask lanes) const {
  const auto cellAt = [&](std::uint32_t index) -> Cell& {
    if (!frame.cells[index]) frame.cells[index] = std::make_unique<Cell>();
    return *frame.cells[index];
  };
  for (const RoutineSymbols::Assignment* assignment : assignments_) {
    Cell& cell = cellAt(assignment->cell);
    const std::uint32_t tag = assignment->tag;
    if (assignment->fromCell != RoutineSymbols::kNone) {
      const Cell& source = cellAt(assignment->fromCell);
      setLanes(cell.tags, lanes, [&](std::size_t lane) { return source.tags[lane] == 0 ? 0 : tag; });
      setLanes(cell.bits, lanes, [&](std::size_t lane) { return source.bits[lane]; });
      continue;
    }
    setLanes(cell.tags, lanes, [&](std::size_t) { return tag; });
    if (!assignment->fromRow) continue;
    const cpu::Operand row = *assignment->fromRow;
    const std::byte* start = startOfRow(row, call.grid, call.registers);
    if (row.width == cpu::Width::Narrow) {
      setLanes(cell.bits, lanes, [&](std::size_t lane) { return loadUnaligned<std::uint32_t>(start + 4 * lane); });
    } else if (row.width == cpu::Width::Wide) {
      setLanes(cell.bits, lanes, [&](std::size_t lane) { return loadUnaligned<std::uint64_t>(start + 8 * lane); });
    } else {
      setLanes(cell.bits, lanes, [&](std::size_t lane) { return loadUnaligned<cpu::Mask>(start) >> lane & 1; });
    }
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
      if (cell) setLanes(cell->tags, entering, [](std::size_t) { return 0; });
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
  for (const RoutineSymbols::Assignment* assignment : assignments) {
    Content content = assignment->fromCell != RoutineSymbols::kNone ? readCell(assignment->fromCell) : Content{1};
    if (assignment->fromRow) content.bits = readRow(*assignment->fromRow, call.grid, call.registers, call.lane);
    assigned[assignment->cell] = {content.tag == 0 ? 0 : assignment->tag, content.bits};
  }
  return readCell(cell);
}

void AssignmentTracker::forgetLaunches(const std::function<bool(std::uint64_t)>& hasEnded) {
  std::erase_if(frames_, [&](const auto& frame) { return hasEnded(frame.second.launch); });
  lastFrame_ = {};
}

}  // namespace rewarp::debug
