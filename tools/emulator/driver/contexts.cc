#include "tools/emulator/driver/contexts.h"

#include <algorithm>
#include <utility>

#include "tools/emulator/driver/failure.h"

namespace rewarp::emulator {
namespace {

// No container, because calls come in after a thread's destructors have run.
struct ContextLink {
  CUcontext context;
  ContextLink* below;
};

thread_local ContextLink topOfThread{};

}  // namespace

Contexts::Contexts() {
  for (CUdevice device = 0; device < kMostDevices; ++device) all_.push_back({.device = device});
}

CUctx_st& Contexts::operator[](CUcontext handle) {
  require(std::ranges::any_of(all_, [&](const CUctx_st& known) { return &known == handle; }),
          CUDA_ERROR_INVALID_CONTEXT);
  if (handle == primary(handle->device) && handle->id == 0 && primaryReferences.at(handle->device) > 0)
    handle->id = ++lastId_;
  require(handle->id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *handle;
}

CUcontext Contexts::create(unsigned flags, CUdevice device) {
  return &all_.emplace_back(CUctx_st{++lastId_, flags, device});
}

CUcontext Contexts::top() { return topOfThread.context; }

void Contexts::setTop(CUcontext context) {
  if (context != nullptr) {
    topOfThread.context = context;
  } else if (top() != nullptr) {
    pop();
  }
}

void Contexts::push(CUcontext context) {
  topOfThread = {context, top() == nullptr ? nullptr : new ContextLink(topOfThread)};
}

CUcontext Contexts::pop() {
  require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  const std::unique_ptr<ContextLink> below(topOfThread.below);
  return std::exchange(topOfThread, below ? *below : ContextLink{}).context;
}

}  // namespace rewarp::emulator
