#include "recorder/capture/core/call_sites.h"

#include <execinfo.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <filesystem>

namespace rewarp {
namespace {

constexpr std::size_t kMaxFrames = 32;
constexpr std::size_t kMaxFramesToCaller = 96;
constexpr std::size_t kLongestChain = 256;
constexpr std::size_t kMostCachedWords = 1 << 21;
constexpr std::uint64_t kMaxStackSpan = 8 * kMiB;

// Of a cached stack.
enum Word : std::uint8_t { kNext, kSite, kLength, kFirstFrame };
constexpr unsigned kAddressBits = 48;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kAddressBits) - 1;
constexpr std::uint64_t kLongestStep = UINT64_MAX >> kAddressBits;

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

SiteCache::Bucket& SiteCache::bucketOf(std::uint64_t key) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  for (std::uint64_t place = key * kOdd >> 32;; ++place) {
    Bucket& bucket = buckets_[place & (buckets_.size() - 1)];
    if (bucket.first == 0 || bucket.key == key) return bucket;
  }
}

// Innermost first, so that no place is read unless the frames below it are as they were. A word with no address only
// steps through a large frame.
[[gnu::no_sanitize_address]] bool SiteCache::isCurrent(std::uint64_t stack, std::uint64_t top) const {
  const auto* place = pointerTo<std::uint64_t>(top);
  for (const std::uint64_t frame : std::span(stacks_).subspan(stack + kFirstFrame, stacks_[stack + kLength])) {
    place += frame >> kAddressBits;
    if ((frame & kAddressMask) != 0 && *place != (frame & kAddressMask)) return false;
  }
  return true;
}

[[gnu::noinline]] CallSite SiteCache::current(std::uint64_t context, bool isDeep, const Intern& intern) {
  const std::uint64_t top = addressOf(__builtin_frame_address(0));
  const std::uint64_t key = top ^ context;
  Bucket& bucket = bucketOf(key);
  std::uint64_t* link = &bucket.first;
  for (std::size_t length = 1; *link != 0; link = &stacks_[*link + kNext], ++length) {
    const std::uint64_t stack = *link;
    if (isCurrent(stack, top)) {
      if (link != &bucket.first) *link = std::exchange(stacks_[stack + kNext], std::exchange(bucket.first, stack));
      return std::bit_cast<CallSite>(stacks_[stack + kSite]);
    }
    if (length == kLongestChain) stacks_[stack + kNext] = 0;
  }
  const CallSite site = learn(key, top, isDeep, intern);
  asm volatile("");  // no tail call: `top` is this frame's
  return site;
}

void SiteCache::makeRoom() {
  if (stacks_.size() > kMostCachedWords) *this = {};
  if (2 * keys_ < buckets_.size()) return;
  for (const Bucket& bucket : std::exchange(buckets_, std::vector<Bucket>(2 * buckets_.size()))) {
    if (bucket.first != 0) bucketOf(bucket.key) = bucket;
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] CallSite SiteCache::learn(std::uint64_t key, std::uint64_t top, bool isDeep,
                                                                      const Intern& intern) {
  std::vector<Slot> slots = unwind(isDeep ? kMaxFramesToCaller : kMaxFrames);
  if (slots.size() == kMaxFrames && mayLackCaller(slots)) slots = unwind(kMaxFramesToCaller);
  // The unwinder's own. A signal handler may have left its stack for one that lies higher.
  slots.erase(slots.begin(), std::ranges::find_if(slots, [&](const Slot& slot) { return slot.place >= top; }));

  std::vector<std::uint64_t> addresses(slots.size());
  std::ranges::transform(slots, addresses.begin(), &Slot::returnAddress);
  const CallSite site = intern(addresses);

  std::vector<std::uint64_t> frames;
  for (std::uint64_t place = top; const Slot& slot : slots) {
    // Signal frames and switched stacks do not keep their return addresses in the usual place.
    if (slot.place < place || slot.place - top >= kMaxStackSpan || slot.returnAddress > kAddressMask ||
        *pointerTo<std::uint64_t>(slot.place) != slot.returnAddress)
      return site;
    std::uint64_t step = (slot.place - std::exchange(place, slot.place)) / sizeof step;
    for (; step > kLongestStep; step -= kLongestStep) frames.push_back(kLongestStep << kAddressBits);
    frames.push_back(step << kAddressBits | slot.returnAddress);
  }
  makeRoom();
  Bucket& bucket = bucketOf(key);
  keys_ += bucket.first == 0;
  const std::uint64_t next = std::exchange(bucket, {key, stacks_.size()}).first;
  stacks_.insert(stacks_.end(), {next, std::bit_cast<std::uint64_t>(site), frames.size()});
  stacks_.insert(stacks_.end(), frames.begin(), frames.end());
  return site;
}

FingerprintCache::Entry& FingerprintCache::entryOf(std::uint64_t fingerprint) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  for (std::uint64_t place = fingerprint * kOdd >> 32;; ++place) {
    Entry& entry = entries_[place & (entries_.size() - 1)];
    if (entry.fingerprint == 0 || entry.fingerprint == fingerprint) return entry;
  }
}

std::uint32_t FingerprintCache::add(Entry entry) {
  if (entries_.size() > kMostCachedWords / 2) *this = {};
  if (2 * ++count_ > entries_.size()) {
    for (const Entry& old : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (old.fingerprint != 0) entryOf(old.fingerprint) = old;
    }
  }
  entryOf(entry.fingerprint) = entry;
  return entry.id;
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
