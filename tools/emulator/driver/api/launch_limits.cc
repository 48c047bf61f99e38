#include "tools/emulator/driver/api/launch_limits.h"

#include "replayer/simulator/machine/kernel.h"

namespace rewarp::emulator {
namespace {

constexpr std::uint64_t kPortableCluster = 8;
// PTX has no end of registers. This many lets a multiprocessor hold all its threads.
constexpr int kRegistersPerThread = 32;
constexpr int kDefaultCarveout = -1;

std::uint64_t defaultOf(const CUfunc_st& function, CUfunction_attribute name) {
  const cpu::Kernel& kernel = function.decoded();
  const std::uint64_t bound = function.declared->maxThreads;
  switch (name) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return bound != 0 ? bound : attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return kernel.sharedBytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return kRegistersPerThread;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return function.kernel->library->code->architecture();
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return std::max(deviceArchitecture(), function.kernel->library->code->architecture());
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) - kernel.sharedBytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return kDefaultCarveout;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH ... CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return kernel.cluster[name - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    default:
      require(name < CU_FUNC_ATTRIBUTE_MAX);
      return 0;
  }
}

}  // namespace

int attributeOf(const CUfunc_st& function, CUfunction_attribute name) {
  const auto set = function.attributes.find(name);
  return set != function.attributes.end() ? set->second : static_cast<int>(defaultOf(function, name));
}

int blocksPerMultiprocessor(const CUfunc_st& function, std::int64_t threads, std::size_t dynamicShared) {
  require(threads > 0);
  const std::size_t mostShared = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (threads > attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) || dynamicShared > mostShared) return 0;
  const std::size_t shared = function.decoded().sharedBytes + dynamicShared;
  return static_cast<int>(cpu::blocksPerMultiprocessor(state().model.get(), threads, shared));
}

int residentBlocks(const CUfunc_st& function, const Shape3& block, std::size_t dynamicShared) {
  return static_cast<int>(attributeOfDevice(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) *
         blocksPerMultiprocessor(function, static_cast<std::int64_t>(volumeOf(block)), dynamicShared);
}

std::uint64_t largestCluster(const CUfunc_st& function) {
  const bool large = attributeOf(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  return large ? 2 * kPortableCluster : kPortableCluster;
}

Shape3 clusterOf(const CUfunc_st& function, const LaunchAttributes& attributes) {
  const auto side = [&](CUfunction_attribute name) { return static_cast<unsigned>(attributeOf(function, name)); };
  Shape3 required = {side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH), side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                     side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  if (required != Shape3{}) std::ranges::replace(required, 0U, 1U);
  const auto attribute = attributes.find(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  if (attribute == attributes.end() || attribute->second.clusterDim.x == 0)
    return volumeOf(required) == 0 ? Shape3{1, 1, 1} : required;
  const auto [x, y, z] = attribute->second.clusterDim;
  const Shape3 given = {x, y, z};
  require(volumeOf(given) != 0 && (volumeOf(required) == 0 || given == required), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  return given;
}

LaunchAttributes attributesOf(const CUlaunchConfig& config) {
  LaunchAttributes attributes;
  for (const CUlaunchAttribute& attribute : listAt(config.attrs, config.numAttrs)) {
    attributes[attribute.id] = attribute.value;
  }
  return attributes;
}

}  // namespace rewarp::emulator
