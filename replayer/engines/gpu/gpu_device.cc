#include "replayer/engines/gpu/gpu_device.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <set>

#include "format/base/error.h"
#include "format/base/installation.h"
#include "format/code/fatbin.h"
#include "format/model/names.h"
#include "replayer/core/engine.h"
#include "replayer/core/image_parts.h"
#include "replayer/core/worker.h"

namespace rewarp {
namespace {

[[noreturn]] void clash(Range range) {
  throw AddressClash(fmt::format("the recorded addresses {:#x} to {:#x} are not free", range.begin, range.end));
}

// Only islands can be mapped ahead. Reservations cannot: the driver notes the free addresses as it starts, and gives
// out no others.
void mapIslands(const std::vector<Range>& ranges) {
  for (const Range range : ranges) {
    void* wanted = pointerTo(range.begin);
    if (mmap(wanted, range.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
        wanted)
      clash(range);
  }
}

std::string describeForms(const std::vector<CodeForm>& forms) {
  std::set<std::string> names;
  for (const CodeForm& form : forms) {
    names.insert(fmt::format("{}_{}{}", form.isPtx ? "compute" : "sm", form.architecture, form.exact ? "a" : ""));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

GpuDevice::GpuDevice(const Program& program, int ordinal) : GpuDevice(Needs(program), ordinal) {
  mapIslands(needs_.hostIslands);
  open();
  requireFit(program);
  reserve();
  applyLimits();
}

void GpuDevice::requireFit(const Program& program, int ordinal) {
  GpuDevice gpu{Needs(program), ordinal};
  gpu.open();
  gpu.requireFit(program);
}

Driver GpuDevice::startCuda() {
  unsetenv("CUDA_LAUNCH_BLOCKING");  // a kernel that waits for another would never return from its launch
  const Driver driver;
  driver.check(driver.cuInit(0), "start CUDA");
  return driver;
}

void GpuDevice::open() {
  const Driver& driver = driver_.emplace(startCuda());
  if (device_ >= driver.deviceCount()) {
    fail(Status::CannotRun, "there is no GPU {}: this machine has {}", device_, driver.deviceCount());
  }
  Draft<schema::Device> description;
  driver.describe(device_, description.root());
  description_ = Owned<schema::Device>(description.reader());
  if (driver.attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device_) == 0) {
    fail(Status::CannotRun, "GPU {} cannot place memory at given addresses", device_);
  }
  CUcontext context = nullptr;
  check(driver.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU");
  check(driver.cuCtxSetCurrent(context), "open the GPU");
}

std::uint64_t GpuDevice::freeBytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().cuMemGetInfo(&free, &total), "query the GPU");
  return free;
}

void GpuDevice::requireFit(const Program& program) const {
  const std::string gpu = fmt::format("GPU {} ({}, sm_{})", device_, text(description().getName()), architecture());
  if (const std::uint64_t free = freeBytes(); needs_.deviceBytes > free) {
    fail(Status::CannotRun, "{} has {} of memory free, and the trace needs {}", gpu, formatBytes(free),
         formatBytes(needs_.deviceBytes));
  }
  for (const RecordedOp& op : program.graph().operations()) {
    if (!moduleLoadedBy(op.get())) continue;
    const Bytes image = program.trace().payload(op.get().getPayload());
    const std::vector<CodeForm> forms = codeForms(image);
    // The driver judges what it would have to link, and forms that are unknown here.
    if (forms.empty() || loadOf(op.get()).hasParts() || formFor(forms, architecture()) != nullptr) continue;
    fail(Status::CannotRun, "{} cannot run the code of operation {}, which is built for {}", gpu, op.id,
         describeForms(forms));
  }
}

void GpuDevice::reserve() const {
  for (const Range range : needs_.reservations) {
    CUdeviceptr given = 0;
    check(driver().cuMemAddressReserve(&given, range.size(), 0, range.begin, 0), "reserve the recorded addresses");
    if (given != range.begin) clash(range);
  }
}

// All at the start, since changing a limit waits for running kernels. The other limits only tune speed.
void GpuDevice::applyLimits() const {
  for (const auto& [limit, value] : needs_.limits) {
    if (limit > CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT) continue;
    check(driver().cuCtxSetLimit(static_cast<CUlimit>(limit), value), "set a recorded limit");
  }
}

CUstream GpuDevice::createStream() const {
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return stream;
}

void* GpuDevice::allocatePinned(std::uint64_t size) const {
  void* memory = nullptr;
  check(driver().cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_DEVICEMAP), "allocate pinned memory");
  return memory;
}

CUfunction GpuDevice::loadOwnKernel(const char* file, const char* name) const {
  const InputFile image(libraryFolder() / file);
  const std::string doing = fmt::format("load {}", file);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  check(driver().cuModuleLoadData(&module, image.read(0, image.size()).data()), doing.c_str());
  check(driver().cuModuleGetFunction(&kernel, module, name), doing.c_str());
  check(driver().cuFuncLoad(kernel), doing.c_str());
  return kernel;
}

void GpuDevice::check(CUresult result, const char* doing) const {
  if (result == CUDA_SUCCESS) return;
  if (isDeviceFault(result)) throw DeviceFault(driver().errorName(result));
  driver().check(result, doing);
}

}  // namespace rewarp
