// Searches PTX as text. That is much faster than parsing it, and copes with instructions that the CPU engine lacks.
#pragma once

#include <string>

#include "format/base/bytes.h"

namespace rewarp {

// The PTX of all parts of a module, one behind the other. Empty if it has none.
std::string ptxOfParts(const std::vector<Bytes>& parts);

// From the kernel's name to its body. Empty if the kernel is not defined there.
std::string_view headOfKernel(std::string_view ptx, std::string_view kernel);

// The opcodes and operands of the kernel, and of each function that it may call.
void forEachWordOfKernel(std::string_view ptx, std::string_view kernel,
                         const std::function<void(std::string_view word)>& visit);

}  // namespace rewarp
