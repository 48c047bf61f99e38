#include "recorder/transport/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "format/base/newer_linux.h"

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

void Ring::populate() {
  if (!std::exchange(populated_, true)) madvise(memory_.bytes(), sizeof(RingControl) + capacity_, MADV_POPULATE_WRITE);
}

bool Ring::write(ByteView bytes, const Wait& whileFull, const Copy& copy) {
  while (!bytes.empty()) {
    // In parts, so that the reader works on a large payload while the rest is still copied.
    const ByteView part = bytes.first(room(std::min(bytes.size(), capacity_ / 4)));
    if (part.empty() && !whileFull()) return false;
    if (copy) {
      copy(here(), part);
    } else {
      copyBytes(part, here());
    }
    advance(control_->written, part.size());
    bytes = bytes.subspan(part.size());
  }
  return true;
}

bool Ring::read(std::span<std::uint8_t> bytes, const Wait& whileEmpty) {
  bool writerAlive = true;
  while (!bytes.empty()) {
    if (position_ == otherSide_) otherSide_ = control_->written.load(std::memory_order_acquire);
    const std::uint64_t count = std::min({bytes.size(), otherSide_ - position_, capacity_ - offset_});
    if (count == 0) {
      // The writer may have added more just before it died, so look once again after that.
      if (!writerAlive) return false;
      writerAlive = whileEmpty();
      continue;
    }
    std::memcpy(bytes.data(), here(), count);
    advance(control_->consumed, count);
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace rewarp
