// How programs and libraries find the driver's functions.
#include <dlfcn.h>

#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

struct Spelling {
  std::string_view symbol;
  int since;
};

#define REWARP_SPELLING(name, since, ...) {#name, since},
constexpr Spelling kSpellings[] = {REWARP_DRIVER_FUNCTIONS(REWARP_SPELLING) REWARP_OTHER_SPELLINGS(REWARP_SPELLING)
                                       REWARP_SPELLING(cuStreamGetCaptureInfo_v2, 11030)};
#undef REWARP_SPELLING

void* exported(const std::string& symbol) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* const found = symbol.starts_with("cu") ? dlsym(self, symbol.c_str()) : nullptr;
  dlerror();  // the program must not find our failure there
  return found;
}

// The symbol that a program built for that version of CUDA means by the name. One that the table lacks is no more than
// a stand-in, under any spelling. So is the first spelling of a function that the table has only later ones of.
std::optional<std::string> symbolFor(std::string_view name, int version) {
  const Spelling* chosen = nullptr;
  bool isTooNew = false;
  for (const Spelling& spelling : kSpellings) {
    if (spelling.symbol.substr(0, spelling.symbol.find('_')) != name || spelling.since == 0) continue;
    isTooNew |= spelling.symbol == name && spelling.since > version;
    if (spelling.since <= version && (chosen == nullptr || spelling.since > chosen->since)) chosen = &spelling;
  }
  if (isTooNew) return std::nullopt;
  return std::string(chosen != nullptr ? chosen->symbol : name);
}

}  // namespace

extern "C" {

// These two work before cuInit.
CUresult cuDriverGetVersion(int* version) {
  offer(version, CUDA_VERSION);
  return version != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (name == nullptr || function == nullptr || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ||
      version / 1000 > CUDA_VERSION / 1000)
    return CUDA_ERROR_INVALID_VALUE;
  const std::optional<std::string> symbol = symbolFor(name, version);
  *function = nullptr;
  if (!symbol) {
    offer(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    return CUDA_SUCCESS;
  }
  if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    *function = exported(*symbol + "_ptsz");
    if (*function == nullptr) *function = exported(*symbol + "_ptds");
  }
  if (*function == nullptr) *function = exported(*symbol);
  offer(status, *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace rewarp::emulator
