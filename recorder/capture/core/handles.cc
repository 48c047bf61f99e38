#include "recorder/capture/core/handles.h"

namespace rewarp {
namespace {

using StreamKind = schema::Stream::Kind;

// The driver answers only once cuInit has returned, which is later than the first header.
void sendHeaderWithDevices(Call& call) {
  const Driver& driver = call.recording.driver;
  Draft<schema::Header> header(call.recording.header.reader());
  call.thread.unlocked([&] {
    header.root().setCudaVersion(driver.cudaVersion());
    auto devices = header.root().initDevices(driver.deviceCount());
    for (unsigned i = 0; i < devices.size(); ++i) driver.describe(static_cast<CUdevice>(i), devices[i]);
  });
  call.recording.journal.send(RecordKind::Header, header.encode());
}

// Only a driver for CUDA 13 can say that of a context which is not current.
bool askDevice(Call& call, CUcontext context, CUdevice& device) {
  if (!call.ask(&Driver::cuCtxPushCurrent, context)) return false;
  const bool answered = call.ask(&Driver::cuCtxGetDevice, &device);
  call.ask(&Driver::cuCtxPopCurrent, &context);
  return answered;
}

void retireStream(Call& call, std::uint32_t id) {
  call.thread.emit([&](auto op) { op.setStreamDestroy(id); });
}

}  // namespace

std::uint32_t HandleTable::find(std::uint64_t handle) const {
  const auto found = ids_.find(handle);
  return found == ids_.end() ? 0 : found->second;
}

std::uint32_t HandleTable::add(Call& call, std::uint64_t handle) {
  call.awaitRelease([&] { return !ids_.contains(handle); });
  do {
    if (++lastId_ != 0) continue;
    survivors_ = {0};
    for (const auto& [known, id] : ids_) survivors_.insert(id);
  } while (survivors_.contains(lastId_));
  return ids_[handle] = lastId_;
}

std::uint32_t HandleTable::remove(std::uint64_t handle) {
  const auto removed = ids_.extract(handle);
  return removed ? removed.mapped() : 0;
}

void Handles::describeDevices(Call& call) {
  if (hasDescribedDevices_) return;
  if (call.context == nullptr && call.nccl != nullptr) call.ask(&Driver::cuInit, 0U);  // as NCCL is about to
  sendHeaderWithDevices(call);
  hasDescribedDevices_ = true;
}

Handles::Context Handles::context(Call& call, CUcontext handle) {
  if (const auto found = contexts_.find(handle); found != contexts_.end()) return found->second;
  CUdevice device = 0;
  if (handle == nullptr || !askDevice(call, handle, device)) return {};
  describeDevices(call);
  const auto [entry, isNew] = contexts_.try_emplace(handle);
  if (isNew) {
    const Context created = entry->second = {++lastContext_, static_cast<std::uint32_t>(device)};
    call.thread.emit([&](auto op) {
      auto context = op.initContextCreate();
      context.setId(created.id);
      context.setHandle(addressOf(handle));
      context.setDevice(created.device);
    });
  }
  return entry->second;
}

Handles::Stream Handles::defineStream(Call& call, CUstream handle, Context context, StreamKind kind, int priority) {
  const Stream created{++lastStream_, context, kind};
  call.thread.emit([&](auto op) {
    auto stream = op.initStreamCreate();
    stream.setId(created.id);
    stream.setHandle(addressOf(handle));
    stream.setContext(context.id);
    stream.setKind(kind);
    stream.setPriority(priority);
  });
  return created;
}

Handles::Stream Handles::defaultStream(Call& call, Context context, bool perThread) {
  const auto [entry, isNew] = defaultStreams_.try_emplace({perThread ? call.thread.id() : 0, context.id});
  if (isNew)
    entry->second = defineStream(call, nullptr, context, perThread ? StreamKind::PER_THREAD : StreamKind::LEGACY, 0);
  return entry->second;
}

std::optional<Handles::Stream> Handles::createStream(Call& call, CUstream handle) {
  CUcontext owner = nullptr;
  unsigned flags = 0;
  int priority = 0;
  if (!call.ask(&Driver::cuStreamGetCtx, handle, &owner) || !call.ask(&Driver::cuStreamGetFlags, handle, &flags) ||
      !call.ask(&Driver::cuStreamGetPriority, handle, &priority)) {
    call.refuse("the driver does not describe this stream");
    return std::nullopt;
  }
  const Context home = context(call, owner);
  call.awaitRelease([&] { return !streams_.contains(handle); });
  const StreamKind kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::NON_BLOCKING : StreamKind::BLOCKING;
  last_ = {};
  return streams_[handle] = defineStream(call, handle, home, kind, priority);
}

std::optional<Handles::Stream> Handles::stream(Call& call, CUstream handle) {
  if (handle == nullptr) handle = call.perThreadSpelling ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  call.streamHandle = handle;
  call.isCaptured = false;
  if (openCaptures > 0 && handle != CU_STREAM_LEGACY) {
    auto status = CU_STREAM_CAPTURE_STATUS_NONE;
    call.ask(&Driver::cuStreamIsCapturing, handle, &status);
    call.isCaptured = status != CU_STREAM_CAPTURE_STATUS_NONE;
    if (call.isCaptured) return std::nullopt;
  }
  if (handle == last_.handle && call.context == last_.context && call.thread.id() == last_.thread) return last_.stream;
  const std::optional<Stream> found = lookUpStream(call, handle);
  if (found) last_ = {handle, call.context, call.thread.id(), *found};
  return found;
}

std::optional<Handles::Stream> Handles::lookUpStream(Call& call, CUstream handle) {
  if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    const auto found = streams_.find(handle);
    return found != streams_.end() ? found->second : createStream(call, handle);
  }
  const Context current = context(call, call.context);
  if (current.id != 0) return defaultStream(call, current, handle == CU_STREAM_PER_THREAD);
  call.refuse("a default stream is used with no current context");
  return std::nullopt;
}

std::uint32_t Handles::createEvent(Call& call, CUevent handle, unsigned flags) {
  const std::uint32_t id = events_.add(call, addressOf(handle));
  call.thread.emit([&](auto op) {
    auto event = op.initEventCreate();
    event.setId(id);
    event.setHandle(addressOf(handle));
    event.setFlags(flags);
  });
  return id;
}

std::uint32_t Handles::event(Call& call, CUevent handle) {
  const std::uint32_t id = events_.find(addressOf(handle));
  return id != 0 ? id : createEvent(call, handle, 0);
}

void Handles::destroyStream(Call& call, CUstream handle) {
  last_ = {};
  if (const auto removed = streams_.extract(handle)) retireStream(call, removed.mapped().id);
}

void Handles::destroyEvent(Call& call, CUevent handle) {
  const std::uint32_t id = events_.remove(addressOf(handle));
  if (id == 0) return;
  call.thread.emit([&](auto op) { op.setEventDestroy(id); });
}

void Handles::destroyContext(Call& call, CUcontext handle) {
  const auto removed = contexts_.extract(handle);
  if (!removed) return;
  last_ = {};
  const auto retireIfInside = [&](const auto& entry) {
    if (entry.second.context.id != removed.mapped().id) return false;
    retireStream(call, entry.second.id);
    return true;
  };
  std::erase_if(streams_, retireIfInside);
  std::erase_if(defaultStreams_, retireIfInside);
  call.thread.emit([&](auto op) { op.setContextDestroy(removed.mapped().id); });
}

std::vector<std::uint32_t> Handles::endThread(Call& call) {
  const auto first = defaultStreams_.lower_bound({call.thread.id(), 0});
  const auto last = defaultStreams_.lower_bound({call.thread.id() + 1, 0});
  last_ = {};
  std::vector<std::uint32_t> ids;
  for (auto entry = first; entry != last; ++entry) retireStream(call, ids.emplace_back(entry->second.id));
  defaultStreams_.erase(first, last);
  return ids;
}

}  // namespace rewarp
