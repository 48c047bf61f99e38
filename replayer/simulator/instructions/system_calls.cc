#include "replayer/simulator/instructions/system_calls.h"

#include <fmt/printf.h>

#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

constexpr std::size_t kLongestText = 64 * kKiB;
constexpr int kWidestField = 4096;

// One thread's view of a call.
struct Caller {
  Warp& warp;
  const Instruction& instruction;
  unsigned lane;
  const Kernel::Call& call;

  U8* bytesOf(Kernel::Slot slot) const { return warp.stackOf(lane) + warp.stackBase() + slot.offset; }

  U64 argument(std::size_t index) const {
    U64 value = 0;
    std::memcpy(&value, bytesOf(call.arguments[index]), std::min(call.arguments[index].size, 8U));
    return value;
  }

  template <class T>
  T load(U64 address) const {
    return loadUnaligned<T>(reach(warp, instruction, lane, Space::Generic, address, sizeof(T), 1, Use::Read));
  }

  std::string textAt(U64 address, std::size_t longest = kLongestText) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char next = 0; text.size() < longest && (next = load<char>(address++)) != 0;) text += next;
    return text;
  }
};

class Printf {
 public:
  explicit Printf(const Caller& caller) : caller_(caller), next_(caller.argument(1)) {}

  std::string format(std::string_view rest) {
    std::string text;
    for (std::size_t at = 0; (at = rest.find('%')) != std::string_view::npos;) {
      const std::size_t end = rest.find_first_not_of("-+ #0123456789.*hljztL", at + 1);
      if (end == std::string_view::npos) break;
      text += rest.substr(0, at);
      text += convert(rest.substr(at, end + 1 - at));
      rest.remove_prefix(end + 1);
    }
    return text += rest;
  }

  U64 taken() const { return taken_; }

 private:
  template <class T>
  T take() {
    ++taken_;
    next_ = roundUp(next_, sizeof(T)) + sizeof(T);
    return caller_.load<T>(next_ - sizeof(T));
  }

  // With numbers for its stars, and none so large as to fill memory.
  std::string resolved(std::string_view given) {
    std::string specification;
    int number = 0;
    for (const char next : given) {
      const bool digit = next >= '0' && next <= '9';
      number = digit ? std::min(number * 10 + next - '0', kWidestField + 1) : 0;
      if (number > kWidestField) continue;
      specification +=
          next == '*' ? std::to_string(std::clamp(take<S32>(), -kWidestField, kWidestField)) : std::string{next};
    }
    return specification;
  }

  std::string convert(std::string_view given) {
    const auto isOneOf = [&](std::string_view letters) { return letters.find(given.back()) != std::string_view::npos; };
    std::string specification = resolved(given);
    try {
      if (isOneOf("%")) return "%";
      if (isOneOf("eEfFgGaA")) return fmt::sprintf(specification, take<double>());
      if (isOneOf("s")) return fmt::sprintf(specification, caller_.textAt(take<U64>(), precisionOf(specification)));
      if (isOneOf("p")) return fmt::sprintf(specification, pointerTo<void>(take<U64>()));
      if (!isOneOf("diouxXc")) return std::string(given);
      return given.find_first_of("ljzt") != std::string_view::npos ? fmt::sprintf(specification, take<S64>())
                                                                   : fmt::sprintf(specification, take<S32>());
    } catch (const fmt::format_error&) {
      return std::string(given);
    }
  }

  static std::size_t precisionOf(const std::string& specification) {
    const std::size_t dot = specification.find('.');
    return dot == std::string::npos ? kLongestText : std::strtoul(&specification[dot + 1], nullptr, 10);
  }

  const Caller& caller_;
  U64 next_;
  U64 taken_ = 0;
};

U64 callPrintf(const Caller& caller) {
  if (caller.argument(0) == 0) return UINT64_MAX;
  Printf printf(caller);
  const std::string text = printf.format(caller.textAt(caller.argument(0)));
  if (const auto& print = caller.warp.grid.machine.print) print(text);
  return printf.taken();
}

U64 callAssertFail(const Caller& caller) {
  Warp::fault(Fault::Kind::Assert, caller.lane,
              fmt::format("the failed assertion `{}` of {}:{}", caller.textAt(caller.argument(0)),
                          caller.textAt(caller.argument(1)), caller.argument(2)));
}

U64 callMalloc(const Caller& caller) {
  const U64 address = caller.warp.grid.machine.heap.allocate(caller.argument(0));
  if (caller.warp.values != nullptr && address != 0)
    caller.warp.values->noteAllocation(Range::sized(address, caller.argument(0)));
  return address;
}

U64 callFree(const Caller& caller) {
  Machine& machine = caller.warp.grid.machine;
  const U64 address = caller.argument(0);
  for (AccessObserver* observer : machine.accessObservers) {
    observer->settle();
    observer->noteUnknown();
  }
  if (address == 0 || machine.heap.free(address)) return 0;
  Warp::fault(Fault::Kind::IllegalAddress, caller.lane,
              fmt::format("a free of {:#x}, {}", address, machine.memory.describeNearest(address)));
}

template <U64 (*Function)(const Caller&)>
void runSystemCall(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Kernel::Call& call = warp.grid.launch.kernel->calls[instruction.immediate];
  forEachLane(lanes, [&](unsigned lane) {
    const Caller caller{warp, instruction, lane, call};
    const U64 result = Function(caller);
    for (const Kernel::Slot slot : call.results) std::memcpy(caller.bytesOf(slot), &result, std::min(slot.size, 8U));
  });
}

}  // namespace

Handler findSystemCall(std::string_view name, const Kernel::Call& call) {
  const std::size_t count = call.arguments.size();
  if (name == "vprintf" && count == 2) return runSystemCall<callPrintf>;
  if (name == "__assertfail" && count == 5) return runSystemCall<callAssertFail>;
  if (name == "malloc" && count == 1) return runSystemCall<callMalloc>;
  if (name == "free" && count == 1) return runSystemCall<callFree>;
  return nullptr;
}

}  // namespace rewarp::cpu
