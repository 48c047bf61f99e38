#include "tools/emulator/driver/api/contents.h"
#include "tools/emulator/driver/api/queries.h"

namespace rewarp::emulator {
namespace {

void createStream(CUstream& stream, unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  stream = state().streams.create(flags, std::clamp(priority, kHighestPriority, 0));
  record(cuStreamCreate_args{&stream, flags});
}

// To wait for work, or ask about it, is unsafe during any capture that its mode does not excuse.
void requireWaitable(CUstream stream) {
  state().streams.requireUncaptured(stream);
  state().streams.requireNoStrictCapture();
}

}  // namespace

Content hostContent(const CUDA_HOST_NODE_PARAMS& host) {
  require(host.fn != nullptr);
  Content content(CU_GRAPH_NODE_TYPE_HOST);
  content.parameters.host.fn = host.fn;
  content.parameters.host.userData = host.userData;
  return content;
}

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return api([&] { createStream(at(stream), flags, 0); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return api([&] { createStream(at(stream), flags, priority); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return api([&] {
    state().streams.destroy(stream);
    record(cuStreamDestroy_v2_args{stream});
  });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return api([&] { at(priority) = state().streams[stream].priority; });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return api([&] { at(flags) = state().streams[stream].flags; });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return api([&] { at(id) = state().streams[stream].id; });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return api([&] { at(context) = state().streams[stream].context; });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  return api([&] {
    offer(context, state().streams[stream].context);
    offer(green, nullptr);
  });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return api([&] { at(device) = state().streams[stream].context->device; });
}

CUresult cuStreamGetAttribute(CUstream stream, CUstreamAttrID name, CUstreamAttrValue* value) {
  return api([&] { at(value) = state().streams[stream].attributes[name]; });
}

CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID name, const CUstreamAttrValue* value) {
  return api([&] { state().streams[stream].attributes[name] = at(value); });
}

CUresult cuStreamCopyAttributes(CUstream to, CUstream from) {
  return api([&] { state().streams[to].attributes = state().streams[from].attributes; });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return api([&] {
    requireWaitable(stream);
    record(cuStreamSynchronize_args{stream});
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return api([&] {
    requireWaitable(stream);
    record(cuStreamQuery_args{stream}, [&](Call& call) {
      return answerQuery(schema::Target::STREAM, recordedProcess().handles.stream(call, stream).value().id);
    });
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return api([&] {
    if (state().streams.capture(stream, hostContent({function, argument})) != nullptr) return;
    record(cuLaunchHostFunc_args{stream, function, argument});
  });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* argument, unsigned flags) {
  return api([&] {
    using Closure = std::function<void()>;
    require(callback != nullptr && flags == 0);
    state().streams.requireUncaptured(stream);
    const auto runOnce = [](void* closure) { (*std::unique_ptr<Closure>(static_cast<Closure*>(closure)))(); };
    record(cuLaunchHostFunc_args{stream, runOnce, new Closure([=] { callback(stream, CUDA_SUCCESS, argument); })});
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
