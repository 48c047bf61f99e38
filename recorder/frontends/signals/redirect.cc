// Lets the recorder stand between the program and its signal actions. Both preloaded libraries have this, since either
// may be left out. Only the first is ever told to redirect.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "recorder/transport/signal_hooks.h"

namespace rewarp {
namespace {

std::atomic<SignalHooks::SetAction> standIn;
std::atomic<void (*)(int)> exitWatcher;

// Looked up when the library is loaded, since a signal handler may be the first to need one.
template <class Function>
Function nextFunction(std::atomic<Function>& found, const char* name) {
  if (found == nullptr) found = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  return found;
}

using SetHandler = sighandler_t (*)(int, sighandler_t);
std::atomic<SignalHooks::SetAction> nextSigaction;
std::atomic<SetHandler> nextSignal;
std::atomic<SetHandler> nextSysvSignal;
std::atomic<void (*)(int)> nextExit;

[[gnu::constructor]] void findNextFunctions() {
  nextFunction(nextSigaction, "sigaction");
  nextFunction(nextSignal, "signal");
  nextFunction(nextSysvSignal, "__sysv_signal");
  nextFunction(nextExit, "_exit");
}

int setNextAction(int signal, const struct sigaction* action, struct sigaction* old) {
  return nextFunction(nextSigaction, "sigaction")(signal, action, old);
}

sighandler_t setHandler(int signal, sighandler_t handler, unsigned flags) {
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return standIn.load()(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

}  // namespace

extern "C" const SignalHooks rewarpSignals;
const SignalHooks rewarpSignals = {setNextAction, [](SignalHooks::SetAction setAction, void (*beforeExit)(int)) {
                                     standIn = setAction;
                                     exitWatcher = beforeExit;
                                   }};

}  // namespace rewarp

using namespace rewarp;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): they are libc's
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int sigaction(int signal, const struct sigaction* action, struct sigaction* old) noexcept {
  const SignalHooks::SetAction setAction = standIn;
  return (setAction != nullptr ? setAction : setNextAction)(signal, action, old);
}

sighandler_t signal(int signal, sighandler_t handler) noexcept {
  if (standIn == nullptr || handler == SIG_ERR) return nextFunction(nextSignal, "signal")(signal, handler);
  return setHandler(signal, handler, SA_RESTART);
}

// What `signal` stands for in strict ISO C.
sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  if (standIn == nullptr || handler == SIG_ERR) return nextFunction(nextSysvSignal, "__sysv_signal")(signal, handler);
  return setHandler(signal, handler, SA_RESETHAND | SA_NODEFER);
}

void _exit(int status) {
  if (void (*watcher)(int) = exitWatcher) watcher(status);
  nextFunction(nextExit, "_exit")(status);
  __builtin_unreachable();
}

void _Exit(int status) noexcept { _exit(status); }
}
// NOLINTEND(bugprone-reserved-identifier)
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
