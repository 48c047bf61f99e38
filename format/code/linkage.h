// How a program or shared library of the host gets at CUDA.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rewarp {

struct FunctionSymbol {
  std::string name;
  std::uint64_t address = 0;  // before the file is moved to where it is loaded
  std::uint64_t size = 0;
};

// Whether a file holds a copy of NVIDIA's runtime, and whose functions that copy has.
enum class InnerRuntime : std::uint8_t { None, Stripped, BeforeCuda12, Cuda12, Cuda13 };

struct CudaLinkage {
  InnerRuntime inner = InnerRuntime::None;
  // With a runtime inside, all functions whose names start as the runtime's public ones do. Some may be the user's.
  std::vector<FunctionSymbol> functions;
  bool hasNvrtcInside = false;
  bool needsDriver = false;
  std::string runtime;  // the name of the shared one that it needs
};

// Reads a separate debug file too, if the symbols are there. It is quick for a file with no CUDA in it, and finds
// nothing in one that is no ELF object.
CudaLinkage cudaLinkageOf(const std::string& path);

// Why the emulator cannot stand in for the file's runtime, and what to do. Empty if it can.
std::string whyNotEmulable(const CudaLinkage& linkage, const std::string& name);

}  // namespace rewarp
