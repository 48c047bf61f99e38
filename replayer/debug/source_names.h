// What DWARF names outside of functions: variables, enumerators and types. All give nothing without -G.
#pragma once

#include "replayer/debug/scope.h"

namespace rewarp::debug {

// The variable of that symbol, which lies in those bytes, with its type.
std::optional<Value> typedSymbol(const Scope& scope, std::string_view symbol, Range bytes);
// In global or constant memory.
std::optional<Value> findGlobal(const Scope& scope, const std::string& name);
std::optional<Value> findEnumerator(const Scope& scope, const std::string& name);
// The name may end in stars. Throws Status::Usage if several types have it.
std::optional<ValueType> findType(const Scope& scope, const std::string& name);

// The kernel of a launch, if the CPU engine can read it.
const cpu::Kernel* kernelOf(const StoppedReplay& replay, VertexId launch);

}  // namespace rewarp::debug
