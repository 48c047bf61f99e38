#include "recorder/capture/work/work_describer.h"

#include "recorder/capture/work/host_callbacks.h"

namespace rewarp {
namespace {

using Place = schema::Place::Kind;

constexpr const char* kUnseenMemory = "it uses memory that the recorder did not see allocated";

}  // namespace

ByteView packedParameters(void** extra) {
  const std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (addressOf(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<std::uint8_t*>(extra[1]);
    if (addressOf(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT && extra[1] != nullptr) {
      size = *static_cast<std::size_t*>(extra[1]);
    }
  }
  return {buffer, buffer == nullptr || size > kMaxParameterBytes ? 0 : size};
}

void stageSource(Call& call, schema::Copy::Reader copy) {
  if (copy.getFrom().getKind() != Place::STAGED) return;
  Region::of(copy.getFrom(), copy.getExtent()).forEachRun([&](Range run) {
    call.thread.stage({pointerTo(run.begin), run.size()});
  });
}

struct WorkDescriber::Side {
  CUmemorytype type;
  std::uint64_t address;
  CUarray array;
  std::size_t x, y, z, pitch, rows;
};

Refusal WorkDescriber::describeSide(Call& call, const Side& side, Region extent, bool deferred,
                                    schema::Place::Builder place) {
  if (side.type == CU_MEMORYTYPE_ARRAY) {
    place.setKind(Place::ARRAY);
    place.setArray(handles_.arrays.find(addressOf(side.array)));
    setDim3(place.initOrigin(), side.x, side.y, side.z);
    return place.getArray() == 0 ? Refusal(kUnseenMemory) : std::nullopt;
  }
  Region region = extent;
  region.address = side.address + (side.z * side.rows + side.y) * side.pitch + side.x;
  if (!region.isLinear()) {
    region.pitch = side.pitch == 0 ? region.width : side.pitch;
    region.rows = region.depth > 1 && side.rows != 0 ? side.rows : region.height;
  }
  const auto kind = memory_.classify(call, region.address, side.type);
  if (!kind || !region.valid() || region.address == 0) return kUnseenMemory;
  // Also keeps the recorder from reading past a buffer on behalf of a call that is about to fail.
  if (kind != Place::STAGED && !memory_.covers(region.span())) return kUnseenMemory;
  place.setKind(deferred && kind == Place::STAGED ? Place::PAGEABLE : *kind);
  region.store(place);
  return std::nullopt;
}

Refusal WorkDescriber::packLaunch(Call& call, const LaunchShape& shape, std::uint32_t context) {
  const Code::Callee callee = code_.callee(call, shape.function, context);
  if (callee.id == 0) return "the kernel belongs to code that the recorder did not see loaded";
  if (callee.whyUnsupported != nullptr) return callee.whyUnsupported;
  call.launch = {.function = callee.id, .grid = shape.grid, .block = shape.block, .sharedBytes = shape.sharedBytes};
  call.parameters.clear();
  const auto& layout = callee.parameters;
  if (shape.parameters == nullptr) {
    append(call.parameters, packedParameters(shape.extra));
  } else if (!layout.empty()) {
    call.parameters.resize(callee.parameterBytes);
    for (std::size_t i = 0; i < layout.size(); ++i) {
      if (shape.parameters[i] == nullptr) return "a kernel parameter is missing";
      std::memcpy(call.parameters.data() + layout[i].offset, shape.parameters[i], layout[i].size);
    }
  }
  return std::nullopt;
}

Refusal WorkDescriber::describeLaunch(Call& call, const LaunchShape& shape, std::uint32_t context, Work::Builder work) {
  Refusal refusal = packLaunch(call, shape, context);
  if (!refusal) call.launch.store(call.parameters, work.initLaunch());
  return refusal;
}

Refusal WorkDescriber::describeCopy(Call& call, const CUDA_MEMCPY3D& c, bool deferred, Work::Builder work) {
  const Region extent{.width = c.WidthInBytes, .height = c.Height, .depth = c.Depth};
  if (extent.size() == 0) {
    work.setNothing();
    return std::nullopt;
  }
  const Side from{c.srcMemoryType, c.srcMemoryType == CU_MEMORYTYPE_HOST ? addressOf(c.srcHost) : c.srcDevice,
                  c.srcArray,      c.srcXInBytes,
                  c.srcY,          c.srcZ,
                  c.srcPitch,      c.srcHeight};
  const Side to{c.dstMemoryType, c.dstMemoryType == CU_MEMORYTYPE_HOST ? addressOf(c.dstHost) : c.dstDevice,
                c.dstArray,      c.dstXInBytes,
                c.dstY,          c.dstZ,
                c.dstPitch,      c.dstHeight};
  auto copy = work.initCopy();
  extent.store(copy.initExtent());
  if (auto refusal = describeSide(call, from, extent, deferred, copy.initFrom())) return refusal;
  return describeSide(call, to, extent, deferred, copy.initTo());
}

Refusal WorkDescriber::describeFill(Call& call, const CUDA_MEMSET_NODE_PARAMS& fill, Work::Builder work) {
  const Region extent{.width = fill.width * fill.elementSize, .height = fill.height};
  if (extent.size() == 0) {
    work.setNothing();
    return std::nullopt;
  }
  auto described = work.initFill();
  extent.store(described.initExtent());
  described.setValue(fill.value);
  described.setElementSize(fill.elementSize);
  return describeSide(call, {CU_MEMORYTYPE_DEVICE, fill.dst, nullptr, 0, 0, 0, fill.pitch, 0}, extent, false,
                      described.initTo());
}

Refusal WorkDescriber::describeValues(std::span<const CUstreamBatchMemOpParams> steps, Work::Builder work) {
  using Action = schema::ValueStep::Action;
  constexpr std::array kWaits = {Action::WAIT_AT_LEAST, Action::WAIT_EQUAL, Action::WAIT_AND, Action::WAIT_NOR};
  // A barrier orders memory for other devices, which replay does not have.
  const auto touchesMemory = [](const CUstreamBatchMemOpParams& step) {
    return step.operation != CU_STREAM_MEM_OP_BARRIER;
  };
  auto values = work.initValues(std::ranges::count_if(steps, touchesMemory));
  unsigned count = 0;
  for (const CUstreamBatchMemOpParams& step : steps) {
    if (!touchesMemory(step)) continue;
    const bool wait =
        step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    const bool wide =
        step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 || step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    const auto& operands = step.waitValue;  // a write has the same layout
    const bool flushes = wait && (operands.flags & CU_STREAM_WAIT_VALUE_FLUSH) != 0;
    if (flushes || step.operation == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES) return kRemoteWrites;
    auto value = values[count++];
    value.setAction(wait ? kWaits.at(operands.flags & 3) : Action::WRITE);
    value.setAddress(operands.address);
    value.setValue(wide ? operands.value64 : operands.value);
    value.setSize(wide ? 8 : 4);
    if (!memory_.covers(Range::sized(operands.address, value.getSize()))) return kUnseenMemory;
  }
  return std::nullopt;
}

Refusal WorkDescriber::describeKernel(Call& call, const CUDA_KERNEL_NODE_PARAMS_v3& kernel, Work::Builder work) {
  CUcontext home = kernel.func == nullptr && kernel.ctx != nullptr ? kernel.ctx : call.context;
  const std::uint32_t context = handles_.context(call, home).id;
  void* handle = kernel.func != nullptr ? static_cast<void*>(kernel.func) : kernel.kern;
  return describeLaunch(call, LaunchShape::of(handle, kernel, kernel.kernelParams, kernel.extra), context, work);
}

Refusal WorkDescriber::describeNode(Call& call, const CUgraphNodeParams& node, Work::Builder work) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return describeKernel(call, node.kernel, work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return describeCopy(call, node.memcpy.copyParams, true, work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return describeFill(call, loadUnaligned<CUDA_MEMSET_NODE_PARAMS>(&node.memset), work);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return describeValues({node.memOp.paramArray, node.memOp.count}, work);
    case CU_GRAPH_NODE_TYPE_HOST:
      work.setCallback();
      if (HostFunction::of(node.host.fn, node.host.userData) == nullptr) return "a host node was added unseen";
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      work.setEventWait(handles_.event(call, node.eventWait.event));
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      work.setEventRecord(handles_.event(call, node.eventRecord.event));
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      work.initAllocate().setKind(schema::Allocation::Kind::GRAPH);
      work.getAllocate().setAddress(node.alloc.dptr);
      work.getAllocate().setSize(node.alloc.bytesize);
      work.getAllocate().setDevice(node.alloc.poolProps.location.id);
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      work.setFree(node.free.dptr);
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
      work.setNothing();
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return "the graph has a conditional node";
    default:
      return "the graph has a node that uses external semaphores, or one of an unknown type";
  }
}

}  // namespace rewarp
