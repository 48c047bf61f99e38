// Memory that processes share. Their events are with the other events.
#include "replayer/simulator/machine/grid.h"
#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

using Block = AddressSpace::Block;

void moveInto(const std::shared_ptr<SharedObject>& shared, Range range, bool keepsBytes) {
  executor().sharedObjects().addMemory(shared);
  executor().withDevice([&](cpu::Device& device) {
    cpu::Memory& memory = device.machine().memory;
    if (keepsBytes) std::memcpy(shared->bytes(), memory.find(range.begin).bytes, range.size());
    memory.map(range, {shared, shared->bytes()}, "allocation");
  });
}

}  // namespace

extern "C" {

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return api([&] {
    const AddressSpace::Entry& entry = at(state().memory.find(address));
    require(handle != nullptr && entry.value.kind == AddressSpace::Kind::Device);
    if (!entry.value.shared) {
      state().memory.set(entry, &Block::shared, SharedObject::create(entry.range.size()));
      moveInto(entry.value.shared, entry.range, true);
    }
    *handle = std::bit_cast<CUipcMemHandle>(entry.value.shared->handle());
    record(cuIpcGetMemHandle_args{handle, address});
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return api([&] {
    const auto shared = SharedObject::open(std::bit_cast<SharedObject::Handle>(handle));
    require(address != nullptr && shared->size() > 0);
    for (const AddressSpace::Entry& entry : state().memory.all()) {
      if (!entry.value.shared || entry.value.shared->id() != shared->id()) continue;
      state().memory.set(entry, &Block::opens, entry.value.opens + 1);
      *address = entry.range.begin;
      return record(cuIpcOpenMemHandle_v2_args{address, handle, flags});
    }
    *address = state().memory.allocate(
        shared->size(), {.kind = AddressSpace::Kind::Imported, .owner = &currentContext(), .shared = shared});
    record(cuIpcOpenMemHandle_v2_args{address, handle, flags});
    moveInto(shared, Range::sized(*address, shared->size()), false);
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return api([&] {
    require(state().memory.startsAt(address, {AddressSpace::Kind::Imported}));
    const AddressSpace::Entry& entry = at(state().memory.find(address));
    const unsigned left = entry.value.opens - 1;
    state().memory.set(entry, &Block::opens, left);
    record(cuIpcCloseMemHandle_args{address});
    if (left == 0) state().memory.release(address);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
