// Frames and local memory. Arguments and results are local variables, copied at the call and the return.
#include <fmt/core.h>

#include <algorithm>

#include "format/base/bytes.h"
#include "replayer/simulator/machine/warp.h"

namespace rewarp::cpu {

void Warp::reserveStack(std::uint64_t top, std::uint32_t charge, Mask lanes) {
  if (top + charge > kMaxStackBytes) {
    fault(Fault::Kind::StackOverflow, firstLane(lanes), fmt::format("a stack of over {} KiB", kMaxStackBytes / kKiB));
  }
  if (top <= stackStride_) return;
  const std::uint32_t stride = roundUp(std::max<std::uint64_t>(top, stackStride_ * 3 / 2), 16);
  std::vector<std::uint8_t> stack(std::size_t{stride} * kLanes);
  for (unsigned lane = 0; lane < kLanes; ++lane) std::copy_n(stackOf(lane), stackStride_, &stack[lane * stride]);
  stack_ = std::move(stack);
  stackStride_ = stride;
}

std::uint32_t Warp::growStack(std::uint64_t bytes, std::uint64_t alignment, Mask lanes) {
  const std::uint64_t address = roundUp(frame_->stackTop, alignment);
  reserveStack(address + std::min(bytes, kMaxStackBytes + 1), frame_->charge, lanes);
  frame_->stackTop = address + bytes;
  return address;
}

void Warp::shrinkStack(std::uint64_t top, Mask lanes) {
  if ((frame_->lanes & alive & ~lanes) == 0) frame_->stackTop = std::min<std::uint64_t>(frame_->stackTop, top);
}

// Lanes that make one call at different times share a frame too, so that they can meet in it.
Warp::Frame& Warp::frameFor(const Instruction& site, const Kernel::Routine& routine, Mask lanes) {
  const std::uint64_t base = roundUp(frame_->stackTop, routine.stackAlignment);
  for (Frame* callee : frame_->callees) {
    if (callee->callSite == &site && callee->routine == &routine && callee->stackBase == base) return *callee;
  }
  const std::uint32_t charge = frame_->charge + routine.registerBytes / kLanes + sizeof(Frame) / kLanes;
  reserveStack(base + routine.stackBytes, charge, lanes);
  if (idleFrames_.empty()) {
    idleFrames_.push_back(frames_.emplace_back(std::make_unique<Frame>()).get());
    idleFrames_.back()->number = frames_.size() - 1;
  }
  Frame& frame = *frame_->callees.emplace_back(idleFrames_.back());
  idleFrames_.pop_back();
  frame.caller = frame_;
  frame.callSite = &site;
  frame.firstSite = 0;
  frame.routine = &routine;
  frame.depth = frame_->depth + 1;
  frame.charge = charge;
  frame.stackBase = base;
  frame.stackTop = base + routine.stackBytes;
  frame.registers.assign(routine.registerBytes / sizeof(Line), {});
  return frame;
}

void Warp::abandon(Frame& frame, Mask lanes) {
  if ((frame.lanes &= ~lanes) != 0) return;
  std::erase(frame.caller->callees, &frame);
  idleFrames_.push_back(&frame);
}

void Warp::copySlots(Mask lanes, const std::vector<Kernel::Slot>& from, std::uint32_t fromBase,
                     const std::vector<Kernel::Slot>& to, std::uint32_t toBase) {
  for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    const std::uint32_t size = std::min(from[i].size, to[i].size);
    if (values != nullptr) values->copyLocal(lanes, fromBase + from[i].offset, toBase + to[i].offset, size);
    forEachLane(lanes, [&](unsigned lane) {
      std::copy_n(stackOf(lane) + fromBase + from[i].offset, size, stackOf(lane) + toBase + to[i].offset);
    });
  }
}

void Warp::call(const Instruction& from, Mask lanes, const Row<std::uint32_t>& routines) {
  split(from, lanes);
  for (Mask same = 0; lanes != 0; lanes &= ~same) {
    const std::uint32_t target = routines[firstLane(lanes)];
    same = 0;
    forEachLane(lanes, [&](unsigned lane) { same |= routines[lane] == target ? kLaneBit[lane] : 0; });
    const Kernel::Routine& routine = kernel_.routines[target];
    Frame& frame = frameFor(from, routine, same);
    frame.lanes |= same;
    if (values != nullptr) values->enterCall(frame.number, routine, frame.stackBase, same);
    copySlots(same, kernel_.calls[from.immediate].arguments, frame_->stackBase, routine.parameters, frame.stackBase);
    add({&kernel_.code[routine.entry], &frame, same});
  }
  running_ = 0;
}

void Warp::leave(const Instruction& from, Mask lanes) {
  split(from, lanes);
  Frame& frame = *frame_;
  copySlots(lanes, frame.routine->results, frame.stackBase, kernel_.calls[frame.callSite->immediate].results,
            frame.caller->stackBase);
  next_ = frame.callSite + 1;
  enter(*frame.caller);
  abandon(frame, lanes);
}

}  // namespace rewarp::cpu
