#include "recorder/frontends/hooks/preload/stubs.h"

#include <cstring>

#include "driver/nccl.h"

// What a profiler calls first.
#define REWARP_PROFILER_FUNCTIONS               \
  ENTRY(cuptiSubscribe)                         \
  ENTRY(cuptiSubscribe_v2)                      \
  ENTRY(cuptiActivityRegisterCallbacks)         \
  ENTRY(cuptiActivityRegisterTimestampCallback) \
  ENTRY(cuptiActivitySetAttribute)              \
  ENTRY(cuptiActivityEnable)                    \
  ENTRY(cuptiProfilerInitialize)

#define REWARP_NCCL_ENTRY(name, ...) ENTRY(name)
#define REWARP_OTHER_ENTRIES \
  REWARP_PROFILER_FUNCTIONS REWARP_NCCL_FUNCTIONS(REWARP_NCCL_ENTRY) REWARP_OTHER_NCCL_FUNCTIONS(REWARP_NCCL_ENTRY)

#define ENTRY(name) "stub " #name "\n"
asm(R"(
  .pushsection .text
  .set slotOffset, 0
  .macro stub name
    .balign 16
    .ifnb \name
      .globl \name
      .type \name, @function
      \name:
    .endif
    lea rewarpSlots + slotOffset(%rip), %rax
    movq %rax, %xmm2
    jmp *(%rax)
    .set slotOffset, slotOffset + 32
  .endm
  .balign 16
rewarpStubs:
)"
#include "driver_functions.inc"
    REWARP_OTHER_ENTRIES R"(
  .rept 1024
    stub
  .endr
  .popsection
)");
#undef ENTRY

namespace rewarp {
namespace {

constexpr std::size_t kBytesOfStub = 16;
constexpr std::size_t kSpareSlots = 1024;
static_assert(sizeof(HookSlot) == 32);

#define ENTRY(name) +1  // NOLINT(bugprone-macro-parentheses): it counts
constexpr std::size_t kExportedSlots = 0
#include "driver_functions.inc"
    REWARP_OTHER_ENTRIES;
#undef ENTRY

std::atomic<std::size_t> usedSlots = kExportedSlots;

}  // namespace

#pragma GCC visibility push(hidden)
extern "C" {
extern char rewarpStubs[];
#define ENTRY(name) {onFirstCall, nullptr, #name, nullptr},
[[gnu::used]] constinit HookSlot rewarpSlots[kExportedSlots + kSpareSlots] = {
#include "driver_functions.inc"
    REWARP_OTHER_ENTRIES};
#undef ENTRY
}
#pragma GCC visibility pop

HookSlot* exportedSlot(const char* name) {
  for (std::size_t i = 0; i < kExportedSlots; ++i) {
    if (std::strcmp(rewarpSlots[i].name, name) == 0) return &rewarpSlots[i];
  }
  return nullptr;
}

bool isStub(const void* address) {
  const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(rewarpStubs);
  return offset < sizeof rewarpSlots / sizeof(HookSlot) * kBytesOfStub;
}

// Two threads may each take a spare for one function, which does no harm.
void* stubFor(const char* name, void* real) {
  const auto stubOf = [](const HookSlot* slot) { return &rewarpStubs[(slot - rewarpSlots) * kBytesOfStub]; };
  const auto function = reinterpret_cast<Hook>(real);
  const HookSlot* exported = exportedSlot(name);
  if (exported != nullptr && findReal(name, nullptr) == function) return stubOf(exported);
  constexpr std::size_t kAllSlots = kExportedSlots + kSpareSlots;
  for (std::size_t i = kExportedSlots; i < usedSlots && i < kAllSlots; ++i) {
    if (rewarpSlots[i].real == function) return stubOf(&rewarpSlots[i]);
  }
  const std::size_t spare = usedSlots++;
  if (spare >= kAllSlots) return real;
  HookSlot& slot = rewarpSlots[spare];
  slot.name = exported != nullptr ? exported->name : strdup(name);
  slot.target = onFirstCall;
  slot.real = function;
  return stubOf(&slot);
}

}  // namespace rewarp
