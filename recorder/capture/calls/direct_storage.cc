#include "recorder/capture/calls/direct_storage.h"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace rewarp {
namespace {

constexpr std::size_t kFramesToCuFile = 48;

std::vector<Range> codeOfCuFile() {
  std::vector<Range> code;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        const std::string_view path = object->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with("libcufile")) return 0;
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          static_cast<std::vector<Range>*>(data)->push_back(
              Range::sized(object->dlpi_addr + segment.p_vaddr, segment.p_memsz));
        }
        return 0;
      },
      &code);
  return code;
}

// That the library is loaded says nothing: PyTorch always links it.
bool isInsideCuFile() {
  const std::vector<Range> code = codeOfCuFile();
  if (code.empty()) return false;
  std::array<void*, kFramesToCuFile> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return std::ranges::any_of(std::span(frames).first(count), [&](void* frame) {
    return std::ranges::any_of(code, [&](Range range) { return range.holds(addressOf(frame)); });
  });
}

}  // namespace

void refuseIfMadeByCuFile(Call& call) {
  const bool isInside = call.thread.unlocked(isInsideCuFile);  // it takes the dynamic loader's lock
  if (isInside) call.refuse("cuFile writes to GPU memory straight from storage, and the trace lacks those bytes");
}

}  // namespace rewarp
