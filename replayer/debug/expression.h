#pragma once

#include "replayer/debug/scope.h"

namespace rewarp::debug {

// Throws Status::Usage for what the scope lacks.
using Expression = std::function<Value(const Scope&)>;

// C's expressions without side effects, and gdb's `first@count`. Throws Status::Usage for anything else.
Expression parseExpression(std::string_view text);

// A value, and the local variables that it was made from.
struct Evaluation {
  Evaluation(Scope scope, const Expression& expression);

  std::vector<const DebugVariable*> locals;
  Value value;
};

// For the name of a type, a value of it that is not available.
Value valueOrTypeOf(const Scope& scope, const std::string& text);

// What a watchpoint or a dump is about: the object, or what the pointer points to. An integer is taken as an address.
// Structs and arrays of arrays come as a run of plain numbers.
Value objectOf(const Scope& scope, const Value& value, ValueType ifUntyped);

}  // namespace rewarp::debug
