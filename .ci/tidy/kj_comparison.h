// Cap'n Proto 0.9 counts on a reversed == that newer clang no longer considers.
#pragma once

#include <kj/string.h>

namespace kj {
bool operator==(const char* left, const StringPtr& right);
bool operator!=(const char* left, const StringPtr& right);
}  // namespace kj
