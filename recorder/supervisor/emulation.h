#pragma once

#include <filesystem>

namespace rewarp {

// Throws Status::RecorderFailed for a CUDA program that would not use the emulated runtime. Any other file passes.
void requireEmulable(const std::string& program);

}  // namespace rewarp
