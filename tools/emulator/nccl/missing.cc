// Every other function of NCCL's that rewarp knows, so that a program which links one starts, and one which calls it is
// told.
#include "tools/emulator/nccl/nccl.h"

namespace rewarp::emulator {

static ncclResult_t lackingInNccl(const char* name) {
  return ncclApi([&] { fail(Status::CannotRun, "the emulated NCCL lacks {}", name); }, name);
}

#define REWARP_LACKING(name)                                       \
  [[gnu::weak]] ncclResult_t lacking##name() asm("rewarp_" #name); \
  ncclResult_t lacking##name() { return lackingInNccl(#name); }
REWARP_OTHER_NCCL_FUNCTIONS(REWARP_LACKING)
REWARP_LACKING(ncclCommShrink)
REWARP_LACKING(ncclGroupSimulateEnd)
#undef REWARP_LACKING

}  // namespace rewarp::emulator
