#include "recorder/capture/calls/callers.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "recorder/capture/code/foreign_code.h"

namespace rewarp {
namespace {

constexpr std::size_t kFramesToLibrary = 48;
constexpr std::size_t kFramesToThreadStart = 128;

// Of the program or library that holds the address.
std::string_view fileNameAt(void* address) {
  Dl_info object;
  const std::string_view path = dladdr(address, &object) == 0 ? "" : object.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

std::vector<Range> codeOf(std::string_view library) {
  std::pair<std::string_view, std::vector<Range>> search{library, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        auto& [wanted, code] = *static_cast<decltype(search)*>(data);
        const std::string_view path = object->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(wanted)) return 0;
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          code.push_back(Range::sized(object->dlpi_addr + segment.p_vaddr, segment.p_memsz));
        }
        return 0;
      },
      &search);
  return search.second;
}

// That the library is loaded says nothing: PyTorch always links it. This takes the dynamic loader's lock.
bool isInside(std::string_view library) {
  const std::vector<Range> code = codeOf(library);
  if (code.empty()) return false;
  std::array<void*, kFramesToLibrary> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return std::ranges::any_of(std::span(frames).first(count), [&](void* frame) {
    return std::ranges::any_of(code, [&](Range range) { return range.holds(addressOf(frame)); });
  });
}

}  // namespace

void refuseIfMadeForDma(Call& call) {
  if (call.thread.unlocked([] { return isInside("libcufile"); }))
    call.refuse("cuFile writes to GPU memory straight from storage, and the trace lacks those bytes");
  if (call.thread.unlocked([] { return isInside("libnvshmem"); })) call.refuse(kUsesNvshmem);
}

bool isMadeByMathLibrary(Call& call) {
  return call.thread.unlocked([] { return isInside("libcudnn") || isInside("libcublas"); });
}

bool isMadeByPyTorchAllocator(Call& call) {
  return call.thread.unlocked([] { return isInside("libc10_cuda"); });
}

bool isThreadOfNccl() {
  std::array<void*, kFramesToThreadStart> frames{};
  const std::size_t count = backtrace(frames.data(), frames.size());
  for (std::size_t i = count; count < frames.size() && i-- > 0;) {
    const std::string_view name = fileNameAt(frames.at(i));
    const auto isIn = [&](const char* library) { return name.starts_with(library); };
    if (!isIn("libc.so") && !isIn("libpthread") && !isIn("libstdc++") && !isIn("librewarp-")) return isIn("libnccl");
  }
  return false;
}

bool isLoaded(std::string_view library) { return !codeOf(library).empty(); }

std::string callerOfDriver() {
  std::array<void*, kFramesToLibrary> frames{};
  const int count = backtrace(frames.data(), frames.size());
  for (void* frame : std::span(frames).first(count)) {
    const std::string_view name = fileNameAt(frame);
    if (!name.empty() && !name.starts_with("librewarp-") && !name.starts_with("libcuda.so")) return std::string(name);
  }
  return "unknown code";
}

}  // namespace rewarp
