#pragma once

#include "replayer/analysis/sources.h"
#include "replayer/debug/scope.h"

namespace rewarp::debug {

// The local variables and parameters of the frame in view. Just before a launch, the kernel's parameters.
class FrameVariables {
 public:
  struct Named {
    std::string name;
    Value value;
    bool isHidden = false;  // by another of its name
    const DebugVariable* declaration = nullptr;
  };

  explicit FrameVariables(const Scope& scope);

  bool isKnown() const { return routine_ != nullptr; }
  std::string whyUnknown() const;

  // Also a member of `this`, or a capture of the lambda.
  std::optional<Value> find(const std::string& name) const;
  // Those of the innermost block first, and a lambda's captures last.
  std::vector<Named> locals() const;
  std::vector<Named> arguments() const;
  // What follows a value that may be older than the source says, or else nothing.
  std::string caveatOf(const DebugVariable* variable, Sources& sources) const;

 private:
  bool isDeclared(const DebugVariable& variable) const;
  const DebugVariable* findDeclaration(const std::string& name) const;
  std::optional<Value> objectOfThis() const;
  // With the bits of its register, if it has one. Null if it is not set.
  std::pair<const VariableLocation*, std::uint64_t> currentPlaceOf(const DebugVariable& variable) const;
  const DebugVariable* pointerToResult(const DebugVariable& variable) const;
  Value valueOf(const DebugVariable& variable) const;
  Value valueInPrologue(const DebugVariable& variable) const;
  Value valueAt(const DebugVariable& variable, const VariableLocation& location, std::uint64_t ofRegister) const;
  Value valueAtSymbol(const DebugVariable& variable, const VariableLocation& location) const;
  Value inParameters(const DebugVariable& variable, std::uint64_t offset) const;

  const Scope& scope_;
  const KernelMap* map_ = nullptr;
  const RoutineSymbols* routine_ = nullptr;
  const cpu::Warp::Activation* call_ = nullptr;  // null before a launch
  std::uint32_t instruction_ = 0;
  SourceFrame frame_;
  std::vector<const DebugVariable*> variables_;  // from the innermost block outwards
  std::vector<const DebugVariable*> unnamed_;    // parameters
};

}  // namespace rewarp::debug
