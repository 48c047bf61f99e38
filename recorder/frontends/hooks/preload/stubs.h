// Each hooked function has a stub of three instructions, which jumps to the target in its slot. Those that the toolkit
// names are exported, for programs that link the driver. Spare ones serve whatever else a program looks up.
#pragma once

#include "recorder/frontends/hooks/hook_slot.h"

#pragma GCC visibility push(hidden)
namespace rewarp {

// Null if no stub is exported under that name.
HookSlot* exportedSlot(const char* name);
bool isStub(const void* address);
// A stub that leads to `real`, which has that name. It is `real` itself if none is left.
void* stubFor(const char* name, void* real);

// The function that the program would have got without us, or null.
Hook findReal(const char* name, const void* caller);
// The dynamic loader's own dlsym, or that of the next preloaded library.
using Dlsym = void* (*)(void* handle, const char* name);
Dlsym nextDlsym();

// Where each slot starts.
int onFirstCall(REWARP_HOOK_PARAMETERS);

}  // namespace rewarp
#pragma GCC visibility pop
