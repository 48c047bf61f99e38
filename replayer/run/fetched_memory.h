#pragma once

#include "replayer/core/engine.h"
#include "replayer/run/control.h"
#include "replayer/simulator/machine/memory.h"

namespace rewarp {

// One launch's copy of another engine's memory, which is fetched in chunks as the launch comes to them.
//
// Nothing says beforehand what a kernel will touch: a framework's pool is gigabytes, and pointers may lie anywhere.
// Each mapping gets room for all its bytes, which costs nothing until it is used, so chunks that are neighbours join
// into one window, and the CPU engine's fast paths work on it. The other engine must stay idle meanwhile.
class FetchedMemory {
 public:
  explicit FetchedMemory(MemoryView& source) : source_(source) {}

  // As `cpu::Memory::Fetch`. Throws Status::CannotRun once too much is fetched.
  cpu::Window around(Range mapping, std::uint64_t address);

  RangeSet fetched() const;
  std::uint64_t hash() const;
  // With a copy that another execution of the launch made of the same memory.
  ControlResult comparedWith(FetchedMemory& control);
  // Gives the other engine what has changed.
  void writeBack();

 private:
  struct Copy {
    Range mapping;
    cpu::Memory::Storage bytes;
    std::set<std::uint64_t> chunks{};  // their addresses
    RangeSet fetched{};                // the same, joined

    Range chunkAt(std::uint64_t address) const;
    std::span<std::uint8_t> at(Range range) const {
      return {bytes.get() + (range.begin - mapping.begin), range.size()};
    }
  };

  Copy& copyOf(Range mapping);
  // The chunk that holds the address.
  ByteView fetch(Copy& copy, std::uint64_t address);

  MemoryView& source_;
  std::map<std::uint64_t, Copy> copies_;  // by the start of the mapping
  std::uint64_t fetchedBytes_ = 0;
};

}  // namespace rewarp
