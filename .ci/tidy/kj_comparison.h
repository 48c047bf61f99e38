// Cap'n Proto 0.9 counts on a reversed == that newer clang no longer considers.
#pragma once

#include <kj/string.h>

namespace kj {
inline bool operator==(const char* left, const StringPtr& right) { return right == StringPtr(left); }
inline bool operator!=(const char* left, const StringPtr& right) { return !(left == right); }
}  // namespace kj
