#include "driver/driver.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "driver/arguments.h"
#include "format/base/error.h"

namespace rewarp {
namespace {

thread_local const char* lastLacking = nullptr;

template <class Arguments, class... Parameters>
CUresult lacking(Parameters... /*arguments*/) {
  lastLacking = Arguments::kFunction;
  return Driver::kLacksFunction;
}

template <class Arguments, class... Parameters>
void load(void* library, CUresult (*&function)(Parameters...)) {
  function = reinterpret_cast<CUresult (*)(Parameters...)>(dlsym(library, Arguments::kFunction));
  if (function == nullptr) function = lacking<Arguments, Parameters...>;
}

}  // namespace

Driver::Driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail(Status::CannotRun, "no NVIDIA driver is installed here ({})", dlerror());
#define REWARP_LOAD(name, ...) load<name##_args>(library, name);
  REWARP_DRIVER_FUNCTIONS(REWARP_LOAD)
#undef REWARP_LOAD
  dlerror();  // a recorded program must not find our failures there
}

std::string Driver::errorName(CUresult result) const {
  if (result == kLacksFunction && lastLacking != nullptr)
    return fmt::format("the NVIDIA driver lacks {}, which 580 and newer have", lastLacking);
  const char* name = nullptr;
  return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : fmt::format("CUDA error {}", static_cast<int>(result));
}

void Driver::check(CUresult result, const std::string& doing) const {
  if (result != CUDA_SUCCESS) fail(Status::CannotRun, "cannot {}: {}", doing, errorName(result));
}

int Driver::cudaVersion() const {
  int version = 0;
  check(cuDriverGetVersion(&version), "ask for the driver's version");
  return version;
}

int Driver::deviceCount() const {
  int count = 0;
  check(cuDeviceGetCount(&count), "count the GPUs");
  return count;
}

int Driver::attribute(CUdevice_attribute attribute, CUdevice device) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, attribute, device), "query the GPU");
  return value;
}

void Driver::describe(CUdevice device, schema::Device::Builder into) const {
  char name[256] = {};
  std::size_t memory = 0;
  check(cuDeviceGetName(name, sizeof name - 1, device), "query the GPU");
  check(cuDeviceTotalMem(&memory, device), "query the GPU");
  into.setName(name);
  into.setMemory(memory);
  into.setMajor(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  into.setMinor(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  into.setMultiprocessors(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  into.setThreadsPerMultiprocessor(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device));
  into.setBlocksPerMultiprocessor(attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, device));
  into.setSharedPerMultiprocessor(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, device));
  into.setRegistersPerMultiprocessor(attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, device));
}

std::string_view withoutPerThreadSuffix(std::string_view function) {
  const bool hasSuffix = function.ends_with("_ptds") || function.ends_with("_ptsz");
  return hasSuffix ? function.substr(0, function.rfind('_')) : function;
}

bool hasGpu(int oldestCudaVersion) {
  // Ignoring it would discard the answer. A recorded program must still inherit that.
  const auto restore = kj::defer([before = std::signal(SIGCHLD, SIG_DFL)] { std::signal(SIGCHLD, before); });
  const pid_t child = fork();
  if (child == 0) {
    try {
      const Driver driver;
      const bool starts = driver.cudaVersion() >= oldestCudaVersion && driver.cuInit(0) == CUDA_SUCCESS;
      _exit(starts && driver.deviceCount() > 0 ? 0 : 1);
    } catch (const Error&) {
      _exit(1);
    }
  }
  int status = 1;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

std::string kernelDriverVersion() {
  std::ifstream description("/proc/driver/nvidia/version");
  for (std::string word; description >> word;) {
    if (word.find('.') != std::string::npos && word.find_first_not_of("0123456789.") == std::string::npos) return word;
  }
  return {};
}

bool isDeviceFault(int result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

CUDA_MEMCPY3D copyBetween(const CUDA_MEMCPY3D& from, const CUDA_MEMCPY3D& to) {
  CUDA_MEMCPY3D c = from;
  c.dstMemoryType = to.srcMemoryType;
  c.dstDevice = to.srcDevice;
  c.dstHost = const_cast<void*>(to.srcHost);
  c.dstArray = to.srcArray;
  c.dstXInBytes = to.srcXInBytes;
  c.dstY = to.srcY;
  c.dstZ = to.srcZ;
  c.dstPitch = to.srcPitch;
  c.dstHeight = to.srcHeight;
  return c;
}

CUDA_MEMCPY3D wholeArray(CUarray array, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = array;
  copy.WidthInBytes = shape.Width * arrayElementSize(shape.Format, shape.NumChannels);
  copy.Height = std::max<std::size_t>(shape.Height, 1);
  copy.Depth = std::max<std::size_t>(shape.Depth, 1);
  return copy;
}

unsigned arrayElementSize(unsigned format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4:
      return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
      return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 4 * channels;
    default:
      return 0;
  }
}

}  // namespace rewarp
