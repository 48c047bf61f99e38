#include "recorder/frontends/inject/gpu_access.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <bit>
#include <filesystem>
#include <thread>

#include "format/base/file.h"

namespace rewarp {
namespace {

using Closure = std::function<void()>;

constexpr std::size_t kJobsOfLaunch = 64 * kKiB;

std::uint64_t roomFor(std::uint64_t size) { return std::bit_ceil(std::max(size, 4 * kKiB)); }

std::filesystem::path kernelPath() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&kernelPath), &library);
  return std::filesystem::path(library.dli_fname).replace_filename("block_hash.fatbin");
}

}  // namespace

// Makes a context current, in a mode that leaves other threads' stream captures unharmed.
class GpuAccess::Inside {
 public:
  Inside(GpuAccess& access, CUcontext context) : tools(toolsOf(access, context)), driver_(access.driver_) {
    access.check(driver_.cuCtxPushCurrent(context), "enter a context");
    driver_.cuThreadExchangeStreamCaptureMode(&mode_);
    if (tools.stream == nullptr) driver_.cuStreamCreate(&tools.stream, CU_STREAM_NON_BLOCKING);
  }
  Inside(const Inside&) = delete;
  ~Inside() {
    CUcontext left = nullptr;
    driver_.cuThreadExchangeStreamCaptureMode(&mode_);
    driver_.cuCtxPopCurrent(&left);
  }

  Tools& tools;

 private:
  static Tools& toolsOf(GpuAccess& access, CUcontext context) {
    const std::lock_guard lock(access.mutex_);
    return access.tools_[context];
  }

  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

void GpuAccess::check(CUresult result, const char* doing) const {
  if (result != CUDA_SUCCESS) throw Failure(result, fmt::format("cannot {}: {}", doing, driver_.errorName(result)));
}

// What the context pinned is unpinned with it, so the others must pin it again.
void GpuAccess::forget(CUcontext destroyed) {
  const std::lock_guard lock(mutex_);
  tools_.erase(destroyed);
  for (auto& [context, tools] : tools_) tools.pinned.clear();
}

// A sync could not be given up.
bool GpuAccess::awaitIdle(CUcontext context, std::chrono::nanoseconds limit) {
  const Inside inside(*this, context);
  CUevent& event = inside.tools.event;
  if (event == nullptr) check(driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  check(driver_.cuCtxRecordEvent(context, event), "wait for the device");
  const auto end = std::chrono::steady_clock::now() + limit;
  CUresult result = CUDA_SUCCESS;
  while ((result = driver_.cuEventQuery(event)) == CUDA_ERROR_NOT_READY) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  check(result, "wait for the device");
  return true;
}

Range GpuAccess::findVariable(CUcontext context, CodeHandle code, std::uint32_t /*module*/, const std::string& name) {
  const Inside inside(*this, context);
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result = std::holds_alternative<CUmodule>(code)
                              ? driver_.cuModuleGetGlobal(&address, &size, std::get<CUmodule>(code), name.c_str())
                              : driver_.cuLibraryGetGlobal(&address, &size, std::get<CUlibrary>(code), name.c_str());
  return result == CUDA_SUCCESS ? Range::sized(address, size) : Range();
}

void GpuAccess::loadKernel(Tools& tools) const {
  const InputFile file(kernelPath());
  CUmodule module = nullptr;
  check(driver_.cuMemHostAlloc(reinterpret_cast<void**>(&tools.jobs), kJobsOfLaunch * sizeof *tools.jobs,
                               CU_MEMHOSTALLOC_DEVICEMAP),
        "allocate pinned memory");
  check(driver_.cuModuleLoadData(&module, file.read(0, file.size()).data()), "load the kernel that hashes");
  check(driver_.cuModuleGetFunction(&tools.kernel, module, block_hash::kKernel), "load the kernel that hashes");
}

void GpuAccess::hash(CUcontext context, std::span<Block> blocks) {
  const Inside inside(*this, context);
  Tools& tools = inside.tools;
  if (tools.kernel == nullptr) loadKernel(tools);
  for (unsigned count = 0; !blocks.empty(); blocks = blocks.subspan(count)) {
    count = std::min(blocks.size(), kJobsOfLaunch);
    for (unsigned i = 0; i < count; ++i)
      tools.jobs[i] = {blocks[i].range.begin, static_cast<std::uint32_t>(blocks[i].range.size()), 0, {}};
    const CUlaunchConfig config{count, 1, 1, block_hash::kThreads, 1, 1, 0, tools.stream, nullptr, 0};
    void* parameter = static_cast<void*>(&tools.jobs);
    check(driver_.cuLaunchKernelEx(&config, tools.kernel, &parameter, nullptr), "hash memory");
    check(driver_.cuStreamSynchronize(tools.stream), "hash memory");
    for (unsigned i = 0; i < count; ++i) {
      const block_hash::Job& job = tools.jobs[i];
      blocks[i].digest = {job.digest[0] + job.size, job.digest[1]};
      blocks[i].isZero = job.nonZero == 0;
    }
  }
}

void GpuAccess::download(CUcontext context, std::span<const Download> downloads) {
  const Inside inside(*this, context);
  for (const auto& [from, to] : downloads) {
    check(driver_.cuMemcpyAsync(addressOf(to), from.begin, from.size(), inside.tools.stream), "copy memory");
  }
  check(driver_.cuStreamSynchronize(inside.tools.stream), "copy memory");
}

DeviceAccess::ArrayContents GpuAccess::readArray(CUcontext context, CUarray array, std::uint32_t /*id*/) {
  const Inside inside(*this, context);
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  check(driver_.cuArray3DGetDescriptor(&shape, array), "describe an array");
  const CUDA_MEMCPY3D from = wholeArray(array, shape);
  Draft<schema::Extent> extent;
  extent.root().setWidth(from.WidthInBytes);
  extent.root().setHeight(from.Height);
  extent.root().setDepth(from.Depth);
  ArrayContents contents{Owned<schema::Extent>(extent.reader()), Bytes(from.WidthInBytes * from.Height * from.Depth)};
  CUDA_MEMCPY3D to{};
  to.srcMemoryType = CU_MEMORYTYPE_HOST;
  to.srcHost = contents.bytes.data();
  to.srcPitch = from.WidthInBytes;
  to.srcHeight = from.Height;
  const CUDA_MEMCPY3D copy = copyBetween(from, to);
  check(driver_.cuMemcpy3DAsync(&copy, inside.tools.stream), "copy an array");
  check(driver_.cuStreamSynchronize(inside.tools.stream), "copy an array");
  return contents;
}

std::uint64_t GpuAccess::pin(CUcontext context, Range host) {
  std::unique_lock lock(mutex_);
  if (const auto& pinned = tools_[context].pinned; pinned.contains(host.begin)) return pinned.at(host.begin);
  lock.unlock();
  const Inside inside(*this, context);
  const CUresult result = driver_.cuMemHostRegister(pointerTo(host.begin), host.size(),
                                                    CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) check(result, "pin host memory");
  CUdeviceptr address = 0;
  check(driver_.cuMemHostGetDevicePointer(&address, pointerTo(host.begin), 0), "pin host memory");
  lock.lock();
  return inside.tools.pinned[host.begin] = address;
}

void GpuAccess::writeAfterWork(CUstream stream, std::uint64_t address, std::uint64_t value) {
  check(driver_.cuStreamWriteValue64(stream, address, value, CU_STREAM_WRITE_VALUE_DEFAULT), "mark a stream");
}

// To free one would wait for the device, so they are used again.
std::uint8_t* GpuAccess::takeBuffer(Tools& tools, std::uint64_t size) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto idle = tools.idleBuffers.extract(size)) return idle.mapped();
  }
  void* buffer = nullptr;
  check(driver_.cuMemHostAlloc(&buffer, size, 0), "allocate pinned memory");
  return static_cast<std::uint8_t*>(buffer);
}

ByteView GpuAccess::queueCopies(Tools& tools, CUstream stream, std::span<const Range> ranges) {
  std::uint64_t size = 0;
  for (const Range range : ranges) size += range.size();
  std::uint8_t* const buffer = takeBuffer(tools, roomFor(size));
  for (std::uint64_t to = addressOf(buffer); const Range range : ranges) {
    if (!range.empty()) check(driver_.cuMemcpyAsync(to, range.begin, range.size(), stream), "copy memory");
    to += range.size();
  }
  return {buffer, size};
}

void GpuAccess::readAfterWork(CUcontext context, CUstream stream, std::span<const Range> ranges, const ByteSink& take) {
  const Inside inside(*this, context);
  const ByteView bytes = queueCopies(inside.tools, stream, ranges);
  const auto runOnce = [](void* closure) { (*std::unique_ptr<Closure>(static_cast<Closure*>(closure)))(); };
  auto* deliver = new Closure([=, this] {
    take(bytes);
    const std::lock_guard lock(mutex_);
    if (tools_.contains(context))
      tools_.at(context).idleBuffers.emplace(roomFor(bytes.size()), pointerTo(addressOf(bytes.data())));
  });
  check(driver_.cuLaunchHostFunc(stream, runOnce, deliver), "copy memory");
}

// The buffer and the closure stay for good, as any number of executable graphs may come to hold them.
bool GpuAccess::readAtEachLaunch(CUcontext context, CUstream stream, std::span<const Range> ranges,
                                 const ByteSink& take) {
  const Inside inside(*this, context);
  const ByteView bytes = queueCopies(inside.tools, stream, ranges);
  const auto run = [](void* closure) { (*static_cast<Closure*>(closure))(); };
  check(driver_.cuLaunchHostFunc(stream, run, new Closure([=] { take(bytes); })), "copy memory");
  return true;
}

bool GpuAccess::isIdle(CUcontext context, CUstream stream) {
  if (driver_.cuCtxPushCurrent(context) != CUDA_SUCCESS) return false;
  const CUresult result = driver_.cuStreamQuery(stream);
  driver_.cuCtxPopCurrent(&context);
  return result == CUDA_SUCCESS;
}

}  // namespace rewarp
