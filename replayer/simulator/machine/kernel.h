#pragma once

#include <string>
#include <unordered_map>
#include <vector>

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

class ParsedModule;

// One kernel and every function that it may call, decoded.
struct Kernel {
  // Bytes of a thread's stack, from the start of a frame.
  struct Slot {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  struct Routine {
    std::uint32_t entry = 0;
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
  };

  // The innermost line of an instruction that is the program's own, or else just the innermost.
  const Location& sourceOf(std::size_t instruction) const {
    for (std::uint32_t id = locationOfCode[instruction]; id != 0; id = locations[id].inlinedAt) {
      if (locations[id].isOwn) return locations[id];
    }
    return locations[locationOfCode[instruction]];
  }

  std::string name;
  const ParsedModule* module = nullptr;
  std::uint32_t symbol = 0;
  std::uint32_t parameterBytes = 0;
  std::uint32_t sharedBytes = 0;  // static
  std::uint32_t dynamicSharedAt = 0;
  std::array<std::uint32_t, 3> cluster{};
  std::array<std::uint32_t, 3> fixedBlock{};  // see Function
  bool inexact = false;                       // a GPU may give other last digits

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
};

}  // namespace rewarp::cpu
