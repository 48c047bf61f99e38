// What processes share: by CUDA IPC, or by exported handles of virtual memory and pools. A handle is the same bytes in
// both processes, so their hash joins the two traces. A file descriptor is not, and gets a tag instead.
#include "format/base/hash.h"
#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/descriptor_tags.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

using Share = schema::Share;

constexpr const char* kUnknownMemory = "it shares memory that the recorder did not see allocated";

enum class Side : std::uint8_t { Exports, Imports };

void emitShare(Process& process, Call& call, std::uint64_t key, Side side, Share::Which kind, std::uint64_t object) {
  call.thread.emit([&](auto op) {
    auto share = op.initWork().initShare();
    share.setKey(key);
    share.setImports(side == Side::Imports);
    if (kind == Share::ALLOCATION) share.setAllocation(object);
    if (kind == Share::EVENT) share.setEvent(static_cast<std::uint32_t>(object));
    if (kind == Share::PHYSICAL) share.setPhysical(static_cast<std::uint32_t>(object));
  });
  process.snapshots.noteSharing();
}

template <class Handle>
std::uint64_t keyOf(const Handle& handle) {
  return hash64(bytesOf(handle));
}

void exportMemory(Process& process, Call& call, std::uint64_t key, std::uint64_t address) {
  const auto* block = process.memory.find(address);
  if (block == nullptr) return call.refuse(kUnknownMemory);
  emitShare(process, call, key, Side::Exports, Share::ALLOCATION, block->range.begin);
}

// False if it is refused.
bool importMemory(Process& process, Call& call, std::uint64_t key, std::uint64_t address,
                  schema::Allocation::Kind kind) {
  CUdeviceptr base = 0;
  std::size_t size = 0;
  if (!call.ask(&Driver::cuMemGetAddressRange_v2, &base, &size, address)) {
    call.refuse("the driver does not tell the size of the memory that it opens");
    return false;
  }
  const Handles::Context context = process.handles.context(call, call.context);
  Draft<schema::Allocation> allocation;
  allocation.root().setKind(kind);
  allocation.root().setAddress(address);
  allocation.root().setSize(base + size - address);
  allocation.root().setDevice(context.device);
  process.memory.allocate(call, allocation.reader(), context.id);
  emitShare(process, call, key, Side::Imports, Share::ALLOCATION, address);
  return true;
}

// To open a handle again gives the same address, and only the last close ends the mapping.
void openMemory(Process& process, Call& call, const cuIpcOpenMemHandle_v2_args& p) {
  if (process.memory.opensOfImports.contains(*p.pdptr) ||
      importMemory(process, call, keyOf(p.handle), *p.pdptr, schema::Allocation::Kind::DEVICE))
    ++process.memory.opensOfImports[*p.pdptr];
}

void exportPhysical(Process& process, Call& call, const cuMemExportToShareableHandle_args& p) {
  const std::uint32_t physical = process.handles.physicals.find(p.handle);
  if (physical == 0) return call.refuse(kUnknownMemory);
  const std::optional<std::uint64_t> key = p.handleType == CU_MEM_HANDLE_TYPE_FABRIC
                                               ? keyOf(*static_cast<const CUmemFabricHandle*>(p.shareableHandle))
                                               : tagDescriptor(*static_cast<const int*>(p.shareableHandle));
  if (!key) return call.refuse("this system has no locks by which to follow its descriptor to another process");
  emitShare(process, call, *key, Side::Exports, Share::PHYSICAL, physical);
}

void importPhysical(Process& process, Call& call, const cuMemImportFromShareableHandle_args& p) {
  const std::optional<std::uint64_t> key = p.shHandleType == CU_MEM_HANDLE_TYPE_FABRIC
                                               ? keyOf(*static_cast<const CUmemFabricHandle*>(p.osHandle))
                                               : tagOf(static_cast<int>(addressOf(p.osHandle)));
  if (!key) return call.refuse("its descriptor was not exported by a process that is recorded");
  emitShare(process, call, *key, Side::Imports, Share::PHYSICAL, process.handles.physicals.add(call, *p.handle));
}

void beginClose(Process& process, Call& call, std::uint64_t address) {
  const auto open = process.memory.opensOfImports.find(address);
  if (open == process.memory.opensOfImports.end() || --open->second > 0) return;
  process.memory.opensOfImports.erase(open);
  beginRelease(call, process.handles, Proof::No);
  call.onSuccess = [&process, address](Call& done) { process.memory.free(done, address); };
}

}  // namespace

void addIpcCalls(CallTable& table) {
  table.onSuccess<cuIpcGetMemHandle_args>(
      [](Process& process, Call& call, auto& p) { exportMemory(process, call, keyOf(*p.pHandle), p.dptr); });
  table.onSuccess<cuIpcOpenMemHandle_v2_args>(
      [](Process& process, Call& call, auto& p) { openMemory(process, call, p); });
  table.atEntry<cuIpcCloseMemHandle_args>(
      [](Process& process, Call& call, auto& p) { beginClose(process, call, p.dptr); });
  table.onSuccess<cuIpcGetEventHandle_args>([](Process& process, Call& call, auto& p) {
    emitShare(process, call, keyOf(*p.pHandle), Side::Exports, Share::EVENT, process.handles.event(call, p.event));
  });
  table.onSuccess<cuIpcOpenEventHandle_args>([](Process& process, Call& call, auto& p) {
    const unsigned flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
    const std::uint32_t event = process.handles.createEvent(call, *p.phEvent, flags);
    emitShare(process, call, keyOf(p.handle), Side::Imports, Share::EVENT, event);
  });

  table.onSuccess<cuMemExportToShareableHandle_args>(
      [](Process& process, Call& call, auto& p) { exportPhysical(process, call, p); });
  table.onSuccess<cuMemImportFromShareableHandle_args>(
      [](Process& process, Call& call, auto& p) { importPhysical(process, call, p); });
  table.onSuccess<cuMemPoolExportPointer_args>(
      [](Process& process, Call& call, auto& p) { exportMemory(process, call, keyOf(*p.shareData_out), p.ptr); });
  table.onSuccess<cuMemPoolImportPointer_args>([](Process& process, Call& call, auto& p) {
    importMemory(process, call, keyOf(*p.shareData), *p.ptr_out, schema::Allocation::Kind::POOL);
  });
}

}  // namespace rewarp
