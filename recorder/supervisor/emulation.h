#pragma once

#include <filesystem>

namespace rewarp {

// Throws Status::RecorderFailed for a CUDA program that would not use the emulated runtime. Any other file passes.
void requireEmulable(const std::string& program);

// Makes the processes started from here on take `library` for libcudart, wherever they would look for it.
void preloadRuntime(const std::filesystem::path& library);

}  // namespace rewarp
