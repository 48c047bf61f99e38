#include "recorder/frontends/cupti/library.h"

#include <dlfcn.h>

#include "driver/nvidia_libraries.h"
#include "format/base/error.h"

namespace rewarp {
namespace {

std::filesystem::path objectThatHolds(void* address) {
  Dl_info object;
  return dladdr(address, &object) == 0 ? "" : object.dli_fname;
}

void* openCupti() {
  if (void* loaded = dlopen(kCupti.file, RTLD_NOW | RTLD_NOLOAD)) return loaded;
  const std::filesystem::path self = objectThatHolds(reinterpret_cast<void*>(&openCupti));
  const std::string path = findLibrary(kCupti, self.lexically_normal().parent_path()).path;
  if (path.empty()) fail(Status::CannotRun, "{}", kCupti.missing());
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) fail(Status::CannotRun, "CUPTI cannot be loaded: {}", dlerror());
  return library;
}

// What is preloaded comes first, as if we had linked the library. But a program's CUPTI 12 must not.
void* functionOf(void* library, const char* name) {
  void* global = dlsym(RTLD_DEFAULT, name);
  if (global != nullptr && !objectThatHolds(global).filename().string().starts_with("libcupti")) return global;
  void* own = dlsym(library, name);
  if (own == nullptr) fail(Status::CannotRun, "the {} here lacks {}", kCupti.file, name);
  return own;
}

Cupti loadCupti() {
  Cupti loaded;
  try {
    void* library = openCupti();
#define REWARP_LOAD(name) loaded.name = reinterpret_cast<decltype(loaded.name)>(functionOf(library, #name));
    REWARP_CUPTI_FUNCTIONS(REWARP_LOAD)
#undef REWARP_LOAD
  } catch (const Error& error) {
    loaded.whyMissing = error.what();
  }
  dlerror();  // the program must not find our failures there
  return loaded;
}

}  // namespace

const Cupti& cupti() {
  static const Cupti* const loaded = new Cupti(loadCupti());  // it is used while the program exits
  return *loaded;
}

}  // namespace rewarp
