#pragma once

#include <unordered_set>

#include "replayer/simulator/decode/linker.h"
#include "replayer/simulator/ptx/lexer.h"

namespace rewarp::cpu {

struct RoutineNames;

// Turns the text of one function's body into a RoutineDraft, in one pass.
//
// It keeps what PTX's syntax needs: nested scopes, registers and variables, labels, and the source line and guard of
// the current statement. It knows no instruction. Each statement goes to the InstructionSet, which calls back to look
// up names and to emit handlers. Registers stay numbers and branch targets stay steps, since the linker then reorders
// the blocks and assigns the rows. A register of a series such as %r<900> is made only when it is first named.
class FunctionBuilder {
 public:
  // What a name stands for.
  struct Meaning {
    enum class Kind : std::uint8_t { Register, Stack, KernelParameter, Shared, Symbol };

    Kind kind{};
    std::uint32_t at = 0;  // the number of a register or symbol, or an offset
    std::uint32_t size = 0;
    const Variable* variable = nullptr;
  };

  FunctionBuilder(Linker& owner, const ParsedModule::Symbol& symbol, RoutineNames* toFill = nullptr);
  // Fills in what a caller must know of it, but for its entry and registers. Throws BadPtx.
  RoutineDraft build(Kernel::Routine& routine);

  Linker& linker;

  bool isKernel() const { return function_.isKernel; }
  // The rest of the statement that began with `words`, up to and with its semicolon.
  std::vector<Term> readOperands(std::string_view words);
  std::optional<Meaning> find(std::string_view name);
  Operand registerAt(std::uint32_t number) const;
  Operand addRegister(Width width, bool temporary);
  Operand carry();

  // With the guard and source line of the current statement.
  Instruction& emit(Handler run, const std::vector<Operand>& operands, std::uint32_t mode);
  // These four speak of the instruction just emitted.
  void onlyCopies() { draft_.steps.back().copies = true; }
  void onlyHelps(RoutineDraft::Helper how) { draft_.steps.back().helper = how; }
  void mayBranchTo(std::string_view label);
  void endsFlowUnlessGuarded() { draft_.steps.back().fallsThrough = guard_.has_value(); }
  const std::vector<std::string_view>& branchTargets(std::string_view table) const;

 private:
  using Position = std::array<std::uint64_t, 3>;  // file, line and column

  struct Scope {
    std::unordered_map<std::string_view, Meaning> names;
    std::unordered_map<std::string_view, const Variable*> registerSeries;
    std::unordered_map<std::string_view, std::uint32_t> labels;
    std::vector<std::pair<std::uint32_t, std::string_view>> branches;  // whose labels may still come
    std::uint64_t stackTop = 0;
  };

  Meaning declare(const Variable& variable);
  Meaning declareRegister(std::string_view name, Type type);
  void closeScope();
  void readDirective();
  // In the same copy of the same function as `in`.
  std::uint32_t addLocation(const Position& position, Kernel::Location in);
  std::uint32_t findCaller(const Position& position);
  void readLocation();
  void readLabel(std::string_view name);
  void readStatement();
  void noteFusion(std::string_view words, const std::vector<Term>& terms);

  const Function& function_;
  std::uint32_t unit_;
  RoutineNames* names_;
  Lexer lexer_;
  RoutineDraft draft_;
  std::vector<Scope> scopes_;
  std::uint64_t stackBytes_ = 0;
  std::uint64_t stackAlignment_ = 16;
  std::optional<Operand> guard_;
  std::optional<Operand> carry_;
  std::uint32_t location_ = 0;
  const char* statementBegin_ = nullptr;
  std::string_view statement_;
  std::map<Position, std::uint32_t> newestLocations_;
  std::map<std::pair<std::string_view, std::uint64_t>, std::uint32_t> newestOfFunction_;  // by its name
  std::unordered_map<std::string_view, std::vector<std::string_view>> branchTables_;
  std::unordered_set<std::string_view> looseProducts_;
};

inline Width widthOf(Type type) {
  return type == Type::Pred ? Width::Predicate : sizeOf(type) > 4 ? Width::Wide : Width::Narrow;
}

}  // namespace rewarp::cpu
