#pragma once

#include "replayer/debug/value.h"

namespace rewarp::debug {

// What precedes the values in a file of NumPy's format 1.0. Floats that NumPy lacks go as their bits. With `isComplex`,
// the last axis holds the two halves of a number.
std::string npyHeader(ValueType type, std::vector<std::uint64_t> shape, bool isComplex = false);

}  // namespace rewarp::debug
