#pragma once

#include "replayer/simulator/device.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

// A device with one module and one buffer of zeros, whose address is each of a kernel's first parameters.
class TestDevice {
 public:
  static constexpr std::uint64_t kBuffer = 0x7f0000000000;
  static constexpr std::uint64_t kBufferBytes = 4096;

  struct Shape {
    std::uint32_t blocks = 1;
    std::uint32_t threads = 32;
    std::optional<std::uint64_t> seed{};
    std::uint32_t sharedBytes = 0;
    Observation* seen = nullptr;  // watches it for races, and notes its footprint
    MemoryTiming memory{};
  };

  explicit TestDevice(ByteView image, std::uint64_t residentBlocks = 8, std::uint64_t shadowBytes = kMiB,
                      bool watched = false)
      : module(std::make_shared<Module>(std::vector{image}, 90, watched ? Decoding::Watched : Decoding::Plain)),
        device({{}, residentBlocks, false, [this](std::string_view text) { printed += text; }, nullptr, shadowBytes}) {
    device.loadModule(1, module);
    Draft<Work> work;
    work.root().initAllocate().setAddress(kBuffer);
    work.root().getAllocate().setSize(kBufferBytes);
    device.start(0, work.reader());
  }

  WorkId launch(const std::string& kernel, const Shape& shape) {
    Draft<Operation> op;
    op.root().initFunction().setId(++launches_);
    op.root().getFunction().setModule(1);
    op.root().getFunction().setName({kernel.data(), kernel.size()});
    device.apply(op.reader());
    Draft<Work> work;
    auto launch = work.root().initLaunch();
    launch.setFunction(launches_);
    setDim3(launch.initGrid(), shape.blocks, 1, 1);
    setDim3(launch.initBlock(), shape.threads, 1, 1);
    launch.setSharedBytes(shape.sharedBytes);
    launch.setParameters(asData(bytesOf(std::array{kBuffer, kBuffer, kBuffer, kBuffer})));
    const Watch watch = shape.seen == nullptr
                            ? Watch()
                            : Watch{.footprint = Watch::Grain::Exact, .threadRaces = true, .undefinedUses = true};
    device.start(launches_, work.reader(), {},
                 {.threads = shape.seed ? shuffledThreads(*shape.seed) : nullptr,
                  .watch = watch,
                  .seen = shape.seen,
                  .memory = shape.memory});
    return launches_;
  }

  // False if something is still running after that many rounds.
  bool finish(std::uint64_t rounds = 100'000) {
    for (; device.anyRunning() && rounds > 0; --rounds) device.advance();
    return !device.anyRunning();
  }

  void clear() {
    const Window buffer = device.machine().memory.find(kBuffer);
    std::fill_n(buffer.bytes, buffer.size, 0);
  }

  std::vector<std::uint32_t> words(std::size_t count) {
    Draft<schema::Copy> copy;
    copy.root().initFrom().setAddress(kBuffer);
    copy.root().initExtent().setWidth(count * sizeof(std::uint32_t));
    std::vector<std::uint32_t> values(count);
    device.read(copy.reader().getFrom(), copy.reader().getExtent(),
                [&](ByteView bytes) { std::memcpy(values.data(), bytes.data(), bytes.size()); });
    return values;
  }

  std::shared_ptr<const Module> module;
  std::string printed;
  Device device;

 private:
  std::uint32_t launches_ = 0;
};

}  // namespace rewarp::cpu
