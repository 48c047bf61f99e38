// Copies of NVIDIA's own runtime in the program and its libraries. The emulated runtime redirects those that have their
// symbols. Any other starts, and asks for the driver's private interface, which the emulator lacks.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <array>
#include <filesystem>

#include "format/code/linkage.h"
#include "tools/emulator/driver/emulator.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::emulator {
namespace {

// A runtime that is newer than the emulator has functions which were not redirected. Empty if this thread is in none.
std::string unknownFunctionOnStack(const CudaLinkage& linkage, std::uint64_t base) {
  std::array<void*, 32> frames{};
  for (void* frame : std::span(frames).first(backtrace(frames.data(), frames.size()))) {
    for (const auto& [name, address, size] : linkage.functions) {
      if (Range::sized(base + address, size).holds(addressOf(frame)))
        return dlsym(RTLD_DEFAULT, name.c_str()) == nullptr ? name : "";
    }
  }
  return {};
}

// cuBLAS and NVIDIA's other libraries each hold a stripped copy. NVRTC asks too, for a cache, and does without.
void refusePrivateInterface(const void* caller) {
  Dl_info object{};
  link_map* loaded = nullptr;
  if (dladdr1(caller, &object, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP) == 0) return;
  const bool isProgram = *loaded->l_name == 0;
  const std::filesystem::path path = isProgram ? std::filesystem::read_symlink("/proc/self/exe") : object.dli_fname;
  const CudaLinkage linkage = cudaLinkageOf(path);
  if (linkage.inner == InnerRuntime::None || linkage.hasNvrtcInside) return;
  const std::string name = path.filename();
  std::string reason = whyNotEmulable(linkage, isProgram ? path.string() : name);
  if (isProgram && !reason.empty()) {
    // One that uses only the runtime hears that there is no device, and may well go on without.
    if (linkage.needsDriver) endProgram(static_cast<int>(Status::RecorderFailed), reason);
    static std::once_flag said;
    std::call_once(said, [&] { say(reason); });
    return;
  }
  if (linkage.inner == InnerRuntime::Stripped) {
    reason = fmt::format(
        "it uses {}, which needs a GPU: that library has NVIDIA's CUDA runtime linked in and is stripped. If it is "
        "your "
        "own, do not strip it, or build it with `nvcc -cudart shared`",
        name);
  } else if (const std::string function = unknownFunctionOnStack(linkage, loaded->l_addr); !function.empty()) {
    reason = "the emulated runtime lacks " + function;
  } else if (reason.empty()) {
    reason = fmt::format(
        "{} needs a GPU: it calls the private interface of NVIDIA's driver, as cuBLAS and NVIDIA's other libraries do "
        "when they are linked in",
        name);
  }
  cuInit(0);
  api([&] { fail(Status::CannotRun, "{}", reason); }, "cuGetExportTable");
}

}  // namespace

extern "C" {

CUresult cuGetExportTable(const void** table, const CUuuid*) {
  refusePrivateInterface(__builtin_return_address(0));
  offer(table, nullptr);
  return CUDA_ERROR_NO_DEVICE;
}

void rewarpListRuntimeFunctions(const char* path, kj::FunctionParam<void(const RuntimeFunction&)> take) {
  const CudaLinkage linkage = cudaLinkageOf(path);
  if (linkage.inner != InnerRuntime::Cuda12 && linkage.inner != InnerRuntime::Cuda13) return;
  for (const auto& [name, address, size] : linkage.functions)
    take(RuntimeFunction{name.c_str(), address, size, linkage.inner == InnerRuntime::Cuda12});
}

}  // extern "C"

}  // namespace rewarp::emulator
