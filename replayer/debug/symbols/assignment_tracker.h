#pragma once

#include <functional>
#include <memory>

#include "replayer/debug/symbols/routine_symbols.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::debug {

// Keeps, for each call of each running thread, the cells that RoutineSymbols speaks of. It only watches the engine, so
// that a schedule runs as it does without the debugger.
//
// It is told of an instruction before that runs, and so cannot see its result yet. It notes the instruction as pending
// for those lanes, and makes the assignments when they come to their next one. Until then the result still has its row.
// `read` makes the pending assignments on the side, so it gives the same answer whichever warp is about to run.
class AssignmentTracker {
 public:
  struct Content {
    std::uint32_t tag = 0;  // see RoutineSymbols::Assignment
    std::uint64_t bits = 0;
  };
  // One call of one thread.
  struct Call {
    const RoutineSymbols& routine;
    const cpu::Grid& grid;
    const std::byte* registers = nullptr;
    std::uint32_t instruction = 0;  // that it is shown at
    unsigned lane = 0;
  };

  void beforeInstruction(const RoutineSymbols& routine, const cpu::Warp& warp, std::uint32_t instruction,
                         cpu::Mask lanes);
  Content read(const Call& call, std::uint32_t cell) const;
  void forgetLaunches(const std::function<bool(std::uint64_t launch)>& hasEnded);

 private:
  struct Cell {
    cpu::Row<std::uint32_t> tags{};
    cpu::Row<std::uint64_t> bits{};
  };
  struct Pending {
    std::uint32_t step = 0;
    bool ran = false;
    cpu::Mask lanes = 0;
  };
  struct Frame {
    const RoutineSymbols* routine = nullptr;
    std::uint64_t launch = 0;
    std::vector<std::unique_ptr<Cell>> cells{};  // each is made when it is first assigned
    std::vector<Pending> pending{};
  };

  void assign(Frame& frame, const Call& call, cpu::Mask lanes) const;

  std::unordered_map<const std::byte*, Frame> frames_;  // by their registers
  std::pair<const std::byte*, Frame*> lastFrame_;
  RoutineSymbols::Assignments assignments_;
};

// One lane of a register's row, or of the constant that stands for it.
std::uint64_t readRow(cpu::Operand row, const cpu::Grid& grid, const std::byte* registers, unsigned lane);

}  // namespace rewarp::debug
