#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/calls/callers.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

using Kind = schema::Allocation::Kind;

constexpr const char* kOtherPool = "the pool holds host or managed memory";

struct Allocated {
  Kind kind{};
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  unsigned flags = 0;
  std::uint64_t pitch = 0;
  bool managed = false;
};

void allocate(Process& process, Call& call, const Allocated& allocated, Handles::Context context,
              std::uint32_t stream = 0) {
  if (allocated.size == 0) return;
  Draft<schema::Allocation> allocation;
  allocation.root().setKind(allocated.kind);
  allocation.root().setAddress(allocated.address);
  allocation.root().setSize(allocated.size);
  allocation.root().setDevice(context.device);
  allocation.root().setFlags(allocated.flags);
  allocation.root().setPitch(allocated.pitch);
  allocation.root().setManaged(allocated.managed);
  process.memory.allocate(call, allocation.reader(), context.id, stream);
}

void allocate(Process& process, Call& call, const Allocated& allocated) {
  allocate(process, call, allocated, process.handles.context(call, call.context));
}

void beginFree(Process& process, Call& call, std::uint64_t address) {
  process.blocks.freesInStreamOrder(call, address);
  const auto* block = process.memory.find(address);
  if (block == nullptr || block->value.kind == MemoryMap::Kind::Pool || block->value.kind == MemoryMap::Kind::Graph) {
    call.announceRelease();  // freeing stream-ordered memory waits for nothing
  } else {
    // CUDA only may wait here. But it does for device memory, and programs read their downloads after such a free.
    beginRelease(call, process.handles, block->value.kind == MemoryMap::Kind::Device ? Proof::Yes : Proof::No);
  }
  process.hostMemory.setFreeing(address, true);
  call.onSuccess = [&process, address](Call& done) { process.memory.free(done, address); };
  call.onExit = [&process, address](Call&) { process.hostMemory.setFreeing(address, false); };
}

}  // namespace

void addMemoryCalls(CallTable& table) {
  table.onSuccess<cuMemAlloc_v2_args>([](Process& process, Call& call, auto& p) {
    allocate(process, call, {Kind::DEVICE, *p.dptr, p.bytesize});
    refuseIfMadeForDma(call);
  });
  table.onSuccess<cuMemAllocPitch_v2_args>([](Process& process, Call& call, auto& p) {
    allocate(process, call, {Kind::DEVICE, *p.dptr, *p.pPitch * p.Height, 0, *p.pPitch});
  });
  table.onSuccess<cuMemAllocManaged_args>([](Process& process, Call& call, auto& p) {
    allocate(process, call, {Kind::PINNED, *p.dptr, p.bytesize, p.flags, 0, true});
  });
  table.onSuccess<cuMemAllocHost_v2_args>([](Process& process, Call& call, auto& p) {
    allocate(process, call, {Kind::PINNED, addressOf(*p.pp), p.bytesize});
  });
  table.onSuccess<cuMemHostAlloc_args, cuMemHostAlloc_v2_args>([](Process& process, Call& call, auto& p) {
    allocate(process, call, {Kind::PINNED, addressOf(*p.pp), p.bytesize, p.Flags});
  });
  table.onSuccess<cuMemHostRegister_args, cuMemHostRegister_v2_args>([](Process& process, Call& call, auto& p) {
    if ((p.Flags & CU_MEMHOSTREGISTER_IOMEMORY) != 0) return call.refuse("it maps the memory of another device");
    allocate(process, call, {Kind::REGISTERED, addressOf(p.p), p.bytesize, p.Flags});
  });
  table.onSuccess<cuMemHostGetDevicePointer_v2_args>([](Process&, Call& call, auto& p) {
    if (*p.pdptr != addressOf(p.p)) call.refuse("the device sees this host memory at another address");
  });

  table.onSuccess<cuPointerSetAttribute_args>([](Process& process, Call& call, auto& p) {
    const bool isOn =
        p.attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && *static_cast<const std::uint8_t*>(p.value) != 0;
    if (isOn) process.syncMemops.notePointerAttribute(call);
    refuseIfMadeForDma(call);
  });

  table.atEntry<cuMemFree_v2_args>([](Process& process, Call& call, auto& p) { beginFree(process, call, p.dptr); });
  table.atEntry<cuMemFreeHost_args, cuMemHostUnregister_args>(
      [](Process& process, Call& call, auto& p) { beginFree(process, call, addressOf(p.p)); });

  table.atEntry<cuMemAllocAsync_args, cuMemAllocFromPoolAsync_args>([](Process& process, Call& call, auto& p) {
    const auto stream = process.work.takeTurn(call, p.hStream);
    if (!stream) return;
    call.onSuccess = [&process, address = p.dptr, size = p.bytesize, on = *stream](Call& done) {
      allocate(process, done, {Kind::POOL, *address, size}, on.context, on.id);
    };
  });
  table.onSuccess<cuMemAllocAsync_args, cuMemAllocFromPoolAsync_args>([](Process& process, Call& call, auto& p) {
    process.blocks.allocatedInStreamOrder(call, Range::sized(*p.dptr, p.bytesize));
  });
  table.atEntry<cuMemFreeAsync_args>([](Process& process, Call& call, auto& p) {
    process.blocks.freesInStreamOrder(call, p.dptr);
    const auto stream = process.work.takeTurn(call, p.hStream);
    if (!stream) return;
    call.announceRelease();
    call.onSuccess = [&process, address = p.dptr, id = stream->id](Call& done) {
      process.memory.free(done, address, id);
    };
  });

  table.onSuccess<cuMemPoolCreate_args>([](Process&, Call& call, auto& p) {
    const CUmemPoolProps& pool = *p.poolProps;
    if (pool.location.type != CU_MEM_LOCATION_TYPE_DEVICE || pool.allocType != CU_MEM_ALLOCATION_TYPE_PINNED) {
      call.refuse(kOtherPool);
    }
  });
  table.onSuccess<cuMemGetDefaultMemPool_args, cuMemGetMemPool_args>([](Process&, Call& call, auto& p) {
    if (p.location->type != CU_MEM_LOCATION_TYPE_DEVICE || p.type != CU_MEM_ALLOCATION_TYPE_PINNED) {
      call.refuse(kOtherPool);
    }
  });
}

}  // namespace rewarp
