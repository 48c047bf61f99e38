// What a preloaded library offers the recorder, so that its signal handlers can stay hidden from the program.
#pragma once

#include <csignal>

namespace rewarp {

struct SignalHooks {
  using SetAction = int (*)(int signal, const struct sigaction* action, struct sigaction* old);

  SetAction setRealAction;
  // From now on the first stands in for `sigaction` and `signal`, and the second is told of `_exit`.
  void (*redirect)(SetAction setAction, void (*beforeExit)(int status));
};

constexpr const char* kSignalHooksSymbol = "rewarpSignals";

}  // namespace rewarp
