#include "format/model/endings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "format/model/names.h"
#include "format/model/pending_work.h"
#include "format/model/python_frames.h"
#include "format/model/summary.h"

namespace rewarp {
namespace {

using ThreadStop = schema::Ending::ThreadStop;

std::string nameStreams(capnp::List<std::uint32_t>::Reader streams) {
  std::string names = streams.size() > 1 ? "streams " : "stream ";
  for (unsigned i = 0; i < streams.size(); ++i) names += fmt::format("{}{}", i > 0 ? ", " : "", streams[i]);
  return names;
}

std::string nameThread(schema::Ending::Reader ending, std::uint32_t osId) {
  for (const auto thread : ending.getThreads()) {
    if (thread.getOsId() == osId && thread.getThread() != 0) return fmt::format("thread {}", thread.getThread());
  }
  return fmt::format("OS thread {}", osId);
}

}  // namespace

schema::Frame::Reader ownFrameOf(capnp::List<schema::Frame>::Reader stack) {
  for (const auto frame : stack) {
    const std::string object = text(frame.getObject());
    const std::string function = demangle(text(frame.getFunction()));
    const auto isIn = [&](const char* part) { return object.find(part) != std::string::npos; };
    // Before 2.34 the file of glibc is named after its version, and its threads have a library of their own.
    if (isIn("/libc.so") || isIn("/libc-2.") || isIn("/libpthread")) continue;
    if (isIn("/libstdc++") || isIn("/librewarp-") || isIn("/libcuda") || isIn("/libnccl")) continue;
    if (text(frame.getFile()).find("/c++/") == std::string::npos && !function.starts_with("std::")) return frame;
  }
  return {};
}

std::string describeThread(schema::Ending::Reader ending, ThreadStop::Reader thread) {
  std::string line = nameThread(ending, thread.getOsId());
  if (thread.getProcess() != 0) line += fmt::format(" of child process {}", thread.getProcess());
  const std::string origin = explainOrigin(thread.getStack(), thread.getPython());
  if (thread.hasLastCall()) {
    line += fmt::format(" last called {}{}", text(thread.getLastCall()), origin.empty() ? "" : ", from " + origin);
  } else if (thread.hasCall()) {
    line += fmt::format(" {} {}{}", thread.getPolls() ? "polls with" : "is in", text(thread.getCall()),
                        origin.empty() ? "" : ", from " + origin);
  } else {
    const auto frame = ownFrameOf(thread.getStack());
    const std::string place = thread.getPython().size() > 0 ? origin : frame.hasObject() ? describeFrame(frame) : "";
    line += thread.getCallback() != 0 ? fmt::format(" is in the host callback of operation {}", thread.getCallback())
                                      : " is in no CUDA call";
    if (!place.empty()) line += ", at " + place;
  }
  if (thread.getAwaits().size() > 0) {
    line += fmt::format(", and waits for {}{}", nameStreams(thread.getAwaits()),
                        thread.getImplicit() ? ": the call implies a sync" : "");
  }
  if (thread.getLockHolder() != 0)
    line += fmt::format(", and waits for a mutex that {} holds", nameThread(ending, thread.getLockHolder()));
  return line;
}

Owned<schema::Ending> endingWithWaits(const TraceReader& trace) {
  Draft<schema::Ending> ending(trace.ending());
  const bool saysIt =
      trace.ending().getEndedUnixNs() != 0 || trace.ending().getLaunches() != 0 || trace.ending().hasStreams();
  if (saysIt) return Owned<schema::Ending>(trace.ending());
  Summary summary;
  PendingWork pending;
  trace.forEachOperation([&](RecordedOp& op) {
    summary.add(op.id, op.stamp, op.get());
    if (summary.lostPlaces == 0) pending.apply(std::move(op));
    return true;
  });
  ending.root().setLaunches(summary.launches);
  if (trace.ending().getKind() != schema::Ending::Kind::EXIT || trace.ending().getCode() != 0)
    pending.describe(ending.root(), trace, summary.objects(), {});
  return Owned<schema::Ending>(ending.reader());
}

std::string describeEnding(schema::Ending::Reader ending) {
  using Kind = schema::Ending::Kind;
  switch (ending.getKind()) {
    case Kind::EXIT:
      return fmt::format("exit with status {}", ending.getCode());
    case Kind::SIGNAL:
      return fmt::format("signal {} ({})", ending.getCode(), strsignal(ending.getCode()));
    case Kind::FAULT:
      return fmt::format("fault on the device (CUDA error {})", ending.getCode());
    case Kind::HANG:
      return "hang";
    default:
      return "cut: " + text(ending.getReason());
  }
}

std::string describeFirstWork(schema::Ending::StreamStop::Reader stream) {
  return fmt::format("operation {} ({}{}{})", stream.getFirst(), text(stream.getCall()), stream.hasKernel() ? " " : "",
                     briefName(text(stream.getKernel())));
}

std::vector<std::string> describeWaits(schema::Ending::Reader ending) {
  std::vector<std::uint32_t> holders;
  for (const auto thread : ending.getThreads()) holders.push_back(thread.getLockHolder());
  std::vector<std::string> lines;
  for (const auto thread : ending.getThreads()) {
    const bool runsUsersCode = !ownPythonFrames(thread.getPython()).empty();
    // With the device idle, the culprit is likely a thread that has nothing to do with CUDA.
    const bool isSuspect =
        ending.getIdleTimeoutNs() != 0 &&
        (thread.getPython().size() > 0 || thread.getLockHolder() != 0 || thread.getOsId() == thread.getProcess());
    if (thread.getThread() != 0 || runsUsersCode || isSuspect || std::ranges::count(holders, thread.getOsId()) > 0)
      lines.push_back(describeThread(ending, thread));
  }
  for (const auto stream : ending.getStreams()) {
    const std::string origin = explainOrigin(stream.getStack(), stream.getPython());
    std::string line = fmt::format("stream {} {} {}{}", stream.getStream(),
                                   ending.getExact() ? "has not finished" : "is not known to have finished",
                                   describeFirstWork(stream), origin.empty() ? "" : ", from " + origin);
    if (stream.getAwaits().size() > 0) line += ", which waits for " + nameStreams(stream.getAwaits());
    if (stream.getCount() > 1)
      line += fmt::format("; {} more follow, up to operation {}", stream.getCount() - 1, stream.getLast());
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace rewarp
