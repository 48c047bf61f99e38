#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace rewarp {

// One activation of a function, of which any thread can ask later whether it has ended.
//
// While it lasts, its return address and those of its callers stay where they are. Once it has returned, the next call
// of one of those puts another address there. So no answer depends on how deep the asking thread's stack is.
class StackFrame {
 public:
  // The frame of the calling thread in which the address lies, if any.
  static std::optional<StackFrame> holding(std::uint64_t address);

  bool hasEnded() const;
  // The return addresses from this frame up.
  const std::vector<std::uint64_t>& stack() const { return stack_; }

 private:
  std::vector<std::uint64_t> stack_;
  std::vector<std::uint64_t> places_;  // of all but the first of those
};

}  // namespace rewarp
