// What the two halves of the hooks share. The preloaded half is in every process, so it only finds and passes on calls.
// The other is in the injected library, which it loads at cuInit or at the first call of NCCL.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <tuple>

namespace rewarp {

// Every hooked function takes its arguments in at most 22 words and two floating-point registers. So one type passes
// all of them on, whatever they mean; what a function does not take is harmless. The stub of a function adds the
// address of its slot, in the third floating-point register.
#define REWARP_HOOK_PARAMETERS                                                                                \
  std::uint64_t w0, std::uint64_t w1, std::uint64_t w2, std::uint64_t w3, std::uint64_t w4, std::uint64_t w5, \
      rewarp::StackWords stack, double f0, double f1, double slot
#define REWARP_HOOK_ARGUMENTS {{{w0, w1, w2, w3, w4, w5}, stack}, f0, f1, std::bit_cast<HookSlot*>(slot)}

// A struct of this size is passed just where the words beyond the registers lie. NCCL's unique id fills it.
using StackWords = std::array<std::uint64_t, 16>;

using Hook = int (*)(REWARP_HOOK_PARAMETERS);

// One hooked function.
struct HookSlot {
  std::atomic<Hook> target;  // where its stub jumps
  std::atomic<Hook> real;
  const char* name;
  std::atomic<const void*> recipe;  // for the injected half
};

struct HookedCall {
  struct Words {
    std::array<std::uint64_t, 6> registers;
    StackWords stack;

    std::uint64_t operator[](std::size_t index) const {
      return index < registers.size() ? registers[index] : stack[index - registers.size()];
    }
    std::uint64_t& operator[](std::size_t index) {
      return index < registers.size() ? registers[index] : stack[index - registers.size()];
    }
  };

  Words words;
  double firstFloat;
  double secondFloat;
  HookSlot* slot;

  int passTo(Hook next) const {
    const auto pass = [&](auto... word) {
      return next(word..., words.stack, firstFloat, secondFloat, std::bit_cast<double>(slot));
    };
    return std::apply(pass, words.registers);
  }
};

inline bool isOfNccl(const char* function) { return std::strncmp(function, "nccl", 4) == 0; }

// Both are null if the process is not recorded through hooks.
struct HookHandlers {
  Hook onCall;
  void (*onProfiler)();  // before the program first uses CUPTI
};

constexpr const char* kStartHooksSymbol = "rewarpStartHooks";

}  // namespace rewarp
