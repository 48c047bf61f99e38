// Programs and libraries that have NVIDIA's runtime linked in, as nvcc and CMake build them by default.
//
// No loader binds their calls, so preloading does not reach them. But the runtime's public functions stay in the file's
// symbol table. The first bytes of each become a jump to its namesake here, in memory only. A jump leaves no frame, so
// call sites look as they do with the shared runtime.
//
// That must be done after the file is mapped, and before its constructors register its kernels. glibc's start-up code,
// which is in every library, calls the profiler's hook __gmon_start__ at just that moment if anything defines it. So
// this library does, and hears of all others: those that the program links, and those that it opens. Wrapping dlopen
// would be too late for constructors, and an LD_AUDIT library would slow every call of a program on an older glibc.
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

#include "tools/emulator/cudart/cuda12.h"
#include "tools/emulator/cudart/runtime.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::cudart {
namespace {

// The runtime's shortest functions have fewer bytes, but each starts at a multiple of 16.
struct [[gnu::packed]] Jump {
  std::array<std::uint8_t, 2> moveToRax{0x48, 0xb8};
  const void* target = nullptr;
  std::array<std::uint8_t, 2> jumpToRax{0xff, 0xe0};
};
constexpr std::uint64_t kFunctionAlignment = 16;

struct LoadedObject {
  const char* path = nullptr;  // empty for the program
  std::uintptr_t base = 0;
  std::span<const ElfW(Phdr)> segments;

  bool holdsCode(std::uintptr_t address) const {
    for (const ElfW(Phdr) & segment : segments) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
          address - base - segment.p_vaddr < segment.p_memsz)
        return true;
    }
    return false;
  }
};

// The first object that `matches` takes. The program is the first of all.
LoadedObject findLoaded(kj::FunctionParam<bool(const LoadedObject&)> matches) {
  struct Search {
    decltype(matches)& takes;
    LoadedObject found;
  } search{matches, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        auto& [takes, found] = *static_cast<Search*>(data);
        const LoadedObject object{info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
        if (!takes(object)) return 0;
        found = object;
        return 1;
      },
      &search);
  return search.found;
}

LoadedObject objectAt(const void* code) {
  return findLoaded([&](const LoadedObject& object) { return object.holdsCode(as<std::uintptr_t>(code)); });
}

const char* fileOf(const LoadedObject& object) {
  if (*object.path != 0) return object.path;
  const bool wasStartedAsLoader = getauxval(AT_BASE) == 0;  // as in `ld.so ./program`
  return wasStartedAsLoader ? program_invocation_name : "/proc/self/exe";
}

// If this fails, NVIDIA's runtime starts, and the emulated driver refuses it.
void writeJump(std::uintptr_t address, const void* target) {
  const std::uintptr_t intoPage = address % getpagesize();
  void* const page = as<void*>(address - intoPage);
  if (mprotect(page, intoPage + sizeof(Jump), PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  const Jump jump{.target = target};
  std::memcpy(as<void*>(address), &jump, sizeof jump);
  mprotect(page, intoPage + sizeof(Jump), PROT_READ | PROT_EXEC);
}

// No symbol tells the minor version, which decides what cudaGetDriverEntryPoint finds. But an inner function that lies
// before cudaRuntimeGetVersion stores it with `movl $version, (%rdi)`.
int versionOfCuda12(const LoadedObject& object, std::uintptr_t getVersion) {
  struct [[gnu::packed]] Store {
    std::uint16_t opcode;
    int value;
  };
  constexpr std::uint16_t kMoveToRdi = 0x07c7;
  constexpr int kFirstCuda12 = 12000;
  for (std::uintptr_t address = getVersion; object.holdsCode(address); --address) {
    const Store store = *as<const Store*>(address);
    if (store.opcode == kMoveToRdi && store.value >= kFirstCuda12 && store.value <= kLastCuda12) return store.value;
  }
  return kLastCuda12;
}

void redirectRuntimeOf(const LoadedObject& object) {
  const auto keepErrno = kj::defer([saved = errno] { errno = saved; });
  void* self = nullptr;
  auto redirect = [&](const emulator::RuntimeFunction& function) {
    // The object does not say that it needs this library, so the loader may not have run our constructors, nor the
    // driver's. Opening it does.
    if (self == nullptr) self = dlopen(objectAt(reinterpret_cast<void*>(&writeJump)).path, RTLD_LAZY | RTLD_NOLOAD);
    const void* target = dlsym(self, (std::string(function.isOfCuda12 ? "cuda12_" : "") + function.name).c_str());
    const std::uintptr_t address = object.base + function.address;
    if (function.isOfCuda12 && std::strcmp(function.name, "cudaRuntimeGetVersion") == 0)
      cuda12Version = versionOfCuda12(object, address);
    const bool hasRoom = function.size >= sizeof(Jump) || address % kFunctionAlignment == 0;
    if (target != nullptr && hasRoom && object.holdsCode(address)) writeJump(address, target);
  };
  emulator::rewarpListRuntimeFunctions(fileOf(object), redirect);
  if (self != nullptr) dlerror();  // the program must not find our failures there
}

// A program that is not position-independent may lack the call of the hook. Its constructors run after all libraries'.
[[gnu::constructor]] void redirectProgram() {
  redirectRuntimeOf(findLoaded([](const LoadedObject&) { return true; }));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): glibc's name
extern "C" void __gmon_start__() {
  const LoadedObject library = objectAt(__builtin_return_address(0));
  if (library.path != nullptr && *library.path != 0) redirectRuntimeOf(library);
}

}  // namespace rewarp::cudart
