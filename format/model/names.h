// Words for people, made from what a trace holds.
#pragma once

#include <string_view>

#include "format/base/message.h"

namespace rewarp {

// The symbol itself if it is no C++ name.
std::string demangle(const std::string& symbol);

// A demangled kernel name without its return type and parameter list.
std::string shortKernelName(const std::string& symbol);

// A long name loses its template arguments, and a long lambda is named by the function that it stands in. It also takes
// a symbol that was too long to demangle.
std::string briefName(const std::string& name);

// The parameter types of a mangled function name; none for an extern "C" one.
std::vector<std::string> parameterTypes(const std::string& symbol);

// "function (file:line)", or "function (object+0x1234)" without debug information.
std::string describeFrame(schema::Frame::Reader frame);

// The innermost frame that is not part of the CUDA runtime.
unsigned indexOfCaller(capnp::List<schema::Frame>::Reader site);
schema::Frame::Reader callerFrame(capnp::List<schema::Frame>::Reader site);

// The user's own innermost line of a Python stack: not that of a package, nor of code that a compiler wrote.
schema::Frame::Reader pythonFrame(capnp::List<schema::Frame>::Reader python);

// The Python line of a call, or else its caller's. Empty if neither is known.
std::string describeOrigin(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python);

// Such as " for train.cu:31", if that origin is in a header, where one helper may make all copies or allocations.
std::string callerOfHelper(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python);

// The origin for a reader, with the library frame and the autograd node that explain it.
std::string explainOrigin(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python);

// Whether a source file is one of the CUDA Toolkit's headers.
bool isToolkitHeader(std::string_view file);

// Escapes control characters, so that text from a trace cannot steer a terminal.
std::string printable(std::string_view text);

// One word of a POSIX shell command.
std::string shellWord(std::string_view word);

std::string formatBytes(std::uint64_t bytes);

}  // namespace rewarp
