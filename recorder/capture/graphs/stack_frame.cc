#include "recorder/capture/graphs/stack_frame.h"

#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>

#include "format/base/bytes.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kLargestStack = kGiB;
constexpr std::size_t kMostFramesWalked = 4096;
constexpr std::size_t kMostCallersKept = 32;

// A function that waits for a call to return.
struct WaitingCall {
  std::uint64_t stackPointer = 0;  // its frame begins here, and the return address lies just below
  std::uint64_t returnAddress = 0;

  std::uint64_t place() const { return stackPointer - sizeof returnAddress; }
};

std::vector<WaitingCall> waitingCalls() {
  std::vector<WaitingCall> calls;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& found = *static_cast<std::vector<WaitingCall>*>(data);
        const WaitingCall call{_Unwind_GetCFA(frame), _Unwind_GetIP(frame)};
        // Signal frames and switched stacks do not keep their return addresses in the usual place.
        const bool isPlain = call.returnAddress != 0 &&
                             (found.empty() || call.stackPointer - found.back().stackPointer < kLargestStack) &&
                             *pointerTo<std::uint64_t>(call.place()) == call.returnAddress;
        if (isPlain) found.push_back(call);
        return isPlain && found.size() < kMostFramesWalked ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &calls);
  return calls;
}

}  // namespace

std::optional<StackFrame> StackFrame::holding(std::uint64_t address) {
  if (address - addressOf(__builtin_frame_address(0)) >= kLargestStack) return std::nullopt;
  const std::vector<WaitingCall> calls = waitingCalls();
  auto caller = std::ranges::upper_bound(calls, address, {}, &WaitingCall::stackPointer);
  if (caller == calls.begin() || caller == calls.end()) return std::nullopt;
  StackFrame frame;
  frame.stack_.push_back(std::prev(caller)->returnAddress);
  for (; caller != calls.end() && frame.places_.size() < kMostCallersKept; ++caller) {
    frame.stack_.push_back(caller->returnAddress);
    frame.places_.push_back(caller->place());
  }
  return frame;
}

// Through the kernel, since the stack may have gone with its thread.
bool StackFrame::hasEnded() const {
  std::vector<std::uint64_t> found(places_.size());
  std::vector<iovec> remote;
  remote.reserve(places_.size());
  for (const std::uint64_t place : places_) remote.push_back({pointerTo(place), sizeof place});
  const iovec local{found.data(), found.size() * sizeof(std::uint64_t)};
  if (process_vm_readv(getpid(), &local, 1, remote.data(), remote.size(), 0) < 0) return errno == EFAULT;
  return !std::equal(found.begin(), found.end(), stack_.begin() + 1);
}

}  // namespace rewarp
