#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

Contexts& contexts() { return state().contexts; }

CUctx_st& namedOrCurrent(CUcontext context) { return context == nullptr ? currentContext() : contexts()[context]; }

std::size_t& limitOf(CUlimit limit) {
  constexpr std::array<std::size_t, 7> kDefaults = {kKiB, kMiB, 8 * kMiB, 2, 2048, 64, 0};
  require(limit < kDefaults.size(), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return currentContext().limits.try_emplace(limit, kDefaults[limit]).first->second;
}

void synchronizeContext(CUctx_st& context) {
  state().streams.requireNoCapture();
  record(cuCtxSynchronize_v2_args{&context});
}

void destroyContext(CUctx_st& context) {
  if (context.id == 0) return;
  record(cuCtxSynchronize_v2_args{&context});
  record(cuCtxDestroy_v2_args{&context}, [&](Call& call) {
    call.destroyedContexts.push_back(&context);
    return CUDA_SUCCESS;
  });
  state().streams.forgetContext(&context);
  state().graphs.execs.removeIf([&](const CUgraphExec_st& exec) { return exec.context == &context; });
  state().code.forgetContext(&context);
  state().memory.releaseContext(&context);
  state().memory.returnDeviceBytes(state().images.forgetContext(&context));
  context = {.device = context.device};
}

CUctx_st& primaryOf(CUdevice device) {
  requireDevice(device);
  return *contexts().primary(device);
}

unsigned checkedFlags(unsigned flags) {
  require(flags <= CU_CTX_FLAGS_MASK);
  return flags;
}

}  // namespace

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return api([&] {
    at(context) = &primaryOf(device);
    ++contexts().primaryReferences.at(device);
    contexts()[*context];
    const std::lock_guard lock(recordedProcess().recording.mutex);
    recordedProcess().handles.primaryContexts[device] = *context;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return api([&] {
    CUctx_st& primary = primaryOf(device);
    require(contexts().primaryReferences.at(device) > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--contexts().primaryReferences.at(device) == 0) destroyContext(primary);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return api([&] { destroyContext(primaryOf(device)); });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  return api([&] {
    primaryOf(device).flags = checkedFlags(flags);
    record(cuDevicePrimaryCtxSetFlags_v2_args{device, flags});
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return api([&] {
    at(flags) = primaryOf(device).flags;
    at(active) = primaryOf(device).id != 0 ? 1 : 0;
  });
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  return api([&] {
    requireDevice(device);
    require(context != nullptr);
    if (parameters != nullptr && (parameters->numExecAffinityParams > 0 || parameters->cigParams != nullptr))
      fail(Status::CannotRun, "it asks for a part of the device, or to share it with graphics");
    *context = contexts().create(checkedFlags(flags), device);
    Contexts::push(*context);
    record(cuCtxCreate_v4_args{context, parameters, flags, device});
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return api([&] {
    require(context != nullptr);
    require(context != contexts().primary(contexts()[context].device), CUDA_ERROR_INVALID_CONTEXT);
    destroyContext(contexts()[context]);
    if (Contexts::top() == context) Contexts::pop();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return api([&] { Contexts::push(&contexts()[context]); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return api([&] { offer(context, Contexts::pop()); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return api([&] { Contexts::setTop(context == nullptr ? nullptr : &contexts()[context]); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return api([&] { at(context) = Contexts::top(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return api([&] { at(device) = currentContext().device; });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return api([&] { at(device) = namedOrCurrent(context).device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return api([&] { at(id) = namedOrCurrent(context).id; });
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* version) {
  return api([&] {
    constexpr unsigned kSince64BitPointers = 3020;
    namedOrCurrent(context);
    at(version) = kSince64BitPointers;
  });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return api([&] { at(flags) = currentContext().flags; });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return api([&] {
    currentContext().flags = checkedFlags(flags);
    record(cuCtxSetFlags_args{flags});
  });
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return api([&] { at(value) = limitOf(limit); });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return api([&] {
    limitOf(limit) = value;
    record(cuCtxSetLimit_args{limit, value});
  });
}

CUresult cuCtxGetCacheConfig(CUfunc_cache* config) {
  return api([&] { at(config) = currentContext().cacheConfig; });
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config) {
  return api([&] {
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    currentContext().cacheConfig = config;
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return api([&] {
    offer(least, 0);
    offer(greatest, kHighestPriority);
  });
}

CUresult cuCtxSynchronize() {
  return api([] { synchronizeContext(currentContext()); });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return api([&] { synchronizeContext(namedOrCurrent(context)); });
}

// The engine has one memory, so kernels reach a peer's without this too.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return api([&] {
    require(flags == 0);
    require(contexts()[peer].device != currentContext().device, CUDA_ERROR_INVALID_DEVICE);
    require(currentContext().peers.insert(peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    record(cuCtxEnablePeerAccess_args{peer, flags});
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return api([&] {
    require(currentContext().peers.erase(&contexts()[peer]) > 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    record(cuCtxDisablePeerAccess_args{peer});
  });
}

// The engine has no caches or banks to tune.
CUresult cuCtxSetSharedMemConfig(CUsharedconfig) {
  return api([] { currentContext(); });
}

CUresult cuCtxResetPersistingL2Cache() {
  return api([] { currentContext(); });
}

}  // extern "C"

}  // namespace rewarp::emulator
