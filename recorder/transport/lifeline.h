#pragma once

#include <sys/mman.h>

#include "recorder/transport/shared_memory.h"

namespace rewarp {

// Tells each of two processes whether the other is still there. It is a page that both have attached: the kernel counts
// its users, and takes it away at an exit or exec. Unlike a descriptor, it is nothing that the program could close,
// reuse or hand to a child.
class Lifeline {
 public:
  static Lifeline create() { return Lifeline(SharedMemory::create(1)); }
  static Lifeline attach(int id) { return Lifeline(SharedMemory::attach(id)); }

  int id() const { return page_.id(); }
  bool holds() const { return page_.attachments() > 1; }

 private:
  explicit Lifeline(SharedMemory page) : page_(std::move(page)) { madvise(page_.bytes(), 1, MADV_DONTFORK); }

  SharedMemory page_;
};

}  // namespace rewarp
