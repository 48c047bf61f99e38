#pragma once

#include <functional>
#include <unordered_map>

#include "format/base/message.h"
#include "format/base/range_map.h"

namespace rewarp {

// One thread's cache of call sites. Unwinding costs microseconds, so each unwound stack is remembered as the places
// where its return addresses lie. If they all lie there still, the thread is at the same site.
class SiteCache {
 public:
  // Gives a stack of return addresses its id.
  using Intern = std::function<std::uint32_t(const std::vector<std::uint64_t>&)>;

  std::uint32_t current(std::uint32_t call, const Intern& intern);

 private:
  struct Slot {
    std::uint64_t place;
    std::uint64_t returnAddress;
  };
  struct Stack {
    std::vector<Slot> slots;
    std::uint32_t site;
  };

  static std::vector<Slot> unwind(std::size_t mostFrames);
  static bool mayLackCaller(const std::vector<Slot>& slots);

  std::unordered_map<std::uint64_t, std::vector<Stack>> stacks_;  // by stack depth and call; latest use first
};

// From a signal handler: the return addresses from the interrupted instruction up.
std::vector<std::uint64_t> stackOfFault(std::uint64_t instruction);

// Where the driver, CUPTI, a shared CUDA runtime and this library lie.
std::vector<Range> codeOfCuda();

// The program's frames as object and offset, without the driver's and ours. Takes the dynamic loader's lock.
void describeSite(const std::vector<std::uint64_t>& returnAddresses, schema::Note::Builder note);

}  // namespace rewarp
