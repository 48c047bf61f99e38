#include "replayer/core/program.h"

#include "tests/support.h"

namespace rewarp {
namespace {

TEST(RecordedDevice, IsTheOneThatGotTheFirstLaunch) {
  for (const std::uint32_t ordinal : {0, 1, 2}) {
    Script script;
    constexpr std::uint32_t kOwnStream = 6;
    script.work(Script::kLeft, [](auto work) { work.setNothing(); });
    script.add([&](auto op) {
      op.initContextCreate().setId(2);
      op.getContextCreate().setDevice(ordinal);
    });
    script.add([&](auto op) {
      op.initStreamCreate().setId(kOwnStream);
      op.getStreamCreate().setContext(2);
    });
    script.launch(kOwnStream);
    script.launch(Script::kLeft);

    Draft<schema::Header> header;
    auto devices = header.root().initDevices(3);
    for (unsigned i = 0; i < devices.size(); ++i) devices[i].setMultiprocessors(10 + i);
    const ScratchFile file;
    script.writeTo(file, header.reader());
    EXPECT_EQ(recordedDevice(TraceReader(file.path())).getMultiprocessors(), 10 + ordinal);
  }
}

}  // namespace
}  // namespace rewarp
