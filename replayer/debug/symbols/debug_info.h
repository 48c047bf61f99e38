// What the DWARF of one PTX file says of its functions, variables and types. Code is spoken of by its labels.
#pragma once

#include "replayer/debug/symbols/data_type.h"
#include "replayer/debug/symbols/symbol_names.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::debug {

// Where a variable's value is.
struct VariableLocation {
  enum class Kind : std::uint8_t {
    Nowhere,
    Unreadable,  // an expression of DWARF that is none of the others
    Constant,
    InRegister,
    AtRegister,  // in memory, at the address that the register holds
    AtSymbol,
  };

  Kind kind{};
  std::string name{};        // of the register or symbol
  std::uint64_t number = 0;  // the constant, or else an offset
  bool isIndirect = false;   // the memory there holds the variable's address

  bool usesRegister() const { return kind == Kind::InRegister || kind == Kind::AtRegister; }
};

struct DebugVariable {
  struct Range {
    std::string_view begin;
    std::string_view end;
    VariableLocation location;
  };

  std::uint64_t id = 0;  // unique in its module
  std::string name;
  const DataType* type = nullptr;
  std::string_view file;
  std::uint32_t line = 0;
  bool isParameter = false;
  VariableLocation location;
  std::vector<Range> ranges;  // in place of the one location, if it moves
};

// A function, a copy of one that is inlined in it, or a block.
struct DebugScope {
  std::string_view begin;
  std::string_view end;
  std::uint32_t parent = 0;
  bool isInlined = false;
  std::string function;  // these three are of an inlined one
  std::string_view callFile;
  std::uint32_t callLine = 0;
  std::vector<DebugVariable> variables;
};

class DebugInfo {
 public:
  // The function's own scope comes first, and each before those inside it.
  using Function = std::vector<DebugScope>;

  // Never throws for bad DWARF: it is then empty, and `problem` says why.
  DebugInfo(const cpu::ParsedModule& module, std::uint32_t unit);
  DebugInfo(const DebugInfo&) = delete;

  static bool isIn(const cpu::ParsedModule& module, std::uint32_t unit);

  std::string problem;
  std::deque<DataType> types;
  std::unordered_map<std::string_view, Function> functions;  // by the label at their start
  std::unordered_map<std::string, const DataType*> typeOfSymbol;
  // These three go by `lastPartOf` a name.
  std::unordered_multimap<std::string, std::pair<std::string, std::string>> symbolsByName;  // whole name and symbol
  std::unordered_multimap<std::string, const DataType*> typesByName;
  std::unordered_multimap<std::string, std::pair<const DataType*, std::size_t>> enumeratorsByName;
};

// Reads each PTX file's DWARF when it is first asked for.
class DebugInfoCache {
 public:
  const DebugInfo& of(const cpu::ParsedModule& module, std::uint32_t unit) {
    return known_.try_emplace({&module, unit}, module, unit).first->second;
  }

 private:
  std::map<std::pair<const cpu::ParsedModule*, std::uint32_t>, DebugInfo> known_;
};

}  // namespace rewarp::debug
