#include "tools/emulator/driver/emulated_access.h"

#include "format/model/memory_image.h"
#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

void visitDevice(const std::function<void(cpu::Device&)>& visit) {
  executor().withDevice(visit);
  if (const CUresult fault = stickyError(); fault != CUDA_SUCCESS) {
    throw DeviceAccess::Failure(fault, "a kernel has faulted");
  }
}

// What a stream has yet to allocate, or has freed already, reads as zero.
void readInto(cpu::Device& device, Range range, std::uint8_t* to) {
  if (!device.isAllocated(range)) {
    std::memset(to, 0, range.size());
    return;
  }
  Draft<schema::Copy> copy;
  copy.root().initFrom().setAddress(range.begin);
  copy.root().initExtent().setWidth(range.size());
  device.read(copy.reader().getFrom(), copy.reader().getExtent(), [&](ByteView piece) { to = copyBytes(piece, to); });
}

}  // namespace

bool EmulatedAccess::awaitIdle(CUcontext /*context*/, std::chrono::nanoseconds limit) {
  const bool idle = executor().awaitIdle(limit);
  visitDevice([](cpu::Device&) {});
  return idle;
}

Range EmulatedAccess::findVariable(CUcontext /*context*/, CodeHandle /*code*/, std::uint32_t module,
                                   const std::string& name) {
  Range found;
  visitDevice([&](cpu::Device& device) { found = device.findVariable(module, name); });
  return found;
}

void EmulatedAccess::hash(CUcontext /*context*/, std::span<Block> blocks) {
  visitDevice([&](cpu::Device& device) {
    for (Bytes bytes; Block & block : blocks) {
      bytes.resize(block.range.size());
      readInto(device, block.range, bytes.data());
      block = {block.range, hash128(bytes), isZero(bytes)};
    }
  });
}

void EmulatedAccess::download(CUcontext /*context*/, std::span<const Download> downloads) {
  visitDevice([&](cpu::Device& device) {
    for (const auto& [from, to] : downloads) readInto(device, from, to);
  });
}

DeviceAccess::ArrayContents EmulatedAccess::readArray(CUcontext /*context*/, CUarray /*array*/, std::uint32_t id) {
  Draft<schema::Extent> extent;
  Bytes bytes;
  visitDevice([&](cpu::Device& device) {
    const Region whole = device.wholeOfArray(id);
    whole.store(extent.root());
    bytes.resize(whole.size());
    readInto(device, whole.span(), bytes.data());
  });
  return {Owned<schema::Extent>(extent.reader()), std::move(bytes)};
}

}  // namespace rewarp::emulator
