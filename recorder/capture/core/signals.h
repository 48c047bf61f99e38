// The recorder's signal handlers, which the program must not notice.
//
// Where we need a signal, the kernel has our handler, and the program's action lies in a table. A preloaded library
// sends `sigaction` here, so the program reads and writes that table. A signal that is not ours is then delivered as
// the kernel would have done it: on the program's signal stack, with its mask, and with its flags obeyed.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace rewarp {

// True if the signal was ours. It runs on the interrupted stack, since a signal stack may be tiny.
using SignalFilter = bool (*)(const siginfo_t& info, ucontext_t& context);

// `filter` sees those of the signal that have this `si_code`. Without the preloaded library the program may replace our
// handler at any time, so call it whenever such a signal may come.
void interceptSignal(int signal, int code, SignalFilter filter);

// Both must be safe in a signal handler. It does nothing without the preloaded library: a program that saw a handler in
// place of the default action might call it.
void watchEndings(void (*beforeFatalSignal)(int signal), void (*beforeExit)(int status));

}  // namespace rewarp
