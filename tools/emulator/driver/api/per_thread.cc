// The twins that programs built with `--default-stream per-thread` call, made from the table of driver functions.
#include "tools/emulator/driver/api/per_thread.h"

namespace rewarp::emulator {

// The loader asks `resolve` for the function behind the name, which spares writing out a body for each.
// NOLINTBEGIN(bugprone-macro-parentheses): pastes names together
#define REWARP_TWIN(twin, plain)                                                               \
  [[gnu::used]] static decltype(&plain) resolve##twin() { return withPerThreadStream<plain>; } \
  [[gnu::ifunc("resolve" #twin)]] decltype(plain) twin;
#define REWARP_TWIN_None(name)
#define REWARP_TWIN_Ptds(name) REWARP_TWIN(name##_ptds, name)
#define REWARP_TWIN_Ptsz(name) REWARP_TWIN(name##_ptsz, name)
#define REWARP_TWIN_OF_ROW(name, since, perThread, ...) REWARP_TWIN_##perThread(name)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
REWARP_DRIVER_FUNCTIONS(REWARP_TWIN_OF_ROW)
}

}  // namespace rewarp::emulator
