#include "tools/emulator/driver/api/contents.h"
#include "tools/emulator/driver/api/launch_limits.h"

namespace rewarp::emulator {
namespace {

bool fits(const Shape3& shape, CUdevice_attribute limitOfX) {
  for (int axis = 0; axis < 3; ++axis) {
    if (shape[axis] == 0 || shape[axis] > attributeOfDevice(static_cast<CUdevice_attribute>(limitOfX + axis)))
      return false;
  }
  return true;
}

void requireLaunchable(const CUfunc_st& function, const CUDA_KERNEL_NODE_PARAMS& p,
                       const LaunchAttributes& attributes) {
  Shape3 grid = gridOf(p);
  Shape3 block = blockOf(p);
  const Shape3 cluster = clusterOf(function, attributes);
  if (const Shape3 fixed = function.declared->fixedBlock; fixed[0] != 0) {
    require(volumeOf(block) == 1 || block == fixed);
    block = fixed;
    for (int axis = 0; axis < 3; ++axis) require(!__builtin_mul_overflow(grid[axis], cluster[axis], &grid[axis]));
  }
  require(fits(grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) && fits(block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
  const unsigned mostThreads = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const unsigned mostShared = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  require(volumeOf(block) <= mostThreads && p.sharedMemBytes <= mostShared);
  require(volumeOf(cluster) <= largestCluster(function) && grid[0] % cluster[0] == 0 && grid[1] % cluster[1] == 0 &&
              grid[2] % cluster[2] == 0,
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
  const auto cooperative = attributes.find(CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  require(cooperative == attributes.end() || cooperative->second.cooperative == 0 ||
              volumeOf(grid) <= static_cast<unsigned>(residentBlocks(function, block, p.sharedMemBytes)),
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

// The program may change its own as soon as the call returns.
Content::Arguments copyArguments(const CUfunc_st& function, void** pointers, void** extra) {
  const auto& layout = function.parameters;
  Content::Arguments arguments;
  if (!layout.empty()) arguments.packed.resize(layout.back().offset + layout.back().size);
  require(pointers == nullptr || extra == nullptr);
  const ByteView packed = packedParameters(extra);
  require(pointers != nullptr || packed.size() >= arguments.packed.size());
  for (const auto& [offset, size] : layout) {
    const void* given = pointers != nullptr ? pointers[arguments.pointers.size()] : &packed[offset];
    require(given != nullptr);
    arguments.pointers.push_back(std::memcpy(&arguments.packed[offset], given, size));
  }
  return arguments;
}

// What a wait for such an event becomes in a capture.
CUgraphEdgeData edgeOfEvent(int attribute, const CUlaunchAttributeValue& value) {
  CUgraphEdgeData edge{CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER};
  if (attribute == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) return edge;
  edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  if (value.programmaticEvent.triggerAtBlockStart == 0) edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
  return edge;
}

void launch(const CUlaunchConfig& config, CUfunction function, void** arguments, void** extra) {
  Streams& streams = state().streams;
  const Content content = kernelContent({function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                         config.blockDimY, config.blockDimZ, config.sharedMemBytes, arguments, extra},
                                        attributesOf(config));
  const CUDA_KERNEL_NODE_PARAMS_v3& checked = content.parameters.kernel;
  require(streams[config.hStream].context == checked.func->module->context, CUDA_ERROR_INVALID_HANDLE);
  std::vector<std::pair<CUevent_st*, CUgraphEdgeData>> triggered;
  for (const auto& [id, value] : content.attributes) {
    if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
      require(value.deviceUpdatableKernelNode.deviceUpdatable == 0 || streams.isCapturing(config.hStream));
    if (id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT && id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) continue;
    triggered.emplace_back(&streams.events[value.programmaticEvent.event], edgeOfEvent(id, value));
  }
  if (streams.capture(config.hStream, content) == nullptr)
    record(cuLaunchKernelEx_args{&config, checked.func, checked.kernelParams, nullptr});
  for (const auto& [event, edge] : triggered) event->recorded |= !streams.captureRecord(config.hStream, *event, edge);
}

}  // namespace

Content kernelContent(const CUDA_KERNEL_NODE_PARAMS& p, LaunchAttributes attributes) {
  CUfunc_st& function = p.func != nullptr ? state().code.function(p.func) : state().code.functionOf(p.kern);
  requireLaunchable(function, p, attributes);
  Content content(CU_GRAPH_NODE_TYPE_KERNEL);
  content.attributes = std::move(attributes);
  content.arguments = std::make_shared<Content::Arguments>(copyArguments(function, p.kernelParams, p.extra));
  content.parameters.kernel = {&function,   p.gridDimX,       p.gridDimY,
                               p.gridDimZ,  p.blockDimX,      p.blockDimY,
                               p.blockDimZ, p.sharedMemBytes, content.arguments->pointers.data(),
                               nullptr,     function.kernel,  function.module->context};
  return content;
}

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned shared, CUstream stream, void** arguments,
                        void** extra) {
  return api([&] {
    launch({gridX, gridY, gridZ, blockX, blockY, blockZ, shared, stream, nullptr, 0}, function, arguments, extra);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return api([&] { launch(at(config), function, arguments, extra); });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                                   unsigned blockY, unsigned blockZ, unsigned shared, CUstream stream,
                                   void** arguments) {
  return api([&] {
    CUlaunchAttribute cooperative{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = 1}};
    launch({gridX, gridY, gridZ, blockX, blockY, blockZ, shared, stream, &cooperative, 1}, function, arguments,
           nullptr);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
