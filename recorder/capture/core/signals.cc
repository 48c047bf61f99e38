#include "recorder/capture/core/signals.h"

#include <dlfcn.h>
#include <kj/common.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

#include "format/base/newer_linux.h"
#include "recorder/transport/signal_hooks.h"

// Calls `body(data)` with the stack pointer at `top`. An unwinder finds its way back through the frame pointer.
extern "C" [[gnu::visibility("hidden")]] void rewarpCallOnStack(void* data, void (*body)(void*), std::uint64_t top);
asm(R"(
  .pushsection .text
  .type rewarpCallOnStack, @function
rewarpCallOnStack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .popsection
)");

namespace rewarp {
namespace {

using SignalAction = struct sigaction;

constexpr std::array kFatalSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,   SIGBUS,
                                      SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM,   SIGTERM,
                                      SIGXCPU, SIGXFSZ, SIGPROF, SIGIO,   SIGPWR,  SIGVTALRM, SIGSYS};

struct Disposition {
  SignalAction programs{};  // it counts only while the kernel has our handler
  int code = 0;
  std::atomic<SignalFilter> filter = nullptr;
};

std::array<Disposition, NSIG> dispositions;
std::atomic<bool> tableIsLocked = false;
std::atomic<pid_t> ownerOfTable = 0;
void (*onFatalSignal)(int signal) = nullptr;

void onSignal(int signal, siginfo_t* info, void* context);

const SignalHooks* preloadedSignalHooks() {
  static const auto* found = static_cast<const SignalHooks*>(dlsym(RTLD_DEFAULT, kSignalHooksSymbol));
  return found;
}

int setRealAction(int signal, const SignalAction* action, SignalAction* old) {
  const SignalHooks* hooks = preloadedSignalHooks();
  return hooks != nullptr ? hooks->setRealAction(signal, action, old) : sigaction(signal, action, old);
}

void blockAllSignals(sigset_t* before = nullptr) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, before);
}

// No handler can interrupt the holder, so handlers may take it too.
class TableLock {
 public:
  TableLock() {
    blockAllSignals(&mask_);
    while (tableIsLocked.exchange(true)) sched_yield();
  }
  TableLock(const TableLock&) = delete;
  ~TableLock() {
    tableIsLocked = false;
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  sigset_t mask_{};
};

void adoptTable() {
  if (ownerOfTable.exchange(getpid()) != 0) return;
  pthread_atfork(nullptr, nullptr, [] {
    tableIsLocked = false;
    ownerOfTable = getpid();
  });
}

// These two need the lock.
SignalAction actionOfProgram(int signal) {
  SignalAction real{};
  setRealAction(signal, nullptr, &real);
  return real.sa_sigaction == onSignal ? dispositions[signal].programs : real;
}

int install(int signal, const SignalAction& programs) {
  const bool isDefault = programs.sa_handler == SIG_DFL;
  const bool hasHandler = !isDefault && programs.sa_handler != SIG_IGN;
  const bool mayEnd =
      onFatalSignal != nullptr && (isDefault || (hasHandler && (programs.sa_flags & SA_RESETHAND) != 0));
  if (programs.sa_sigaction != onSignal) dispositions[signal].programs = programs;
  if (!mayEnd && dispositions[signal].filter == nullptr) return setRealAction(signal, &programs, nullptr);
  constexpr int kKeptFlags = SA_ONSTACK | SA_RESTART;
  SignalAction ours{};
  ours.sa_sigaction = onSignal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | (hasHandler ? programs.sa_flags & kKeptFlags : kKeptFlags);
  return setRealAction(signal, &ours, nullptr);
}

// A child of vfork shares the table, but not the kernel's actions.
int setActionOfProgram(int signal, const SignalAction* action, SignalAction* old) {
  if (std::ranges::count(kFatalSignals, signal) == 0 || ownerOfTable != getpid())
    return setRealAction(signal, action, old);
  const SignalAction wanted = action != nullptr ? *action : SignalAction{};
  SignalAction before{};
  int result = 0;
  {
    const TableLock lock;
    before = actionOfProgram(signal);
    if (action != nullptr) result = install(signal, wanted);
  }
  if (old != nullptr) *old = before;
  return result;
}

bool runFilter(SignalFilter filter, const siginfo_t& info, ucontext_t& context) {
  const stack_t& signalStack = context.uc_stack;
  const auto isOnSignalStack = [&](std::uint64_t address) {
    return address - reinterpret_cast<std::uint64_t>(signalStack.ss_sp) < signalStack.ss_size;
  };
  const auto interrupted = static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RSP]);
  if (!isOnSignalStack(reinterpret_cast<std::uint64_t>(&context)) || isOnSignalStack(interrupted))
    return filter(info, context);

  // A fault beside the stack pointer is an overflow, and that stack is of no more use.
  constexpr std::uint64_t kNearStack = 256 << 10;
  const auto address = reinterpret_cast<std::uint64_t>(info.si_addr);
  if (info.si_signo == SIGSEGV && address - interrupted + kNearStack < 2 * kNearStack) return false;

  // Once we have left the signal stack, another signal would start at its top, where our frame still lies. So it is
  // switched off. The return from the handler brings it back, with the mask.
  blockAllSignals();
  bool isOurs = false;
  auto body = [&] {
    const stack_t none{nullptr, SS_DISABLE, 0};
    sigaltstack(&none, nullptr);
    pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
    isOurs = filter(info, context);
    blockAllSignals();
    const stack_t again{signalStack.ss_sp, 0, signalStack.ss_size};
    sigaltstack(&again, nullptr);
  };
  constexpr std::uint64_t kRedZone = 128;
  const auto call = [](void* data) { (*static_cast<decltype(body)*>(data))(); };
  rewarpCallOnStack(&body, call, (interrupted - kRedZone) & ~std::uint64_t{15});
  pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
  return isOurs;
}

// The signal comes again as the handler returns, so a core file shows the place and the cause of the first.
void endBySignal(int signal, siginfo_t* info, ucontext_t& context) {
  blockAllSignals();
  if (onFatalSignal != nullptr) onFatalSignal(signal);
  const SignalAction byDefault{};
  setRealAction(signal, &byDefault, nullptr);
  sigdelset(&context.uc_sigmask, signal);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) != 0) raise(signal);
}

SignalAction takeActionOfProgram(int signal) {
  const TableLock lock;
  const SignalAction programs = dispositions[signal].programs;
  if ((programs.sa_flags & SA_RESETHAND) != 0 && programs.sa_handler != SIG_IGN) {
    SignalAction reset = programs;
    reset.sa_handler = SIG_DFL;
    install(signal, reset);
  }
  return programs;
}

void onSignal(int signal, siginfo_t* info, void* context) {
  ucontext_t& interrupted = *static_cast<ucontext_t*>(context);
  if (const SignalFilter filter = dispositions[signal].filter;
      filter != nullptr && info->si_code == dispositions[signal].code) {
    const auto keepErrno = kj::defer([saved = errno] { errno = saved; });
    if (runFilter(filter, *info, interrupted)) return;
  }
  SignalAction programs = takeActionOfProgram(signal);
  if (programs.sa_handler == SIG_IGN && info->si_code <= 0) return;  // it was sent; a fault cannot be ignored
  if (programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) return endBySignal(signal, info, interrupted);
  if ((programs.sa_flags & SA_NODEFER) == 0) sigaddset(&programs.sa_mask, signal);
  pthread_sigmask(SIG_BLOCK, &programs.sa_mask, nullptr);
  programs.sa_sigaction(signal, info, context);  // the kernel too passes all three to either kind
}

}  // namespace

void interceptSignal(int signal, int code, SignalFilter filter) {
  preloadedSignalHooks();  // it may take the loader's lock
  if (ownerOfTable == 0) adoptTable();
  const TableLock lock;
  dispositions[signal].code = code;
  dispositions[signal].filter = filter;
  install(signal, actionOfProgram(signal));
}

void watchEndings(void (*beforeFatalSignal)(int signal), void (*beforeExit)(int status)) {
  if (preloadedSignalHooks() == nullptr) return;
  adoptTable();
  const TableLock lock;
  onFatalSignal = beforeFatalSignal;
  preloadedSignalHooks()->redirect(setActionOfProgram, beforeExit);
  for (const int signal : kFatalSignals) install(signal, actionOfProgram(signal));
}

}  // namespace rewarp
