#pragma once

#include <filesystem>

namespace rewarp {

inline std::filesystem::path commandPath() { return std::filesystem::read_symlink("/proc/self/exe"); }

inline std::filesystem::path injectedLibraryPath() {
  return commandPath().parent_path().parent_path() / "lib/rewarp/librewarp-inject.so";
}

inline std::filesystem::path emulatedRuntimePath() {
  return injectedLibraryPath().parent_path() / "emulation/librewarp-runtime.so";
}

}  // namespace rewarp
