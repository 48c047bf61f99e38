// Which frames of a Python stack are the user's own, and which explain the call. names.h declares `pythonFrame`.
#pragma once

#include <vector>

#include "format/base/message.h"

namespace rewarp {

// Innermost first. None if the stack lies wholly in packages.
std::vector<schema::Frame::Reader> ownPythonFrames(capnp::List<schema::Frame>::Reader python);

// Of the frames that the user's line led to, the one that says most: a compiled function, or else the innermost of a
// package that builds on the framework, or else of the framework. It has no file if there is none.
schema::Frame::Reader libraryFrame(capnp::List<schema::Frame>::Reader python);

// Such as "MmBackward0", from a native stack. Empty outside a backward pass of PyTorch.
std::string autogradNodeOf(capnp::List<schema::Frame>::Reader site);

}  // namespace rewarp
