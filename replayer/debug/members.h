// The members of structs, unions and classes.
#pragma once

#include "replayer/debug/scope.h"

namespace rewarp::debug {

// Null unless the value is one struct or union.
const DataType* structOf(const Value& value);

Value memberAt(const Scope& scope, const Value& object, const DataType::Member& member);
// Looks in base classes and anonymous members too. $0, $1 and so on name any member by its place.
std::optional<Value> findMember(const Scope& scope, const Value& object, const std::string& name);
// The same, but it throws Status::Usage if there is none.
Value memberNamed(const Scope& scope, const Value& object, const std::string& name);

// A reference stands for what it refers to. Any other value stays as it is.
Value referent(const Scope& scope, const Value& value);
Value bitFieldIn(ByteView bytes, ValueType type, unsigned firstBit, unsigned bitCount);
// Of a base that is not virtual.
std::optional<std::uint64_t> offsetOfBase(const DataType& derived, const DataType& base);

}  // namespace rewarp::debug
