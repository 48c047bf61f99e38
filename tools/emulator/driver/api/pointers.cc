#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

// Null for ordinary host memory, and for reserved addresses with nothing behind them.
const AddressSpace::Entry* blockAt(CUdeviceptr address) {
  const AddressSpace::Entry* block = state().memory.find(address);
  const bool isBare = block != nullptr && block->value.kind == AddressSpace::Kind::Reserved &&
                      state().memory.mappings.find(address) == nullptr;
  return isBare ? nullptr : block;
}

// An address that CUDA does not know has zeros, and no device.
void givePointerAttribute(CUpointer_attribute attribute, CUdeviceptr address, void* into) {
  require(into != nullptr);
  const AddressSpace::Entry* block = blockAt(address);
  const bool known = block != nullptr;
  const bool managed = state().memory.isManaged(address);
  const bool hostReaches = known && !onDevice(block->value.kind);
  const auto give = [&](auto value) { std::memcpy(into, &value, sizeof value); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return give(known ? addressOf(block->value.owner) : 0);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(!known ? CUmemorytype{} : hostReaches && !managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return give(known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return give(hostReaches ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return give(managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return give(known && block->value.syncsMemops ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(known ? block->value.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return give(known ? block->range.begin : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return give(known ? block->range.size() : 0);
    default:
      fail(Status::CannotRun, "the emulated driver lacks pointer attribute {}", static_cast<int>(attribute));
  }
}

}  // namespace

extern "C" {

CUresult cuPointerGetAttribute(void* into, CUpointer_attribute attribute, CUdeviceptr address) {
  return api([&] {
    require(blockAt(address) != nullptr);
    givePointerAttribute(attribute, address, into);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** into, CUdeviceptr address) {
  return api([&] {
    for (unsigned i = 0; i < count; ++i)
      givePointerAttribute(listAt(attributes, count)[i], address, listAt(into, count)[i]);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return api([&] {
    require(value != nullptr && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    // A byte is enough to tell, and programs pass a bool as well as the unsigned that the reference names.
    state().memory.set(at(blockAt(address)), &AddressSpace::Block::syncsMemops,
                       *static_cast<const std::uint8_t*>(value) != 0);
    record(cuPointerSetAttribute_args{value, attribute, address});
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  return api([&] {
    const AddressSpace::Entry* block = blockAt(address);
    require(block != nullptr, CUDA_ERROR_NOT_FOUND);
    offer(base, block->range.begin);
    offer(size, block->range.size());
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
