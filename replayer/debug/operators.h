// What the operators of an expression do. All throw Status::Usage for operands that do not fit.
#pragma once

#include "replayer/debug/expression.h"

namespace rewarp::debug {

// Of a pointer or an array.
Value dereference(const Scope& scope, const Value& pointer);
Value elementOf(const Scope& scope, const Value& array, const Value& index);
// One index counts through memory, as in C. A tensor also takes one for each of its axes.
Value elementAt(const Scope& scope, const Value& array, const std::vector<Expression>& indices);

Value applyUnary(char sign, const Scope& scope, const Value& operand);
Value applyBinary(std::string_view sign, const Scope& scope, const Value& left, const Expression& right);
Value applyFunction(std::string_view name, const Scope& scope, const Value& argument);
// A cast. A pointer that is only an offset counts from `window`.
Value convert(const Scope& scope, const Value& operand, ValueType type, std::uint64_t window);

}  // namespace rewarp::debug
