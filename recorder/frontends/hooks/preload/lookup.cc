// Programs that do not link the driver or NCCL find their functions with dlsym. They are given our stubs.
#include <dlfcn.h>

#include <cstring>

#include "recorder/frontends/hooks/preload/stubs.h"

// It must end in a jump: the real one tells by its return address what RTLD_NEXT means.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  mov (%rsp), %rdx
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rdx
  .cfi_adjust_cfa_offset 8
  call rewarpChooseDlsym
  pop %rdx
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .popsection
)");

namespace rewarp {
namespace {

Dlsym loadersDlsym() {
  static std::atomic<void*> found;
  if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return reinterpret_cast<Dlsym>(found.load());
}

void* findIn(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);  // never closed, so that the answer lasts
  return handle == nullptr ? nullptr : loadersDlsym()(handle, name);
}

// Whether the name of the file that holds the address starts so.
bool liesIn(const void* address, const char* library) {
  Dl_info object;
  if (dladdr(address, &object) == 0 || object.dli_fname == nullptr) return false;
  const char* slash = std::strrchr(object.dli_fname, '/');
  return std::strncmp(slash == nullptr ? object.dli_fname : slash + 1, library, std::strlen(library)) == 0;
}

bool looksLikeDriverFunction(const char* name) { return name[0] == 'c' && name[2] >= 'A' && name[2] <= 'Z'; }

void* findAndHook(void* handle, const char* name, const void* caller) {
  void* found = nextDlsym()(handle, name);
  if (isStub(found)) {
    // The program must not find what only we define.
    found = reinterpret_cast<void*>(findReal(name, caller));
    // For its error. Returning its result would make it a jump, and what is next after the program is our stub.
    if (found == nullptr) loadersDlsym()(RTLD_NEXT, name);
  }
  // The tools' own calls are not the program's.
  if (found == nullptr || liesIn(caller, "librewarp-") || liesIn(caller, "libcupti.")) return found;
  const bool isHooked = exportedSlot(name) != nullptr || (looksLikeDriverFunction(name) && liesIn(found, "libcuda.so"));
  if (isHooked) found = stubFor(name, found);
  dlerror();
  return found;
}

}  // namespace

Dlsym nextDlsym() {
  static std::atomic<void*> found;
  if (found == nullptr) found = loadersDlsym()(RTLD_NEXT, "dlsym");
  return reinterpret_cast<Dlsym>(found.load());
}

// A library that the program opened for itself is not among the next. Two versions of CUPTI may be loaded, and the
// caller's own is the one that it means.
Hook findReal(const char* name, const void* caller) {
  void* found = loadersDlsym()(RTLD_NEXT, name);
  Dl_info object;
  if (looksLikeDriverFunction(name) || name[2] == '6') {
    if (found == nullptr) found = findIn("libcuda.so.1", name);
  } else if ((found == nullptr || liesIn(found, "libcupti.")) && dladdr(caller, &object) != 0) {
    void* own = findIn(object.dli_fname, name);
    if (own != nullptr && !isStub(own)) found = own;
  }
  return reinterpret_cast<Hook>(found);
}

// Sanitizers come here before they can stand any other call. The caller stays in the third register for `findAndHook`.
extern "C" [[gnu::used, gnu::visibility("hidden")]] void* rewarpChooseDlsym(void* handle, const char* name) {
  const bool isOfNvidia = name != nullptr && ((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c'));
  const bool mayBeHooked = isOfNvidia && handle != RTLD_NEXT &&
                           (exportedSlot(name) != nullptr || (looksLikeDriverFunction(name) && handle != RTLD_DEFAULT));
  return mayBeHooked ? reinterpret_cast<void*>(findAndHook) : reinterpret_cast<void*>(nextDlsym());
}

}  // namespace rewarp
