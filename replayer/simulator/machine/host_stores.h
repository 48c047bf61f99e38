#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "format/base/bytes.h"
#include "replayer/simulator/machine/memory.h"

namespace rewarp::cpu {

// What kernels and streams last stored to the process's own memory. The host's threads store there too, and this tells
// the two apart.
class HostStores {
 public:
  using Visit = std::function<void(std::uint64_t address, ByteView)>;
  // A word that atomics have changed.
  struct Updated {
    std::uint64_t work = 0;  // the first launch to do so
    Bytes first;             // what the first update found; empty if the device had stored to the word before
    std::size_t size = 0;
    bool hasForeignStore = false;  // an update found something else than the device had left
  };

  void addIfOnHost(std::uint64_t address, const std::uint8_t* storedAt, ByteView bytes) {
    if (!isOnHost(address, storedAt)) return;
    for (Page* page = nullptr; const std::uint8_t byte : bytes) {
      const std::size_t at = address % kPageBytes;
      if (page == nullptr || at == 0) page = &pages_[address - at];
      page->bytes[at] = byte;
      page->stored[at] = true;
      ++address;
    }
  }

  // For an atomic that changed the word from `before`. Its store is added after this.
  void noteUpdateIfOnHost(std::uint64_t address, const std::uint8_t* storedAt, ByteView before, std::uint64_t work) {
    if (!isOnHost(address, storedAt)) return;
    const std::size_t at = address % kPageBytes;
    const Page& page = pages_[address - at];
    const auto [entry, isNew] = updated_.try_emplace(address, Updated{work, {}, before.size(), false});
    if (isNew && !page.stored[at]) append(entry->second.first, before);
    for (std::size_t i = 0; i < before.size(); ++i) {
      entry->second.hasForeignStore |= page.stored[at + i] && page.bytes[at + i] != before[i];
    }
  }

  // By address. It forgets them.
  std::map<std::uint64_t, Updated> takeUpdated() { return std::exchange(updated_, {}); }

  // Visits each run of stored bytes, and forgets them.
  void drain(const Visit& visit) {
    for (const auto& [address, page] : std::exchange(pages_, {})) {
      for (std::size_t begin = 0, end = 0; begin < kPageBytes; begin = ++end) {
        while (end < kPageBytes && page.stored[end]) ++end;
        if (end > begin) visit(address + begin, ByteView(page.bytes).subspan(begin, end - begin));
      }
    }
  }

 private:
  static constexpr std::size_t kPageBytes = 1024;
  struct Page {
    std::array<std::uint8_t, kPageBytes> bytes;
    std::bitset<kPageBytes> stored;
  };

  std::unordered_map<std::uint64_t, Page> pages_;
  std::map<std::uint64_t, Updated> updated_;
};

}  // namespace rewarp::cpu
