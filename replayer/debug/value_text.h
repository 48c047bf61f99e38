#pragma once

#include "replayer/debug/scope.h"

namespace rewarp::debug {

// On one line, as `print` shows it; a large one is cut. The letter is that of Value::format. Throws Status::Usage for
// what cannot be read.
std::string formatValue(const Scope& scope, const Value& value, char letter = 0);
// The same, with the reason between < and > for what cannot be read.
std::string formatValueOrReason(const Scope& scope, const Value& value, char letter = 0);

}  // namespace rewarp::debug
