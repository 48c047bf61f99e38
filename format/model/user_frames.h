// Which frames of a call's stack are the program's own, and which are CUDA's, the compiler's or a package's. names.h
// declares the functions that pick the innermost.
#pragma once

#include <string_view>
#include <vector>

#include "format/base/message.h"

namespace rewarp {

bool isHeader(std::string_view file);
// Whether host code in this file only passes a call on: a header of the runtime, of CCCL or of the C++ library.
bool isWrapperHeader(std::string_view file);

// Those that have a line, innermost first. They are of `python` if it has any, and else of `site`.
std::vector<schema::Frame::Reader> userFrames(capnp::List<schema::Frame>::Reader site,
                                              capnp::List<schema::Frame>::Reader python);

}  // namespace rewarp
