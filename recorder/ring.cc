#include "recorder/ring.h"

#include <algorithm>

namespace rewarp {

Ring Ring::create(std::uint64_t capacity) {
  SharedMemory memory = SharedMemory::create(sizeof(RingControl) + capacity);
  reinterpret_cast<RingControl*>(memory.bytes())->capacity = capacity;
  return Ring(std::move(memory));
}

Ring Ring::attach(int id) { return Ring(SharedMemory::attach(id)); }

Ring::Ring(SharedMemory memory)
    : memory_(std::move(memory)),
      control_(reinterpret_cast<RingControl*>(memory_.bytes())),
      capacity_(control_->capacity) {}

std::uint8_t* Ring::at(std::uint64_t position) const {
  return reinterpret_cast<std::uint8_t*>(control_ + 1) + position % capacity_;
}

bool Ring::write(ByteView bytes, const Wait& whileFull) {
  std::uint64_t position = control_->written.load(std::memory_order_relaxed);
  while (!bytes.empty()) {
    if (position - otherSide_ == capacity_) otherSide_ = control_->consumed.load(std::memory_order_acquire);
    // Publishing often lets the reader work on a large payload while the rest is still copied.
    const std::uint64_t count =
        std::min({bytes.size(), capacity_ - (position - otherSide_), capacity_ - position % capacity_, kMiB});
    if (count == 0 && !whileFull()) return false;
    std::memcpy(at(position), bytes.data(), count);
    control_->written.store(position += count, std::memory_order_release);
    bytes = bytes.subspan(count);
  }
  return true;
}

bool Ring::read(std::span<std::uint8_t> bytes, const Wait& whileEmpty) {
  std::uint64_t position = control_->consumed.load(std::memory_order_relaxed);
  bool writerAlive = true;
  while (!bytes.empty()) {
    if (position == otherSide_) otherSide_ = control_->written.load(std::memory_order_acquire);
    const std::uint64_t count = std::min({bytes.size(), otherSide_ - position, capacity_ - position % capacity_});
    if (count == 0) {
      // The writer may have added more just before it died, so look once again after that.
      if (!writerAlive) return false;
      writerAlive = whileEmpty();
      continue;
    }
    std::memcpy(bytes.data(), at(position), count);
    control_->consumed.store(position += count, std::memory_order_release);
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace rewarp
