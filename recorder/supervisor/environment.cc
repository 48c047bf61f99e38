#include "recorder/supervisor/environment.h"

#include "format/base/error.h"
#include "format/base/installation.h"

namespace rewarp {
namespace {

std::string_view valueOf(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

void prependTo(const char* variable, const std::string& entry) {
  const std::string rest(valueOf(variable));
  setenv(variable, (rest.empty() ? entry : entry + ':' + rest).c_str(), 1);
}

void preload(const std::filesystem::path& library) {
  // LD_PRELOAD cannot hold a space, and LD_LIBRARY_PATH can.
  const bool hasSpace = library.string().find(' ') != std::string::npos;
  if (hasSpace) prependTo("LD_LIBRARY_PATH", library.parent_path());
  prependTo("LD_PRELOAD", hasSpace ? library.filename() : library);
}

}  // namespace

void requireNoRival(const RecordRequest& request) {
  const std::string_view other = valueOf(kInjectionVariable);
  if (request.emulated || other.empty()) return;
  const bool usesHooks = std::ranges::count(request.preloaded, hooksLibraryPath().string()) > 0;
  if (usesHooks && !other.ends_with(injectedLibraryPath().filename().string())) return;
  fail(Status::RecorderFailed, "another tool is already injected ({}={}). Record without it{}", kInjectionVariable,
       other, usesHooks ? "" : ", or with --capture hooks");
}

void prepareEnvironment(const RecordRequest& request, const std::string& socketName) {
  setenv(kSupervisorVariable, socketName.c_str(), 1);
  for (const std::string& library : request.preloaded) preload(library);
  // Or it would refuse to start behind any preload.
  if (!request.preloaded.empty()) prependTo("ASAN_OPTIONS", "verify_asan_link_order=0");
  const bool hasOtherTool = !request.emulated && !valueOf(kInjectionVariable).empty();
  if (request.emulated) {
    preload(emulatedNcclPath());
    preload(emulatedRuntimePath().replace_filename("librewarp-runtime12.so"));
    preload(emulatedRuntimePath());
    preload(request.library);
    prependTo("LD_LIBRARY_PATH", emulatedDriverPath().parent_path());  // for those that open "libcuda.so"
  } else if (!hasOtherTool) {
    setenv(kInjectionVariable, request.library.c_str(), 1);
  }
  if (!hasOtherTool || valueOf("NVTX_INJECTION64_PATH").empty())
    setenv("NVTX_INJECTION64_PATH", request.library.c_str(), 1);
}

}  // namespace rewarp
