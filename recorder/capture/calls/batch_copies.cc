#include <algorithm>
#include <array>
#include <ranges>

#include "format/container/blocking.h"
#include "format/model/work_traits.h"
#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

using SourceOrder = schema::Copy::SourceOrder;

struct BatchedCopy {
  CUDA_MEMCPY3D description{};
  CUmemcpySrcAccessOrder order{};
};

// Host memory that the call reads, or may read, is the copy's payload: the program may reuse it afterwards.
void setSourceOrder(schema::Copy::Builder copy, CUmemcpySrcAccessOrder order) {
  using Kind = schema::Place::Kind;
  const Kind from = copy.getFrom().getKind();
  if (order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL) {
    copy.setSourceOrder(SourceOrder::DURING_CALL);
    if (onHost(from)) copy.getFrom().setKind(Kind::STAGED);
  } else if (order == CU_MEMCPY_SRC_ACCESS_ORDER_ANY) {
    copy.setSourceOrder(SourceOrder::ANY);
    if (from == Kind::PAGEABLE) copy.getFrom().setKind(Kind::STAGED);
  }
}

// Which copies may write what another touches, or touch what another writes.
std::vector<bool> findOverlaps(const std::vector<Owned<Work>>& copies) {
  struct Side {
    Range span;
    bool writes = false;
    std::size_t copy = 0;
  };
  std::vector<Side> sides;
  for (std::size_t i = 0; i < copies.size(); ++i) {
    forEachDeclaredAccess(copies[i].get(), [&](const DeclaredAccess& access) {
      sides.push_back({access.region.span(), access.writes(), i});
    });
  }
  std::ranges::sort(sides, {}, [](const Side& side) { return side.span.begin; });
  std::vector<bool> overlaps(copies.size());
  // Of the reads and of the writes so far: how far they reach. Then the same from the other end.
  std::array<std::uint64_t, 2> ends{};
  for (const Side& side : sides) {
    if (ends[1] > side.span.begin || (side.writes && ends[0] > side.span.begin)) overlaps[side.copy] = true;
    ends[side.writes] = std::max(ends[side.writes], side.span.end);
  }
  std::array<std::uint64_t, 2> begins{UINT64_MAX, UINT64_MAX};
  for (const auto& side : std::views::reverse(sides)) {
    if (begins[1] < side.span.end || (side.writes && begins[0] < side.span.end)) overlaps[side.copy] = true;
    begins[side.writes] = side.span.begin;
  }
  return overlaps;
}

// The copies of a batch have no order among themselves, but that can matter only to those that overlap. The others are
// recorded one behind the other, which keeps the order graph of a large batch narrow.
void submitBatch(Process& process, Call& call, std::uint32_t stream, const std::vector<Owned<Work>>& copies) {
  const std::vector<bool> overlaps = findOverlaps(copies);
  const auto submitCopies = [&](bool unordered) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
      if (overlaps[i] != unordered) continue;
      Work::Builder work = WorkQueue::begin(call, stream);
      work.setCopy(copies[i].get().getCopy());
      work.getCopy().setUnordered(unordered);
      stageSource(call, copies[i].get().getCopy());
      process.work.submit(call);
    }
  };
  const auto submitNothing = [&] { process.work.submit(call, stream, [](Work::Builder work) { work.setNothing(); }); };
  submitCopies(false);
  if (std::find(overlaps.begin(), overlaps.end(), true) != overlaps.end()) {
    submitNothing();
    submitCopies(true);
    submitNothing();
  }
  // Device memory cannot be a payload. A wait that proves nothing keeps later writes to it behind the copy.
  const auto readsDeviceDuringCall = [](const Owned<Work>& work) {
    const auto copy = work.get().getCopy();
    return copy.getSourceOrder() == SourceOrder::DURING_CALL && !onHost(copy.getFrom().getKind());
  };
  if (std::ranges::none_of(copies, readsDeviceDuringCall)) return;
  beginSync(call, schema::Target::STREAM, stream, schema::Blocking::CUSTOMARY, Proof::No);
  commitReturn(call);
}

void beginBatch(Process& process, Call& call, const std::vector<BatchedCopy>& batch, CUstream streamHandle) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  process.work.announce(call, stream->id);
  std::vector<Owned<Work>> copies;
  for (const auto& [description, order] : batch) {
    Draft<Work> work;
    if (const auto refusal = process.describer.describeCopy(call, description, true, work.root()))
      return WorkQueue::refuse(call, stream->id, *refusal);
    if (!work.root().isCopy()) continue;
    setSourceOrder(work.root().getCopy(), order);
    process.hostMemory.beforeSubmit(call, stream->id, work.reader());
    copies.emplace_back(work.reader());
  }
  call.onSuccess = [&process, copies = std::move(copies), id = stream->id](Call& done) {
    submitBatch(process, done, id, copies);
  };
}

// Each set of attributes holds from the copy that its index names.
template <class Parameters>
std::vector<BatchedCopy> linearBatch(const Parameters& p) {
  std::vector<BatchedCopy> batch;
  if (!p.dsts || !p.srcs || !p.sizes || !p.attrs || !p.attrsIdxs || p.numAttrs == 0) return batch;
  for (std::size_t i = 0, set = 0; i < p.count; ++i) {
    while (set + 1 < p.numAttrs && p.attrsIdxs[set + 1] <= i) ++set;
    CUDA_MEMCPY3D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = p.srcs[i];
    copy.dstDevice = p.dsts[i];
    copy.WidthInBytes = p.sizes[i];
    copy.Height = copy.Depth = 1;
    batch.push_back({copy, p.attrs[set].srcAccessOrder});
  }
  return batch;
}

CUDA_MEMCPY3D batchedCopy(Call& call, const CUDA_MEMCPY3D_BATCH_OP& op) {
  std::size_t element = 1;  // lengths count array elements where an array takes part
  for (const CUmemcpy3DOperand& side : {op.src, op.dst}) {
    CUDA_ARRAY3D_DESCRIPTOR array{};
    if (side.type == CU_MEMCPY_OPERAND_TYPE_ARRAY &&
        call.ask(&Driver::cuArray3DGetDescriptor, &array, side.op.array.array)) {
      element = arrayElementSize(array.Format, array.NumChannels);
    }
  }
  const auto describe = [&](const CUmemcpy3DOperand& side) {
    CUDA_MEMCPY3D c{};
    if (side.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
      const CUoffset3D at = side.op.array.offset;
      c.srcMemoryType = CU_MEMORYTYPE_ARRAY;
      c.srcArray = side.op.array.array;
      c.srcXInBytes = at.x * element;
      c.srcY = at.y;
      c.srcZ = at.z;
    } else {
      c.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
      c.srcDevice = side.op.ptr.ptr;
      c.srcPitch = side.op.ptr.rowLength * element;
      c.srcHeight = side.op.ptr.layerHeight;
    }
    return c;
  };
  CUDA_MEMCPY3D c = copyBetween(describe(op.src), describe(op.dst));
  c.WidthInBytes = op.extent.width * element;
  c.Height = op.extent.height;
  c.Depth = op.extent.depth;
  return c;
}

}  // namespace

void addBatchCopyCalls(CallTable& table) {
  table.atEntry<cuMemcpyBatchAsync_args, cuMemcpyBatchAsync_v2_args>(
      [](Process& process, Call& call, auto& p) { beginBatch(process, call, linearBatch(p), p.hStream); });
  table.atEntry<cuMemcpy3DBatchAsync_args, cuMemcpy3DBatchAsync_v2_args>([](Process& process, Call& call, auto& p) {
    std::vector<BatchedCopy> batch;
    for (std::size_t i = 0; p.opList != nullptr && i < p.numOps; ++i)
      batch.push_back({batchedCopy(call, p.opList[i]), p.opList[i].srcAccessOrder});
    beginBatch(process, call, batch, p.hStream);
  });
}

}  // namespace rewarp
