#pragma once

#include <string>

namespace rewarp::debug {

// Demangled, and without the namespace that nvcc puts around what is static.
std::string sourceNameOf(const std::string& symbol);
// A name without its namespaces and classes, and without blanks.
std::string lastPartOf(std::string_view name);

}  // namespace rewarp::debug
