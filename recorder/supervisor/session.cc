#include "recorder/supervisor/session.h"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include "format/model/names.h"
#include "recorder/supervisor/futures.h"
#include "recorder/supervisor/process_tree.h"
#include "recorder/supervisor/sealing.h"
#include "recorder/supervisor/thread_stacks.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kRingBytes = 64 * kMiB;
constexpr std::uint64_t kBacklogBytes = 64 * kMiB;
constexpr auto kTickInterval = std::chrono::milliseconds(250);
// The most that a killed supervisor loses of a busy program. A chunk shrinks only by what repeats within it.
constexpr auto kLongestFlushInterval = std::chrono::seconds(2);
// A young recording may lose no more than this part of itself.
constexpr int kAgeOverFlushInterval = 4;

// What is in the ring when a snapshot is asked for still goes to the old file.
std::uint64_t ringBytesFor(const RecordingOptions& options) {
  return options.windowBytes == 0 ? kRingBytes : std::clamp(options.windowBytes / 16, 64 * kKiB, kRingBytes);
}

bool needsFile(const RecordHead& head, ByteView bytes) {
  if (head.kind != RecordKind::Operation)
    return head.kind == RecordKind::Launch || head.kind == RecordKind::StagingWanted;
  const auto op = decodeMessage<Operation>(bytes);
  if (op.get().isCommunicatorCreate()) return true;  // its other ranks may never come
  return (op.get().isWork() || op.get().isUnsupported()) && op.get().getStream() != 0;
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
  const Greeting greeting{ring_->id(), lifeline_.id()};
  checkErrno(send(socket_.get(), &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting, "cannot answer");
}

// It attaches the lifeline before it hangs up.
bool Session::processStays() const {
  pollfd watched{socket_.get(), POLLRDHUP, 0};
  return (socket_.get() >= 0 && poll(&watched, 1, 0) == 0) || lifeline_.holds();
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
  if (waits_) descendants_ = descendantsOf(process_);
  ring_->control().stopped = true;
}

bool Session::whileEmpty() {
  tick();
  if (saveRequested_) startCopy();
  if (ring_->control().attached) socket_ = Descriptor();
  if (!watchForHang() || stopRequested_) return false;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return processStays();
}

void Session::tick() {
  // A busy process never lets the ring run empty by itself.
  if (stopRequested_ || (haltRequested_ && !waits_ && ring_->control().written > ring_->control().consumed + kMiB)) {
    ring_->control().stopped = true;
  }
  if (ring_->control().wantsStacks) answerRequestForStacks();
  if (!trace_) return;
  if (!waits_) trace_->window().tick();
  const auto now = std::chrono::steady_clock::now();
  if (now - lastTick_ < kTickInterval) return;
  lastTick_ = now;
  const std::uint64_t cap = ring_->control().options.windowBytes;  // it counts only what is written
  const auto unflushed = now - lastFlush_;
  if (!std::exchange(busy_, false) || cap != 0 || unflushed >= kLongestFlushInterval ||
      unflushed * kAgeOverFlushInterval >= now - opened_) {
    lastFlush_ = now;
    trace_->window().flush();
  }
  if (stalls_.hasWorked(trace_->pending())) hasWorked_ = true;
  if (cap != 0 && trace_->window().snapshotBytes() > cap / 4 * 3 && !std::exchange(toldOfCap_, true)) {
    report_(fmt::format("{}: a snapshot alone takes {}, so the trace will pass --window-size", path_,
                        formatBytes(trace_->window().snapshotBytes())));
  }
}

// The copy that saves memory also tells a fault, of which the program has not heard yet, from a hang.
bool Session::watchForHang() {
  const std::chrono::nanoseconds timeout = ring_->control().options.hangTimeout;
  if (trace_ && ring_->control().options.idleTimeout.count() != 0 && stalls_.hasWorked(trace_->pending()))
    hasWorked_ = true;
  if (idleDeclared_ && !hung_ && !waits_ && hasOperations_) endAsIdle();
  if (!ring_->control().options.followsProgress() || !endReason_.empty() || hung_) return !hung_ && endReason_.empty();
  const bool watches = timeout.count() != 0 && trace_ && trace_->fault() == 0;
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

void Session::endAsIdle() {
  if (!trace_) open();
  Draft<schema::Ending> ending;
  trace_->describeWaits(ending.root(), sampleFamily(process_));
  ending.root().setIdleTimeoutNs(ring_->control().options.idleTimeout.count());
  waits_.emplace(ending.reader());
  hung_ = true;
}

void Session::answerRequestForStacks() {
  const auto release = [this] { ring_->control().wantsStacks = false; };
  // What it wrote before may be its first work.
  if (!trace_ && ring_->control().written != ring_->control().consumed) return;
  if (!trace_) return release();
  trace_->keepStacks(sampleThreads(process_, release));
}

void Session::startCopy() {
  if (isRunning(copying_)) return;
  if (trace_ && !trace_->window().hasItsName()) return;
  saveRequested_ = false;
  if (!trace_ || !trace_->window().hasStarted())
    return report_(fmt::format("process {} has nothing to save yet", process_));
  Draft<schema::Ending> ending;
  trace_->describeWaits(ending.root(), sampleThreads(process_));
  ending.root().setReason("saved on demand while the process ran");
  ending.root().setLaunches(trace_->summary().launches);
  ending.root().setEndedUnixNs(unixNanoseconds());
  const std::string path = TraceNames::nameOfCopy(path_);
  copying_ = std::async(std::launch::async,
                        [this, path, copy = prepareCopy(trace_->window(), trace_->notes(), ending.reader(), path)] {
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
  busy_ = true;
  if (head.kind == RecordKind::Operation && !hasOperations_) hasOperations_ = true;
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
  opened_ = std::chrono::steady_clock::now();
  older_.emplace(path_);
  trace_ = std::make_unique<TraceBuilder>(path_, header_.get(), ring_->control());
  ring_->populate();
  for (const Record& record : std::exchange(backlog_, {})) trace_->add(record.head, record.bytes);
}

void Session::keepAnyway() {
  guarded([&] { open(); });
}

void Session::killProcess() const {
  if (processStays()) kill(process_, SIGKILL);
  for (const pid_t descendant : descendants_) kill(descendant, SIGKILL);
}

}  // namespace rewarp
