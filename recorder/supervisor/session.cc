#include "recorder/supervisor/session.h"

#include <csignal>

#include <fmt/format.h>
#include "format/model/endings.h"
#include "format/model/names.h"
#include "recorder/supervisor/sealing.h"
#include "recorder/supervisor/thread_stacks.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kRingBytes = 64 * kMiB;
constexpr std::uint64_t kBacklogBytes = 64 * kMiB;
// The most that a killed supervisor loses.
constexpr auto kFlushInterval = std::chrono::milliseconds(250);

// What is in the ring when a snapshot is asked for still goes to the old file.
std::uint64_t ringBytesFor(const RecordingOptions& options) {
  return options.windowBytes == 0 ? kRingBytes : std::clamp(options.windowBytes / 16, 64 * kKiB, kRingBytes);
}

bool needsFile(const RecordHead& head, ByteView bytes) {
  if (head.kind != RecordKind::Operation) return head.kind == RecordKind::StagingWanted;
  const auto op = decodeMessage<Operation>(bytes);
  return op.get().isWork() && op.get().getStream() != 0;
}

}  // namespace

Session::Session(Descriptor socket, pid_t process, const RecordingOptions& options, TraceNames& names, Report report)
    : socket_(std::move(socket)),
      process_(process),
      ring_(new Ring(Ring::create(ringBytesFor(options)))),
      names_(names),
      report_(std::move(report)),
      stalls_(ring_->control()) {
  ring_->control().options = options;
  const int id = ring_->id();
  checkErrno(send(socket_.get(), &id, sizeof id, MSG_NOSIGNAL) == sizeof id, "cannot answer");
}

void Session::guarded(const std::function<void()>& writes) {
  try {
    writes();
  } catch (const std::exception& error) {
    writeFailed_ = true;
    endReason_ = error.what();
    report_(fmt::format("{}: {}. The recording ends here; the program is not affected", path_, endReason_));
  }
}

void Session::drain() {
  guarded([&] {
    while (endReason_.empty() && readRecord()) tick();
    if (trace_) trace_->window().flush();
  });
  hung_ =
      hung_ || (waits_ && endReason_.empty() && trace_->fault() == 0);  // the process died while it saved its memory
  ring_->control().stopped = true;
}

bool Session::whileEmpty() {
  tick();
  if (saveRequested_) startCopy();
  return watchForHang() && !stopRequested_ && peerStays(socket_.get(), 1000);
}

void Session::tick() {
  // A busy process never lets the ring run empty by itself.
  if (stopRequested_ || (haltRequested_ && !waits_ && ring_->control().written > ring_->control().consumed + kMiB)) {
    ring_->control().stopped = true;
  }
  if (!trace_) return;
  if (!waits_) trace_->window().tick();
  const auto now = std::chrono::steady_clock::now();
  if (now - lastFlush_ < kFlushInterval) return;
  lastFlush_ = now;
  trace_->window().flush();
  trace_->pending().askProgress();
  const std::uint64_t cap = ring_->control().options.windowBytes;
  if (cap != 0 && trace_->window().snapshotBytes() > cap / 4 * 3 && !std::exchange(toldOfCap_, true)) {
    report_(fmt::format("{}: a snapshot alone takes {}, so the trace will pass --window-size", path_,
                        formatBytes(trace_->window().snapshotBytes())));
  }
}

// The copy that saves memory also tells a fault, of which the program has not heard yet, from a hang.
bool Session::watchForHang() {
  const std::chrono::nanoseconds timeout = ring_->control().options.hangTimeout;
  if (timeout.count() == 0 || !endReason_.empty() || hung_) return !hung_ && endReason_.empty();
  const bool watches = trace_ && trace_->fault() == 0;
  if (watches && waits_) {
    hung_ = !stalls_.awaitsMemory() && ring_->control().written == ring_->control().consumed;
    return !hung_;
  }
  const bool halts = haltRequested_;
  // The ranks of one job stall within moments of each other.
  const bool stalled = watches && stalls_.measure(trace_->pending()) >= (halts ? timeout / 2 : timeout);
  if (trace_ && (stalled || halts)) {
    Draft<schema::Ending> ending;
    trace_->describeWaits(ending.root(), sampleThreads(process_),
                          stalled ? stalls_.stuckThreads() : std::set<std::uint32_t>());
    waits_.emplace(ending.reader());
  }
  if (stalled) stalls_.askForMemory(trace_->pending());
  if (halts && !stalled) endReason_ = "another process of the job hung";
  return endReason_.empty();
}

void Session::startCopy() {
  if (copying_.valid() && copying_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  if (trace_ && !trace_->window().hasItsName()) return;
  saveRequested_ = false;
  if (!trace_ || !trace_->window().hasStarted())
    return report_(fmt::format("process {} has nothing to save yet", process_));
  Draft<schema::Ending> ending;
  trace_->describeWaits(ending.root(), sampleThreads(process_));
  ending.root().setReason("saved on demand while the process ran");
  ending.root().setLaunches(trace_->summary().launches);
  const std::string path = TraceNames::nameOfCopy(path_);
  copying_ =
      std::async(std::launch::async,
                 [this, path, copy = prepareCopy(trace_->window().file(), trace_->notes(), ending.reader(), path)] {
                   try {
                     copy();
                     report_("saved " + path);
                   } catch (const std::exception& error) {
                     report_(fmt::format("{} is not saved: {}", path, error.what()));
                   }
                 });
}

bool Session::readRecord() {
  const Ring::Wait wait = [this] { return whileEmpty(); };
  RecordHead head;
  if (!ring_->read({reinterpret_cast<std::uint8_t*>(&head), sizeof head}, wait)) return false;
  if (head.kind != RecordKind::Payload && head.size > kMaxChunkBytes) throw std::length_error("a record is too large");
  for (std::uint64_t left = head.size; left > 0; left -= buffer_.size()) {
    buffer_.resize(head.kind == RecordKind::Payload ? std::min(left, kBlobBytes) : left);
    if (!ring_->read(buffer_, wait)) return false;
    take(head, buffer_);
  }
  return true;
}

void Session::take(const RecordHead& head, ByteView bytes) {
  hasOperations_ |= head.kind == RecordKind::Operation;
  if (head.kind == RecordKind::Header) {
    header_ = decodeMessage<schema::Header>(bytes);
  } else if (head.kind == RecordKind::Failure) {
    endReason_.assign(bytes.begin(), bytes.end());
    libraryFailed_ = true;
    report_(
        fmt::format("process {} is not recorded{}: {}", header_.get().getPid(), trace_ ? " further" : "", endReason_));
  } else if (head.kind == RecordKind::Notice) {
    report_(fmt::format("process {}: {}", process_, std::string(bytes.begin(), bytes.end())));
  } else if (head.kind == RecordKind::Stop) {
    endReason_.assign(bytes.begin(), bytes.end());
  } else if (trace_) {
    trace_->add(head, bytes);
  } else {
    backlog_.push_back({head, {bytes.begin(), bytes.end()}});
    backlogBytes_ += sizeof(Record) + bytes.size();
    if (needsFile(head, bytes) || backlogBytes_ > kBacklogBytes) open();
  }
}

void Session::open() {
  path_ = names_.claim(header_.get());
  trace_ = std::make_unique<TraceBuilder>(path_, header_.get(), ring_->control());
  for (const Record& record : std::exchange(backlog_, {})) trace_->add(record.head, record.bytes);
}

void Session::keepAnyway() {
  guarded([&] { open(); });
}

void Session::killProcess() const {
  if (peerStays(socket_.get(), 0)) kill(process_, SIGKILL);
}

void Session::describeEnding(std::optional<int> waitStatus, schema::Ending::Builder ending) {
  using Kind = schema::Ending::Kind;
  const RingControl& control = ring_->control();
  const auto set = [&](Kind kind, int code) {
    ending.setKind(kind);
    ending.setCode(code);
  };
  ending.setLaunches(trace_->summary().launches);
  if (hung_) {
    set(Kind::HANG, 0);
    ending.setHangTimeoutNs(control.options.hangTimeout.count());
  } else if (trace_->fault() != 0 && !writeFailed_) {
    set(Kind::FAULT, trace_->fault());
  } else if (endedEarly()) {
    return ending.setReason(endReason_.empty() ? "the recording was stopped while the process ran" : endReason_);
  } else if (control.hung) {
    set(Kind::HANG, 0);
  } else if (waitStatus) {
    WIFSIGNALED(*waitStatus) ? set(Kind::SIGNAL, WTERMSIG(*waitStatus)) : set(Kind::EXIT, WEXITSTATUS(*waitStatus));
  } else if (control.exited) {
    set(Kind::EXIT, control.exitStatus);
  } else {
    ending.setReason("the process ended by a signal, _exit or exec; only its parent knows which. No call is missing");
  }
  if (!waits_ && (ending.getKind() != Kind::EXIT || ending.getCode() != 0)) trace_->describeWaits(ending);

  std::vector<const RingControl::OpenCall*> open;
  for (const auto& slot : control.openCalls) {
    if (slot.call != 0) open.push_back(&slot);
  }
  auto calls = ending.initOpenCalls(open.size());
  for (unsigned i = 0; i < open.size(); ++i) {
    calls[i].setThread(open[i]->thread);
    calls[i].setCall(trace_->notes().callName(open[i]->call));
    calls[i].setEntry(open[i]->entry);
  }
}

void Session::seal(std::optional<int> waitStatus) {
  if (!trace_) return;
  Window& window = trace_->window();
  if (!writeFailed_) {
    guarded([&] {
      window.close();
      Draft<schema::Ending> ending(waits_.value_or(Owned<schema::Ending>()).get());
      describeEnding(waitStatus, ending.root());
      sealTrace(window.file().writer, trace_->notes(), ending.root());
      reportSealed(ending.reader());
    });
  }
  window.giveUp();
  if (!window.hasStarted()) {
    unlink(window.file().path.c_str());
    report_(
        fmt::format("{} is not written{}", path_, writeFailed_ ? "" : ": the part of the run to record never began"));
  } else if (writeFailed_) {
    Draft<schema::Ending> ending;
    describeEnding(waitStatus, ending.root());
    TraceWriter& writer = window.file().writer;
    report_(writer.sealShort(ending.reader())
                ? fmt::format("{} holds the start of the run ({})", path_, formatBytes(writer.size()))
                : fmt::format("{} could not be finished", path_));
  }
  copying_ = {};
  trace_.reset();
  ring_.reset();
}

void Session::reportSealed(schema::Ending::Reader ending) {
  using Kind = schema::Ending::Kind;
  if (hung_) {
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
  report_(fmt::format("wrote {}: {} operations, {} launches, {}{}", path_, file.operations,
                      summary.launches - file.launchesBefore, formatBytes(file.writer.size()),
                      startsLate ? fmt::format(", from a snapshot after launch {}", file.launchesBefore) : ""));
  for (const auto& [call, unsupported] : summary.unsupported) {
    report_(fmt::format("unsupported: {} (operation {}, {} in all): {}. Replay stops at the first such call",
                        trace_->notes().callName(call), unsupported.first, unsupported.count, unsupported.reason));
  }
}

}  // namespace rewarp
