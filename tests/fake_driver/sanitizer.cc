// Fills in a probe's footprint, first accesses, ends and rivals as kernels/instrumentation/patches.cu does. Nothing is
// delayed.
#include <unistd.h>

#include "driver/sanitizer_api.h"
#include "kernels/instrumentation/probe.h"
#include "tests/fake_driver/fake.h"

namespace {

using namespace rewarp::probe;

constexpr std::uint64_t kEntry = 0x1000;
thread_local Probe* runningProbe = nullptr;

Page& pageOf(Probe& probe, std::uint64_t number) {
  for (std::uint32_t attempt = 0;; ++attempt) {
    const std::uint32_t slot = slotOf(number, attempt);
    unsigned long long& owner = probe.table->owners[slot];
    if (owner == 0) probe.table->claims[probe.claimed++] = {owner = number + 1, slot};
    if (owner == number + 1) return probe.table->pages[slot];
  }
}

}  // namespace

void fake::runProbed(const void* probe, const std::function<void()>& kernel) {
  runningProbe = static_cast<Probe*>(const_cast<void*>(probe));
  kernel();
  runningProbe = nullptr;
}

void fake::noteAccess(std::uint64_t address, std::uint64_t size, bool writes, std::uint64_t block) {
  if (runningProbe == nullptr) return;
  Probe& probe = *runningProbe;
  passEnds(probe, address, size, writes);
  for (const Stake& stake : std::span(probe.stakes).first(probe.stakeCount)) {
    if (address < stake.end && stake.begin < address + size && (writes || stake.isWritten))
      probe.rivals[block % kRivals] = std::max<std::uint64_t>(probe.rivals[block % kRivals], ~block);
  }
  for (std::uint32_t i = 0; i < probe.watchCount; ++i) {
    const auto thread = static_cast<std::uint32_t>((probe.watches[i] - address) / sizeof(std::uint32_t));
    if (probe.watches[i] - address < size) probe.firstAccesses[i][writes] = {kEntry, {}, {thread, 0, 0}};
  }
  for (std::uint64_t byte = address; probe.table != nullptr && byte < address + size; ++byte) {
    const std::uint64_t unit = byte >> probe.unitShift;
    pageOf(probe, unit / kUnitsPerPage).bits[writes ? kWritten : kRead][unit % kUnitsPerPage / 32] |= 1U << unit % 32;
  }
}

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle*, Sanitizer_CallbackFunc, void*) {
  return fake::setting("FAKE_CUPTI_TAKEN", 0) != 0 ? SANITIZER_ERROR_MAX_LIMIT_REACHED : SANITIZER_SUCCESS;
}
SanitizerResult sanitizerAddPatchesFromFile(const char* filename, CUcontext) {
  return access(filename, R_OK) == 0 ? SANITIZER_SUCCESS : SANITIZER_ERROR_INVALID_PARAMETER;
}
SanitizerResult sanitizerGetResultString(SanitizerResult result, const char** name) {
  const bool isTaken = result == SANITIZER_ERROR_MAX_LIMIT_REACHED;
  *name = isTaken ? "SANITIZER_ERROR_MAX_LIMIT_REACHED" : "SANITIZER_ERROR_INVALID_PARAMETER";
  return SANITIZER_SUCCESS;
}
SanitizerResult sanitizerPatchInstructions(Sanitizer_InstructionId, CUmodule, const char*) { return SANITIZER_SUCCESS; }
SanitizerResult sanitizerPatchModule(CUmodule) { return SANITIZER_SUCCESS; }
SanitizerResult sanitizerGetFunctionPcAndSize(CUmodule, const char*, uint64_t* pc, uint64_t* size) {
  *pc = kEntry;
  *size = 16;
  return SANITIZER_SUCCESS;
}
