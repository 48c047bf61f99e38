#include <set>

#include "format/container/blocking.h"
#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/waits.h"
#include "recorder/capture/memory/downloads.h"

namespace rewarp {
namespace {

using Place = schema::Place::Kind;

// Builds a CUDA_MEMCPY3D, which can say all that the other spellings can, from the fields that `p` has.
template <class Parameters>
CUDA_MEMCPY3D linearCopy(const Parameters& p) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  if constexpr (requires { p.src; }) {
    copy.srcDevice = p.src;
    copy.dstDevice = p.dst;
  }
  if constexpr (requires { p.srcDevice; }) copy.srcDevice = p.srcDevice;
  if constexpr (requires { p.dstDevice; }) copy.dstDevice = p.dstDevice;
  if constexpr (requires { p.srcHost; }) {
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = p.srcHost;
  }
  if constexpr (requires { p.dstHost; }) {
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = p.dstHost;
  }
  if constexpr (requires { p.srcArray; }) {
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = p.srcArray;
    copy.srcXInBytes = p.srcOffset;
  }
  if constexpr (requires { p.dstArray; }) {
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = p.dstArray;
    copy.dstXInBytes = p.dstOffset;
  }
  copy.WidthInBytes = p.ByteCount;
  copy.Height = copy.Depth = 1;
  return copy;
}

template <class Description>
CUDA_MEMCPY3D stridedCopy(const Description* p) {
  CUDA_MEMCPY3D c{};
  if (p == nullptr) return c;
  c.srcMemoryType = p->srcMemoryType;
  c.srcHost = p->srcHost;
  c.srcDevice = p->srcDevice;
  c.srcArray = p->srcArray;
  c.dstMemoryType = p->dstMemoryType;
  c.dstHost = p->dstHost;
  c.dstDevice = p->dstDevice;
  c.dstArray = p->dstArray;
  c.srcXInBytes = p->srcXInBytes;
  c.srcY = p->srcY;
  c.srcPitch = p->srcPitch;
  c.dstXInBytes = p->dstXInBytes;
  c.dstY = p->dstY;
  c.dstPitch = p->dstPitch;
  c.WidthInBytes = p->WidthInBytes;
  c.Height = p->Height;
  c.Depth = 1;
  if constexpr (requires { p->Depth; }) {
    c.srcZ = p->srcZ;
    c.srcHeight = p->srcHeight;
    c.dstZ = p->dstZ;
    c.dstHeight = p->dstHeight;
    c.Depth = p->Depth;
  }
  return c;
}

// Managed memory, and what virtual memory calls have mapped, is pinned memory to the trace but not to these rules.
bool isPlainPinned(Process& process, Call& call, schema::Place::Reader place) {
  const auto* block = process.memory.find(place.getAddress());
  if (place.getKind() != Place::PINNED || block == nullptr || block->value.kind != MemoryMap::Kind::Pinned)
    return false;
  return !process.hostMemory.hasManaged() || askPointer(call, CU_POINTER_ATTRIBUTE_IS_MANAGED, place.getAddress()) == 0;
}

CopyBlocking blockingOf(Process& process, Call& call, schema::Copy::Reader copy, bool async) {
  const CopyBlocking usual = blockingOfCopy(copy.getFrom().getKind(), copy.getTo().getKind(), async);
  if (usual.untilDone != schema::Blocking::NO) return usual;
  const bool waits =
      async ? copy.getFrom().getKind() == copy.getTo().getKind() && isPlainPinned(process, call, copy.getFrom()) &&
                  isPlainPinned(process, call, copy.getTo())
            : process.syncMemops.makesWait(call, {copy.getFrom().getAddress(), copy.getTo().getAddress()});
  return waits ? CopyBlocking{schema::Blocking::GUARANTEED} : usual;
}

// A peer copy without a stream is serialised with all work of the current context and of its two peers.
void serializeWith(Process& process, Call& call, std::initializer_list<CUcontext> peers, schema::Copy::Builder copy) {
  std::set<std::uint32_t> contexts = {process.handles.findContext(call.context)};
  for (CUcontext peer : peers) contexts.insert(process.handles.context(call, peer).id);
  contexts.erase(0);
  fillList(copy.initSerializes(contexts.size()), contexts);
}

void beginCopy(Process& process, Call& call, const CUDA_MEMCPY3D& description, CUstream streamHandle, bool async,
               std::initializer_list<CUcontext> peers = {}) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  Work::Builder work = WorkQueue::begin(call, stream->id);
  if (const auto refusal = process.describer.describeCopy(call, description, false, work))
    return WorkQueue::refuse(call, stream->id, *refusal);
  if (!work.isCopy()) return;
  if (peers.size() > 0) serializeWith(process, call, peers, work.getCopy());

  const schema::Copy::Reader copy = work.asReader().getCopy();
  const Place from = copy.getFrom().getKind();
  const Place to = copy.getTo().getKind();
  if (from == Place::STAGED && to == Place::STAGED) {  // the device has no part in it
    return beginSync(call, schema::Target::STREAM, stream->id, schema::Blocking::CUSTOMARY, Proof::No);
  }
  const CopyBlocking blocking = blockingOf(process, call, copy, async);
  process.work.queue(call);
  if (blocking.untilDone == schema::Blocking::NO) {
    // No proof: the driver skips this wait for small copies.
    if (blocking.drainsStreamFirst) {
      beginSync(call, schema::Target::STREAM, stream->id, schema::Blocking::GUARANTEED, Proof::No);
    }
    call.onSuccess = [&process, copy](Call& done) {
      stageSource(done, copy);
      process.work.submit(done);
    };
    return;
  }
  stageSource(call, copy);
  const OpId id = process.work.submitBlocking(call, blocking.untilDone);
  if (to == Place::STAGED) {
    call.onSuccess = [copy, id](Call& done) {
      emitDownload(done, id, kNoNode, Place::STAGED, Region::of(copy.getTo(), copy.getExtent()));
    };
  }
}

}  // namespace

void addCopyCalls(CallTable& table) {
  table.atEntry<cuMemcpy_args, cuMemcpy_v2_args, cuMemcpyHtoD_v2_args, cuMemcpyDtoH_v2_args, cuMemcpyDtoD_v2_args,
                cuMemcpyDtoA_v2_args, cuMemcpyAtoD_v2_args, cuMemcpyHtoA_v2_args, cuMemcpyAtoH_v2_args,
                cuMemcpyAtoA_v2_args>(
      [](Process& process, Call& call, auto& p) { beginCopy(process, call, linearCopy(p), nullptr, false); });
  table.atEntry<cuMemcpyAsync_args, cuMemcpyPeerAsync_args, cuMemcpyHtoDAsync_v2_args, cuMemcpyDtoHAsync_v2_args,
                cuMemcpyDtoDAsync_v2_args, cuMemcpyHtoAAsync_v2_args, cuMemcpyAtoHAsync_v2_args>(
      [](Process& process, Call& call, auto& p) { beginCopy(process, call, linearCopy(p), p.hStream, true); });
  table.atEntry<cuMemcpy2D_v2_args, cuMemcpy2DUnaligned_v2_args, cuMemcpy3D_v2_args>(
      [](Process& process, Call& call, auto& p) { beginCopy(process, call, stridedCopy(p.pCopy), nullptr, false); });
  table.atEntry<cuMemcpyPeer_args>([](Process& process, Call& call, auto& p) {
    beginCopy(process, call, linearCopy(p), nullptr, false, {p.srcContext, p.dstContext});
  });
  table.atEntry<cuMemcpy3DPeer_args>([](Process& process, Call& call, auto& p) {
    if (p.pCopy == nullptr) return;
    beginCopy(process, call, stridedCopy(p.pCopy), nullptr, false, {p.pCopy->srcContext, p.pCopy->dstContext});
  });
  table.atEntry<cuMemcpy2DAsync_v2_args, cuMemcpy3DAsync_v2_args, cuMemcpy3DPeerAsync_args>(
      [](Process& process, Call& call, auto& p) { beginCopy(process, call, stridedCopy(p.pCopy), p.hStream, true); });
}

}  // namespace rewarp
