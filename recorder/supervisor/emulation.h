#pragma once

#include <filesystem>

namespace rewarp {

// Where the PATH leads, or else the name itself.
std::string findProgram(const std::string& name);

// Throws Status::RecorderFailed for a CUDA program that would not use the emulated runtime. Any other file passes.
void requireEmulable(const std::string& program);

}  // namespace rewarp
