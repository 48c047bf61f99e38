#pragma once

#include <map>

#include "format/model/elements.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::first_nan {

// Stands for all accesses whose address comes from no parameter, such as those to variables.
constexpr std::uint32_t kOtherPointers = UINT32_MAX;

// What a kernel's loads and stores say of the memory behind each pointer, by its offset among the parameters. A pointer
// has a floating type only if all accesses through it agree, and an integer one only if none may be of a float.
std::map<std::uint32_t, ElementType> pointerTypesInPtx(const cpu::Function& kernel);

}  // namespace rewarp::first_nan
