#include "recorder/supervisor/session.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "format/model/names.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kRingBytes = 64 * kMiB;
constexpr std::uint64_t kBacklogBytes = 64 * kMiB;
// The most that a killed supervisor loses.
constexpr auto kFlushInterval = std::chrono::milliseconds(250);

bool givesDeviceWork(const RecordHead& head, ByteView bytes) {
  if (head.kind != RecordKind::Operation) return false;
  const auto op = decodeMessage<Operation>(bytes);
  return op.get().isWork() && op.get().getStream() != 0;
}

}  // namespace

Session::Session(Descriptor socket, const RecordingOptions& options, TraceNames& names, Report report)
    : socket_(std::move(socket)), ring_(new Ring(Ring::create(kRingBytes))), names_(names), report_(std::move(report)) {
  ring_->control().options = options;
  const int id = ring_->id();
  checkErrno(send(socket_.get(), &id, sizeof id, MSG_NOSIGNAL) == sizeof id, "cannot answer");
}

void Session::guarded(const std::function<void()>& writes) {
  try {
    writes();
  } catch (const std::exception& error) {
    writeFailed_ = true;
    failure_ = error.what();
    report_(fmt::format("{}: {}. The recording ends here; the program is not affected", path_, failure_));
  }
}

void Session::drain() {
  guarded([&] {
    while (failure_.empty() && readRecord()) flushIfDue();
    if (trace_) trace_->writer().flush();
  });
  ring_->control().stopped = true;
}

bool Session::whileEmpty() {
  flushIfDue();
  return !stopRequested_ && peerStays(socket_.get(), 1000);
}

void Session::flushIfDue() {
  const auto now = std::chrono::steady_clock::now();
  if (stopRequested_) ring_->control().stopped = true;
  if (!trace_ || now - lastFlush_ < kFlushInterval) return;
  trace_->writer().flush();
  lastFlush_ = now;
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
    failure_.assign(bytes.begin(), bytes.end());
    libraryFailed_ = true;
    report_(
        fmt::format("process {} is not recorded{}: {}", header_.get().getPid(), trace_ ? " further" : "", failure_));
  } else if (trace_) {
    trace_->add(head, bytes);
  } else {
    backlog_.push_back({head, {bytes.begin(), bytes.end()}});
    backlogBytes_ += sizeof(Record) + bytes.size();
    if (givesDeviceWork(head, bytes) || backlogBytes_ > kBacklogBytes) open();
  }
}

void Session::open() {
  path_ = names_.claim(header_.get());
  trace_ = std::make_unique<TraceBuilder>(std::make_unique<PrivateFile>(path_), header_.get());
  for (const Record& record : std::exchange(backlog_, {})) trace_->add(record.head, record.bytes);
}

void Session::keepAnyway() {
  guarded([&] { open(); });
}

void Session::describeEnding(std::optional<int> waitStatus, schema::Ending::Builder ending) const {
  using Kind = schema::Ending::Kind;
  const RingControl& control = ring_->control();
  const auto set = [&](Kind kind, int code) {
    ending.setKind(kind);
    ending.setCode(code);
  };
  if (endedEarly()) {
    ending.setReason(failure_.empty() ? "the recording was stopped while the process ran" : failure_);
    return;
  }
  if (trace_->fault() != 0) {
    set(Kind::FAULT, trace_->fault());
  } else if (control.hung) {
    set(Kind::HANG, 0);
  } else if (waitStatus) {
    WIFSIGNALED(*waitStatus) ? set(Kind::SIGNAL, WTERMSIG(*waitStatus)) : set(Kind::EXIT, WEXITSTATUS(*waitStatus));
  } else if (control.exited) {
    set(Kind::EXIT, control.exitStatus);
  } else {
    ending.setReason("the process ended by a signal, _exit or exec; only its parent knows which. No call is missing");
  }

  std::vector<const RingControl::OpenCall*> open;
  for (const auto& slot : control.openCalls) {
    if (slot.call != 0) open.push_back(&slot);
  }
  auto calls = ending.initOpenCalls(open.size());
  for (unsigned i = 0; i < open.size(); ++i) {
    calls[i].setThread(open[i]->thread);
    calls[i].setCall(trace_->callName(open[i]->call));
    calls[i].setEntry(open[i]->entry);
  }
}

void Session::seal(std::optional<int> waitStatus) {
  if (!trace_) return;
  if (!writeFailed_) {
    guarded([&] {
      Draft<schema::Ending> ending;
      describeEnding(waitStatus, ending.root());
      trace_->nameSites();
      trace_->writer().seal(ending.reader());
      reportSealed();
    });
  }
  if (writeFailed_) {
    Draft<schema::Ending> ending;
    describeEnding(waitStatus, ending.root());
    report_(trace_->writer().sealShort(ending.reader())
                ? fmt::format("{} holds the start of the run ({})", path_, formatBytes(trace_->writer().size()))
                : fmt::format("{} could not be finished", path_));
  }
  trace_.reset();
  ring_.reset();
}

void Session::reportSealed() const {
  const Summary& summary = trace_->summary();
  report_(fmt::format("wrote {}: {} operations, {} launches, {}", path_, summary.operations, summary.launches,
                      formatBytes(trace_->writer().size())));
  for (const auto& [call, unsupported] : summary.unsupported) {
    report_(fmt::format("unsupported: {} (operation {}, {} in all): {}. Replay stops at the first such call",
                        trace_->callName(call), unsupported.first, unsupported.count, unsupported.reason));
  }
}

}  // namespace rewarp
