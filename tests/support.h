#pragma once

#include <gtest/gtest.h>

#include "format/base/error.h"
#include "format/container/trace_reader.h"
#include "format/container/trace_writer.h"
#include "tests/scratch_file.h"

namespace rewarp {

inline std::string frozenTrace(const std::string& name) { return REWARP_TESTS "/traces/v1/" + name + ".rwt"; }

// The message of the Status::BadFile that `body` must throw.
template <class Body>
std::string badFileMessage(Body body) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::BadFile) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return {};
}

// Writes down a program by hand. Streams 1 to 5 exist: the legacy one, two blocking ones and two that do not block.
class Script {
 public:
  static constexpr std::uint32_t kLegacy = 1, kBlocking = 2, kOtherBlocking = 3, kLeft = 4, kRight = 5;

  Script() {
    using Kind = schema::Stream::Kind;
    std::uint32_t id = 0;
    for (const Kind kind : {Kind::LEGACY, Kind::BLOCKING, Kind::BLOCKING, Kind::NON_BLOCKING, Kind::NON_BLOCKING}) {
      add([&](auto op) {
        op.initStreamCreate().setId(++id);
        op.getStreamCreate().setContext(1);
        op.getStreamCreate().setKind(kind);
      });
    }
    add([](auto op) { op.initFunction().setId(1); });
  }

  OpId add(const std::function<void(Operation::Builder)>& fill) {
    Draft<Operation> op;
    fill(op.root());
    const OpId id = operations.size() + 1;
    operations.push_back({id, {id, id}, Owned<Operation>(op.reader())});
    return id;
  }
  OpId work(std::uint32_t stream, const std::function<void(Work::Builder)>& fill) {
    return add([&](auto op) {
      op.setStream(stream);
      fill(op.initWork());
    });
  }
  OpId launch(std::uint32_t stream) {
    return work(stream, [](auto work) { work.initLaunch().setFunction(1); });
  }
  void record(std::uint32_t stream, std::uint32_t event) {
    work(stream, [&](auto work) { work.setEventRecord(event); });
  }
  void wait(std::uint32_t stream, std::uint32_t event) {
    work(stream, [&](auto work) { work.setEventWait(event); });
  }
  void sync(std::uint32_t stream, schema::Blocking blocking = schema::Blocking::GUARANTEED, int result = 0) {
    add([&](auto op) {
      op.initSync().setStream(stream);
      op.setBlocking(blocking);
    });
    add([&](auto op) {
      op.setReturned();
      op.setResult(result);
    });
  }

  void writeTo(const ScratchFile& file, schema::Header::Reader header = {}) const {
    TraceWriter writer(file.output(), header);
    for (const RecordedOp& op : operations) writer.addOperation(op.id, op.stamp, Draft<Operation>(op.get()).encode());
    writer.seal({});
  }

  std::vector<RecordedOp> operations;
};

}  // namespace rewarp
