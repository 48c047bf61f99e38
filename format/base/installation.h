// A build folder has the layout of an installed tree.
#pragma once

#include <filesystem>

namespace rewarp {

inline std::filesystem::path commandPath() { return std::filesystem::read_symlink("/proc/self/exe"); }
inline std::filesystem::path libraryFolder() { return commandPath().parent_path().parent_path() / "lib/rewarp"; }
inline std::filesystem::path injectedLibraryPath() { return libraryFolder() / "librewarp-inject.so"; }
inline std::filesystem::path hostSyncLibraryPath() { return libraryFolder() / "preload/librewarp-preload.so"; }
inline std::filesystem::path hooksLibraryPath() { return libraryFolder() / "preload/librewarp-hooks.so"; }
inline std::filesystem::path pytorchLibraryPath() { return libraryFolder() / "preload/librewarp-pytorch.so"; }
inline std::filesystem::path emulatedDriverPath() { return libraryFolder() / "emulation/librewarp-driver.so"; }
inline std::filesystem::path emulatedRuntimePath() { return libraryFolder() / "emulation/librewarp-runtime.so"; }
inline std::filesystem::path emulatedNcclPath() { return libraryFolder() / "emulation/librewarp-nccl.so"; }

}  // namespace rewarp
