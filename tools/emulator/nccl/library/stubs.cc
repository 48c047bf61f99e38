// libnccl.so.2 itself. Its functions need the emulator's state, so they are part of the emulated driver, under other
// names. Each stub here jumps there.
#include "driver/nccl.h"

#define REWARP_STUB(name, ...) ".globl " #name "\n.type " #name ", @function\n" #name ": jmp rewarp_" #name "@PLT\n"
asm(".pushsection .text\n" REWARP_NCCL_FUNCTIONS(REWARP_STUB) REWARP_OTHER_NCCL_FUNCTIONS(REWARP_STUB)
        REWARP_UNHOOKED_NCCL_FUNCTIONS(REWARP_STUB) REWARP_STUB(ncclGetErrorString)
            REWARP_STUB(ncclGetLastError) ".popsection");
