#include "recorder/capture/core/call_sites.h"

#include <execinfo.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <filesystem>

namespace rewarp {
namespace {

constexpr std::size_t kMaxFrames = 32;
constexpr std::size_t kMaxFramesToCaller = 96;
constexpr std::size_t kStacksPerDepth = 256;
constexpr std::uint64_t kMaxStackSpan = 8 * kMiB;

struct Location {
  std::uint64_t address = 0;
  std::string object;
  std::uint64_t offset = 0;
};

Location locate(std::uint64_t address) {
  Location location{address, {}, address};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        auto& wanted = *static_cast<Location*>(data);
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || wanted.address - object->dlpi_addr - segment.p_vaddr >= segment.p_memsz) {
            continue;
          }
          std::error_code ignored;
          wanted.object = *object->dlpi_name != 0 ? std::filesystem::absolute(object->dlpi_name, ignored)
                                                  : std::filesystem::read_symlink("/proc/self/exe", ignored);
          wanted.offset = wanted.address - object->dlpi_addr;
          return 1;
        }
        return 0;
      },
      &location);
  return location;
}

bool belowTheProgram(const Location& location) {
  static const std::string self = locate(addressOf(reinterpret_cast<void*>(&locate))).object;
  const std::string name = std::filesystem::path(location.object).filename();
  return location.object == self || name.starts_with("librewarp-") || name.starts_with("libcuda.so") ||
         name.starts_with("libcupti.so");
}

Range codeOfExecutable() {
  Range code;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
            *static_cast<Range*>(data) = Range::sized(object->dlpi_addr + segment.p_vaddr, segment.p_memsz);
        }
        return 1;  // it is the first object
      },
      &code);
  return code;
}

}  // namespace

std::vector<Range> codeOfCuda() {
  std::vector<Range> code;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          static_cast<std::vector<Range>*>(data)->push_back(
              Range::sized(object->dlpi_addr + segment.p_vaddr, segment.p_memsz));
        }
        return 0;
      },
      &code);
  std::erase_if(code, [](Range range) {
    const Location location = locate(range.begin);
    return !belowTheProgram(location) && location.object.find("/libcudart.so") == std::string::npos;
  });
  return code;
}

std::vector<std::uint64_t> stackOfFault(std::uint64_t instruction) {
  std::vector<std::uint64_t> addresses(2 * kMaxFrames);
  addresses.resize(backtrace(reinterpret_cast<void**>(addresses.data()), static_cast<int>(addresses.size())));
  const auto interrupted = std::ranges::find(addresses, instruction);
  addresses.erase(addresses.begin(), interrupted + (interrupted != addresses.end()));
  addresses.insert(addresses.begin(), instruction + 1);  // as if it had made a call
  return addresses;
}

std::vector<SiteCache::Slot> SiteCache::unwind(std::size_t mostFrames) {
  std::pair<std::vector<Slot>, std::size_t> walk({}, mostFrames);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& [found, most] = *static_cast<std::pair<std::vector<Slot>, std::size_t>*>(data);
        if (_Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
        found.push_back({_Unwind_GetCFA(frame) - sizeof(std::uint64_t), _Unwind_GetIP(frame)});
        return found.size() < most ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.first);
}

// Unoptimised, Thrust puts dozens of frames between the program's line and the runtime, all in the program's own file.
// So may CUDA's own code. The deep stacks of frameworks and interpreters pass through libraries, and stay cut short.
bool SiteCache::mayLackCaller(const std::vector<Slot>& slots) {
  const Range code = codeOfExecutable();
  const auto below = std::ranges::find_if(slots.rbegin(), slots.rend(),
                                          [&](const Slot& slot) { return !code.holds(slot.returnAddress); });
  if (below == slots.rend()) return false;
  const Location location = locate(below->returnAddress - 1);
  return belowTheProgram(location) || location.object.find("/libcudart.so") != std::string::npos;
}

[[gnu::noinline, gnu::no_sanitize_address]] std::uint32_t SiteCache::current(std::uint32_t call, const Intern& intern) {
  const std::uint64_t top = addressOf(__builtin_frame_address(0));
  std::vector<Stack>& known = stacks_[top ^ std::uint64_t{call} << 48];
  // Innermost first, so that no place is read unless the frames below it are as they were.
  const auto same = std::ranges::find_if(known, [](const Stack& stack) {
    return std::ranges::all_of(
        stack.slots, [](const Slot& slot) { return *pointerTo<std::uint64_t>(slot.place) == slot.returnAddress; });
  });
  if (same != known.end()) {
    std::rotate(known.begin(), same, same + 1);
    return known.front().site;
  }

  std::vector<Slot> slots = unwind(kMaxFrames);
  if (slots.size() == kMaxFrames && mayLackCaller(slots)) slots = unwind(kMaxFramesToCaller);
  std::erase_if(slots, [&](const Slot& slot) { return slot.place < top; });  // the unwinder's own

  std::vector<std::uint64_t> addresses(slots.size());
  std::ranges::transform(slots, addresses.begin(), &Slot::returnAddress);
  const std::uint32_t site = intern(addresses);
  // Signal frames and switched stacks do not keep their return addresses in the usual place.
  const bool checkable = std::ranges::all_of(slots, [&](const Slot& slot) {
    return slot.place - top < kMaxStackSpan && *pointerTo<std::uint64_t>(slot.place) == slot.returnAddress;
  });
  if (checkable) {
    if (known.size() == kStacksPerDepth) known.pop_back();
    known.insert(known.begin(), {std::move(slots), site});
  }
  return site;
}

void describeSite(const std::vector<std::uint64_t>& returnAddresses, schema::Note::Builder note) {
  std::vector<Location> locations;
  for (const std::uint64_t address : returnAddresses) {
    Location location = locate(address - 1);  // inside the call instruction
    if (!locations.empty() || !belowTheProgram(location)) locations.push_back(std::move(location));
  }
  auto frames = note.initSite(locations.size());
  for (unsigned i = 0; i < locations.size(); ++i) {
    frames[i].setObject(locations[i].object);
    frames[i].setAddress(locations[i].offset);
  }
}

}  // namespace rewarp
