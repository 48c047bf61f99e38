// libcudart.so.12 itself. Each stub jumps to its function in libcudart.so.13.
#include "tools/emulator/cudart/cuda12.h"

#define ENTRY(name, ...) REWARP_JUMP(globl, #name, "cuda12_" #name)
#include "runtime_functions.inc"
REWARP_COMPILER_FUNCTIONS(ENTRY)
REWARP_RENAMED_FUNCTIONS(ENTRY)
ENTRY(cudaGetDeviceProperties_v2)
#undef ENTRY
