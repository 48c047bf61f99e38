// Every other function of the runtime, so that a program which links one starts, and one which calls it is told.
#include <string>

#include "tools/emulator/cudart/cuda12.h"
#include "tools/emulator/cudart/runtime.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::cudart {

static cudaError_t lacking(const char* name) {
  return api([&] { drive(emulator::rewarpRefuse, (std::string("the emulated runtime lacks ") + name).c_str()); }, name);
}

#define ENTRY(name)                                     \
  [[gnu::weak]] cudaError_t lacking##name() asm(#name); \
  cudaError_t lacking##name() { return lacking(#name); }
#include "runtime_functions.inc"
#undef ENTRY

// Every function that is the same in CUDA 12.
#define ENTRY(name) REWARP_JUMP(weak, "cuda12_" #name, #name)
#include "runtime_functions.inc"
REWARP_COMPILER_FUNCTIONS(ENTRY)
#undef ENTRY

}  // namespace rewarp::cudart
