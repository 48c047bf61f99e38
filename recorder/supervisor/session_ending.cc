// How a session's trace is sealed, and what the user is told of that.
#include <fmt/format.h>
#include <sys/wait.h>

#include "format/base/words.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "recorder/supervisor/sealing.h"
#include "recorder/supervisor/session.h"

namespace rewarp {

void Session::describeEnding(std::optional<int> waitStatus, schema::Ending::Builder ending) {
  using Kind = schema::Ending::Kind;
  const RingControl& control = ring_->control();
  const auto set = [&](Kind kind, int code) {
    ending.setKind(kind);
    ending.setCode(code);
  };
  ending.setLaunches(trace_->summary().launches);
  ending.setEndedUnixNs(unixNanoseconds());
  if (hung_) {
    set(Kind::HANG, 0);
    if (ending.getIdleTimeoutNs() == 0) ending.setHangTimeoutNs(control.options.hangTimeout.count());
  } else if (trace_->fault() != 0 && !writeFailed_) {
    set(Kind::FAULT, trace_->fault());
  } else if (endedEarly()) {
    return ending.setReason(endReason_.empty() ? "the recording was stopped while the process ran" : endReason_);
  } else if (control.hung) {
    set(Kind::HANG, 0);
  } else if (waitStatus) {
    WIFSIGNALED(*waitStatus) ? set(Kind::SIGNAL, WTERMSIG(*waitStatus)) : set(Kind::EXIT, WEXITSTATUS(*waitStatus));
  } else if (control.fatalSignal != 0) {
    set(Kind::SIGNAL, control.fatalSignal);
  } else if (control.exited) {
    set(Kind::EXIT, control.exitStatus);
  } else {
    ending.setReason("the process was killed or ran another program; only its parent knows which. No call is missing");
  }
  if (!waits_ && (ending.getKind() != Kind::EXIT || ending.getCode() != 0)) trace_->describeWaits(ending);

  std::vector<const RingControl::LastCall*> open;
  for (const auto& slot : control.lastCalls) {
    if (slot.call != 0 && slot.isOpen) open.push_back(&slot);
  }
  auto calls = ending.initOpenCalls(open.size());
  for (unsigned i = 0; i < open.size(); ++i) {
    calls[i].setThread(open[i]->thread);
    calls[i].setCall(trace_->notes().callName(open[i]->call));
    calls[i].setEntry(trace_->stamps().roundedEntry(open[i]->thread, open[i]->entry));
  }
}

void Session::sealWhole(std::optional<int> waitStatus) {
  Window& window = trace_->window();
  std::optional<LatestSnapshot> latest = window.close();
  Draft<schema::Ending> ending(waits_.value_or(Owned<schema::Ending>()).get());
  describeEnding(waitStatus, ending.root());
  const std::string leftOut = sealTrace(window.file().writer, trace_->notes(), ending.root(), std::move(latest),
                                        ring_->control().options.windowBytes);
  if (!leftOut.empty()) report_(fmt::format("{} is without its latest snapshot: {}", path_, leftOut));
  reportSealed(ending.reader());
}

bool Session::sealStart(std::optional<int> waitStatus) {
  Draft<schema::Ending> ending;
  describeEnding(waitStatus, ending.root());
  TraceWriter& writer = trace_->window().file().writer;
  if (!writer.sealShort(ending.reader())) return false;
  report_(fmt::format("{} holds the start of the run ({})", path_, formatBytes(writer.size())));
  return true;
}

void Session::settleOlderTrace(bool isWritten) {
  const OlderTrace older = std::exchange(older_, std::nullopt).value();
  if (!isWritten) {
    older.restore();
    report_(fmt::format("{} is not written{}{}", path_,
                        writeFailed_ ? "" : ": the part of the run to record never began",
                        older.keptAs().empty() ? "" : ". The older file of that name stays"));
  } else if (!writeFailed_ && !libraryFailed_) {
    older.remove();
  } else if (!older.keptAs().empty()) {
    report_("the older file of that name is kept as " + older.keptAs());
  }
}

void Session::seal(std::optional<int> waitStatus) {
  bool isWritten = false;
  if (trace_) {
    if (!writeFailed_) guarded([&] { sealWhole(waitStatus); });
    trace_->window().giveUp();
    isWritten = trace_->window().hasStarted() && (!writeFailed_ || sealStart(waitStatus));
  }
  if (isWritten && access(path_.c_str(), F_OK) != 0)
    report_(fmt::format("but {} was moved or removed while it was being written", path_));
  isLost_ = writeFailed_ && !isWritten;
  if (!older_) return;
  copying_ = {};
  if (isWritten) names_.noteRank(path_, header_.get(), rankOf(header_.get(), trace_->communicators()));
  trace_.reset();
  ring_.reset();
  settleOlderTrace(isWritten);
  names_.release(path_);
}

void Session::reportSealed(schema::Ending::Reader ending) {
  using Kind = schema::Ending::Kind;
  // Each process has a session of its own, and their lines must not mingle.
  static std::mutex oneAtATime;
  const std::lock_guard lock(oneAtATime);
  if (ending.getIdleTimeoutNs() != 0) {
    report_(fmt::format("process {} hangs: the job has given the device no work for {:g} s", process_,
                        static_cast<double>(ending.getIdleTimeoutNs()) / std::nano::den));
  } else if (hung_) {
    report_(fmt::format("process {} hangs: its device has finished nothing for {:g} s", process_,
                        static_cast<double>(ending.getHangTimeoutNs()) / std::nano::den));
  } else if (ending.getKind() == Kind::FAULT) {
    report_(fmt::format("process {} had a {}", process_, rewarp::describeEnding(ending)));
  }
  if (ending.getKind() == Kind::HANG || ending.getKind() == Kind::FAULT) {
    for (const std::string& line : describeWaits(ending)) report_("  " + line);
  }
  if (!trace_->window().hasStarted()) return;
  const Summary& summary = trace_->summary();
  const Window::File& file = trace_->window().file();
  const bool startsLate = file.header.get().getFirstOperation() > 1;
  report_(fmt::format("wrote {}: {}, {}, {}{}", path_, counted(file.operations, "operation"),
                      counted(summary.launches - file.launchesBefore, "launch", "launches"),
                      formatBytes(file.writer.size()),
                      startsLate ? fmt::format(", from a snapshot after launch {}", file.launchesBefore) : ""));
  for (const std::string& remark : trace_->notes().remarks()) report_(remark);
  for (const auto& [call, unsupported] : summary.unsupported) {
    report_(fmt::format("unsupported: {} (operation {}, {} in all): {}. Replay stops at the first such call",
                        trace_->notes().callName(call), unsupported.first, unsupported.count, unsupported.reason));
  }
}

}  // namespace rewarp
