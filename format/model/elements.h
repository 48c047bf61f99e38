// The elements of a tensor, as numbers.
#pragma once

#include <string>

#include "format/base/message.h"

namespace rewarp {

using ElementType = schema::ElementType;

// Such as "bf16". Empty for a type that is not known.
std::string nameOf(ElementType type);
// In bytes; 1 for a type that is not known.
std::uint32_t sizeOf(ElementType type);
// That of each half of a complex number; any other type itself.
ElementType partOf(ElementType type);
bool isFloating(ElementType type);
// The element at `from`, or its real part. Integers of 64 bits may be rounded.
double valueOf(ElementType type, const std::uint8_t* from);

}  // namespace rewarp
