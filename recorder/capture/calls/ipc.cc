// CUDA IPC. A handle is the same bytes in both processes, so their hash joins the two traces.
#include "format/base/hash.h"
#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

template <class Handle>
void emitShare(Process& process, Call& call, const Handle& handle, bool imports, std::uint64_t object) {
  call.thread.emit([&](auto op) {
    auto share = op.initWork().initShare();
    share.setKey(hash64(bytesOf(handle)));
    share.setImports(imports);
    if constexpr (std::is_same_v<Handle, CUipcEventHandle>) {
      share.setEvent(static_cast<std::uint32_t>(object));
    } else {
      share.setAllocation(object);
    }
  });
  process.snapshots.noteSharing();
}

void exportMemory(Process& process, Call& call, const cuIpcGetMemHandle_args& p) {
  const auto* block = process.memory.find(p.dptr);
  if (block == nullptr) return call.refuse("it shares memory that the recorder did not see allocated");
  emitShare(process, call, *p.pHandle, false, block->range.begin);
}

// To open a handle again gives the same address, and only the last close ends the mapping.
void importMemory(Process& process, Call& call, const cuIpcOpenMemHandle_v2_args& p) {
  const std::uint64_t address = *p.pdptr;
  if (const auto open = process.memory.opensOfImports.find(address); open != process.memory.opensOfImports.end()) {
    ++open->second;
    return;
  }
  CUdeviceptr base = 0;
  std::size_t size = 0;
  if (!call.ask(&Driver::cuMemGetAddressRange_v2, &base, &size, address))
    return call.refuse("the driver does not tell the size of the memory that it opens");
  const Handles::Context context = process.handles.context(call, call.context);
  Draft<schema::Allocation> allocation;
  allocation.root().setAddress(address);
  allocation.root().setSize(base + size - address);
  allocation.root().setDevice(context.device);
  process.memory.allocate(call, allocation.reader(), context.id);
  process.memory.opensOfImports[address] = 1;
  emitShare(process, call, p.handle, true, address);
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
      [](Process& process, Call& call, auto& p) { exportMemory(process, call, p); });
  table.onSuccess<cuIpcOpenMemHandle_v2_args>(
      [](Process& process, Call& call, auto& p) { importMemory(process, call, p); });
  table.atEntry<cuIpcCloseMemHandle_args>(
      [](Process& process, Call& call, auto& p) { beginClose(process, call, p.dptr); });
  table.onSuccess<cuIpcGetEventHandle_args>([](Process& process, Call& call, auto& p) {
    emitShare(process, call, *p.pHandle, false, process.handles.event(call, p.event));
  });
  table.onSuccess<cuIpcOpenEventHandle_args>([](Process& process, Call& call, auto& p) {
    const unsigned flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
    emitShare(process, call, p.handle, true, process.handles.createEvent(call, *p.phEvent, flags));
  });
}

}  // namespace rewarp
