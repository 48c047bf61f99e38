// What a kernel's mangled name says of its parameters.
#pragma once

#include "format/model/elements.h"
#include "replayer/core/program.h"

namespace rewarp::diff {

struct Parameter {
  Range bytes;       // among the packed arguments
  std::string type;  // empty if the name does not tell
};

std::vector<Parameter> parametersOf(const Program& program, VertexId launch);

// Unknown for all but C++'s and CUDA's numbers.
ElementType elementTypeNamed(std::string_view type);

// By a parameter that points into the bytes. Unknown if there is none, or if the work is no launch.
ElementType typePointedTo(const Program& program, VertexId work, Range bytes);

}  // namespace rewarp::diff
