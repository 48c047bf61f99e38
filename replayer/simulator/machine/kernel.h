#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "replayer/core/strong_use.h"
#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

// The start of shared memory is the system's, as on sm_80 and later. Cooperative groups keep their scratch there.
constexpr std::uint32_t kReservedSharedBytes = 1024;
constexpr std::uint64_t kMaxSharedBytes = std::uint64_t{256} * 1024;
constexpr std::uint64_t kMaxStackBytes = std::uint64_t{512} * 1024;

// Rows are aligned for the widest vector instructions.
struct alignas(64) Line {
  std::array<std::byte, 64> bytes;
};

// How far a value may differ within a block.
enum class Spread : std::uint8_t { None, Warps, Lanes };

class ParsedModule;

// One kernel and every function that it may call, decoded.
struct Kernel {
  // Bytes of a thread's stack, from the start of a frame; or of the kernel's parameters.
  struct Slot {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  struct Routine {
    std::uint32_t symbol = 0;
    std::uint32_t entry = 0;
    std::uint32_t size = 0;           // in instructions
    std::uint32_t registerBytes = 0;  // for a warp
    std::uint32_t stackBytes = 0;     // for a thread
    std::uint32_t stackAlignment = 1;
    std::vector<Slot> parameters;
    std::vector<Slot> results;
  };
  struct Call {
    std::vector<Slot> arguments;
    std::vector<Slot> results;
  };
  // A wide constant to which loading adds a symbol's address.
  struct Relocation {
    std::uint32_t offset = 0;
    std::uint32_t symbol = 0;
  };
  // A constant that each launch fills from its parameters.
  struct ParameterRow {
    std::uint32_t offset = 0;
    std::uint32_t at = 0;
    std::uint32_t size = 0;
    bool isSigned = false;
  };
  struct Location {
    std::string_view file;
    std::uint32_t line = 0;
    std::uint32_t inlinedAt = 0;  // location 0 is nowhere
    bool isOwn = false;           // not in a header of the toolkit
    std::uint32_t column = 0;
    std::string_view nameLabel{};  // of an inlined function; see ParsedModule::debugString
    std::uint64_t nameOffset = 0;
  };

  // What an instruction is to the checks that follow the flow of threads and of registers.
  struct Flow {
    enum class Role : std::uint8_t {
      Other,
      Copy,     // of one register to another
      Spill,    // it may only be the compiler's way to keep a value: a select, a pack, a store to the stack
      Product,  // wgmma.mma_async
      Barrier,  // of a block
    };
    static constexpr std::uint32_t kNoTarget = UINT32_MAX;

    std::uint32_t target = kNoTarget;
    bool fallsThrough = true;
    bool leaves = false;  // its routine
    Role role{};
  };

  // The innermost line of an instruction that is the program's own, or else just the innermost.
  const Location& sourceOf(std::size_t instruction) const {
    for (std::uint32_t id = shownLocationOfCode[instruction]; id != 0; id = locations[id].inlinedAt) {
      if (locations[id].isOwn) return locations[id];
    }
    return locations[shownLocationOfCode[instruction]];
  }
  // `sourceOf` then gives a line nearby.
  bool lacksLine(std::size_t instruction) const {
    return shownLocationOfCode[instruction] != locationOfCode[instruction];
  }
  // Of an instruction and the calls that lead to it: the first that has a line of the program's own, or else any line.
  std::uint32_t ownAmong(std::span<const std::uint32_t> chain) const {
    std::uint32_t innermost = chain.front();
    for (const std::uint32_t call : chain) {
      if (sourceOf(call).isOwn) return call;
      if (sourceOf(innermost).file.empty()) innermost = call;
    }
    return innermost;
  }

  std::string name;
  const ParsedModule* module = nullptr;
  std::uint32_t symbol = 0;
  std::uint32_t parameterBytes = 0;
  std::vector<Slot> parameters;
  std::uint32_t sharedBytes = 0;  // static
  std::uint32_t dynamicSharedAt = 0;
  std::array<std::uint32_t, 3> cluster{};
  std::array<std::uint32_t, 3> fixedBlock{};  // see Function
  bool inexact = false;                       // a GPU may give other last digits
  bool usesTensorMaps = false;
  bool hasProducts = false;  // wgmma

  std::vector<Instruction> code;
  std::vector<Operand> operands;
  std::vector<Line> constants;
  std::vector<Relocation> relocations;
  std::vector<ParameterRow> parameterRows;
  std::vector<Routine> routines;  // the kernel's own is the first
  std::unordered_map<std::uint32_t, std::uint32_t> routineOfSymbol;
  std::vector<Call> calls;
  std::vector<Location> locations{1};
  std::vector<std::uint32_t> locationOfCode;
  std::vector<std::uint32_t> shownLocationOfCode;  // the same, with a near line in the place of line 0
  // These three are empty unless the module is watched. The second is of the conditions of branches.
  std::vector<StrongUse> useOfCode;
  std::vector<Spread> spreadOfCode;
  std::vector<Flow> flowOfCode;
};

}  // namespace rewarp::cpu
