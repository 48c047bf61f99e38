#pragma once

#include <map>

#include "replayer/simulator/decode/instruction_set.h"
#include "replayer/simulator/decode/listing.h"
#include "replayer/simulator/machine/kernel.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::cpu {

// Decodes a kernel with all that it may call. Functions are decoded for each kernel anew, because the addresses of
// their shared variables depend on the kernel. All methods throw BadPtx.
class Linker {
 public:
  Linker(const ParsedModule& code, const InstructionSet& set, Listing* toFill = nullptr)
      : module(code), instructions(set), listing(toFill) {}
  Kernel link(std::uint32_t symbol);

  const ParsedModule& module;
  const InstructionSet& instructions;
  Kernel kernel;
  Listing* const listing;

  Operand constant(std::uint64_t bits, Width width);
  // The value at that offset of the kernel's parameters, which the caller has checked.
  Operand parameter(std::uint32_t at, Type type);
  Operand addressOfSymbol(std::uint32_t symbol, std::uint64_t addend);
  // `variable` must last: its address in memory is its identity.
  Operand addressInShared(const Variable& variable, std::uint64_t addend, Width width);
  // Returns the index of its routine.
  std::uint32_t needFunction(std::uint32_t symbol);
  // An indirect call may reach any function whose address is taken, and the host may take that of any.
  void needAllFunctions() { callsIndirectly_ = true; }

  std::deque<Variable> innerVariables;

 private:
  struct Placed {
    Operand row;
    std::uint64_t addend;
    const Variable* variable;
  };

  Operand addRow(Width width);
  void fillRow(Operand row, std::uint64_t bits);
  void addRoutine(std::uint32_t symbol);
  void listSteps(const RoutineDraft& draft) const;
  void listShared() const;

  std::map<std::pair<Width, std::uint64_t>, Operand> constants_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, Operand> addresses_;
  std::map<std::pair<std::uint32_t, Type>, Operand> parameters_;
  std::map<const Variable*, std::uint64_t> shared_;
  std::map<std::tuple<const Variable*, std::uint64_t, Width>, Operand> inStaticShared_;
  std::vector<Placed> inDynamicShared_;
  std::uint64_t dynamicAlignment_ = 16;
  std::vector<std::uint32_t> needed_;
  std::vector<std::uint32_t> firstOperands_;
  bool callsIndirectly_ = false;
};

}  // namespace rewarp::cpu
