// What the two halves of the hooks share. The preloaded half is in every process, so it only finds and passes on calls.
// The other is in the injected library, which it loads at cuInit.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <tuple>

namespace rewarp {

// Every function of the driver takes its arguments in at most 16 words and two floating-point registers. So one type
// passes all of them on, whatever they mean; what a function does not take is harmless. The stub of a function adds the
// address of its slot, in the third floating-point register.
#define REWARP_HOOK_PARAMETERS                                                                                      \
  std::uint64_t w0, std::uint64_t w1, std::uint64_t w2, std::uint64_t w3, std::uint64_t w4, std::uint64_t w5,       \
      std::uint64_t w6, std::uint64_t w7, std::uint64_t w8, std::uint64_t w9, std::uint64_t w10, std::uint64_t w11, \
      std::uint64_t w12, std::uint64_t w13, std::uint64_t w14, std::uint64_t w15, double f0, double f1, double slot
#define REWARP_HOOK_ARGUMENTS \
  {{w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15}, f0, f1, std::bit_cast<HookSlot*>(slot)}

using Hook = int (*)(REWARP_HOOK_PARAMETERS);

// One hooked function.
struct HookSlot {
  std::atomic<Hook> target;  // where its stub jumps
  std::atomic<Hook> real;
  const char* name;
  std::atomic<const void*> recipe;  // for the injected half
};

struct HookedCall {
  using Words = std::array<std::uint64_t, 16>;

  Words words;
  double firstFloat;
  double secondFloat;
  HookSlot* slot;

  int passTo(Hook next) const {
    return std::apply([&](auto... word) { return next(word..., firstFloat, secondFloat, std::bit_cast<double>(slot)); },
                      words);
  }
};

// Both are null if the process is not recorded through hooks.
struct HookHandlers {
  Hook onCall;
  void (*onProfiler)();  // before the program first uses CUPTI
};

constexpr const char* kStartHooksSymbol = "rewarpStartHooks";

}  // namespace rewarp
