#include "recorder/frontends/pytorch/tensors.h"

#include <dlfcn.h>

#include <bit>

#include "format/model/elements.h"
#include "recorder/capture/calls/callers.h"
#include "recorder/capture/capture.h"
#include "recorder/transport/pytorch_hooks.h"

namespace rewarp {
namespace {

using Strides = std::array<std::int64_t, BlockLabel::kMostDimensions>;

// Under the process lock.
struct PyTorchCounts {
  std::uint64_t allocations = 0;
  std::uint64_t segments = 0;  // that PyTorch's allocator has asked the driver for
  std::uint64_t blocks = 0;
  bool hasTensors = false;
  bool hasLookedForGaps = false;
} seenOfPyTorch;

// By the numbers of c10::ScalarType. The others are quantised, packed or rare.
ElementType elementTypeOf(std::int8_t scalarType) {
  using enum ElementType;
  static constexpr std::array kTypes = {
      UINT8,      INT8,    INT16,   INT32,      INT64,      FLOAT16,  FLOAT32, FLOAT64, COMPLEX32, COMPLEX64,
      COMPLEX128, BOOLEAN, UNKNOWN, UNKNOWN,    UNKNOWN,    BFLOAT16, UNKNOWN, UNKNOWN, UNKNOWN,   UNKNOWN,
      UNKNOWN,    UNKNOWN, UNKNOWN, FLOAT8E5M2, FLOAT8E4M3, UNKNOWN,  UNKNOWN, UINT16,  UINT32,    UINT64};
  const auto index = static_cast<std::uint8_t>(scalarType);
  return index < kTypes.size() ? kTypes[index] : UNKNOWN;
}

// The second dimension varies fastest, then the last, and so on.
void fillChannelsLast(std::span<const std::int64_t> shape, Strides& strides) {
  std::int64_t stride = shape[1];
  strides[1] = 1;
  for (std::size_t i = shape.size(); i-- > 2; stride *= shape[i]) strides[i] = stride;
  strides[0] = stride;
}

// From the first element to the last. PyTorch has checked that this fits.
std::uint64_t elementsSpanned(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides) {
  std::uint64_t count = 1;
  for (std::size_t i = 0; i < shape.size(); ++i)
    count = strides.empty() ? count * shape[i] : count + (shape[i] - 1) * strides[i];
  return count;
}

// PyTorch runs so much between two blocks that this code is cold each time. In one piece it has the fewest misses.
[[gnu::hot, gnu::flatten]] void onPyTorchBlock(std::uint64_t address, std::int64_t size) {
  constexpr std::uint64_t kBlocksUntilTensor = 256;
  Capture* capture = Capture::active();
  if (capture == nullptr) return;
  HostThread& thread = capture->callOfThisThread().thread;
  const CallSite site{.python = thread.pythonSiteOfBlock()};
  thread.locked([&] {
    PoolBlocks& blocks = capture->process.blocks;
    if (size < 0) return blocks.freed(Range::sized(address, -size), site);
    blocks.made(Range::sized(address, size), site, PoolBlocks::Graphs::HaveOwnSegments);
    if (++seenOfPyTorch.blocks == kBlocksUntilTensor && !seenOfPyTorch.hasTensors)
      capture->process.recording.remark("PyTorch's first blocks have no shape or type");
  });
}

[[gnu::hot, gnu::flatten]] void onPyTorchTensor(const PyTorchTensor& tensor) {
  using Layout = PyTorchTensor::Layout;
  Capture* capture = Capture::active();
  const ElementType type = elementTypeOf(tensor.scalarType);
  if (capture == nullptr || type == ElementType::UNKNOWN || tensor.dimensions > BlockLabel::kMostDimensions) return;
  const std::span shape(tensor.shape, tensor.dimensions);
  std::span strides(tensor.strides, tensor.strides == nullptr ? 0 : tensor.dimensions);
  Strides channelsLast;
  if (tensor.layout != Layout::Contiguous) {
    if (shape.size() != (tensor.layout == Layout::ChannelsLast ? 4 : 5) || tensor.layout == Layout::Preserve) return;
    fillChannelsLast(shape, channelsLast);
    strides = std::span(channelsLast).first(shape.size());
  }
  const std::uint64_t size = elementsSpanned(shape, strides) * sizeOf(type);
  if (size == 0 || size > tensor.room || (tensor.storageBytes != 0 && tensor.storageBytes != size)) return;
  capture->callOfThisThread().thread.locked([&] {
    seenOfPyTorch.hasTensors = true;
    capture->process.blocks.describe(Range::sized(tensor.address, tensor.room), size, type, shape, strides);
  });
}

// PyTorch reads this when it is loaded, and the backend cannot change afterwards.
bool allocatesInStreamOrder() {
  return std::ranges::any_of(std::array{"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"}, [](const char* variable) {
    const char* settings = std::getenv(variable);
    return settings != nullptr && std::string_view(settings).find("cudaMallocAsync") != std::string_view::npos;
  });
}

// PyTorch may be loaded at any time, but it shows itself when it asks for memory. Looking is slow, so it grows rarer.
void lookForGaps(const PyTorchHooks* hooks, Call& call, MemoryMap::Kind kind) {
  constexpr std::uint64_t kAllocationsLookedAt = 64;
  constexpr std::uint64_t kSegmentsUntilBlock = 3;
  PyTorchCounts& seen = seenOfPyTorch;
  using enum MemoryMap::Kind;
  if ((kind != Device && kind != Mapped && kind != Pool) || (seen.hasLookedForGaps && seen.blocks != 0)) return;
  ++seen.allocations;
  if (seen.allocations > kAllocationsLookedAt && !std::has_single_bit(seen.allocations)) return;
  if (!isMadeByPyTorchAllocator(call)) return;
  if (hooks == nullptr) return call.recording.remark("PyTorch's tensors are not recorded: LD_PRELOAD was replaced");
  if (!std::exchange(seen.hasLookedForGaps, true)) {
    if (const char* gap = call.thread.unlocked(hooks->findGap)) call.recording.remark(gap);
  }
  if (kind == Device && ++seen.segments == kSegmentsUntilBlock && seen.blocks == 0)
    call.recording.remark("PyTorch's tensors are not recorded: its allocator reports no blocks");
}

}  // namespace

void followPyTorch(Process& process) {
  if (!process.recording.options().tensors) return;
  const auto* hooks = static_cast<const PyTorchHooks*>(dlsym(RTLD_DEFAULT, kPyTorchHooksSymbol));
  dlerror();  // the program must not find our failure there
  process.memory.beforeAdd = std::bind_front(lookForGaps, hooks);
  if (hooks == nullptr) return;
  static constexpr PyTorchHandlers kHandlers{onPyTorchBlock, onPyTorchTensor};
  hooks->attach(&kHandlers);
  if (allocatesInStreamOrder()) process.blocks.onStreamOrderedBlock = hooks->noteBlock;
}

}  // namespace rewarp
