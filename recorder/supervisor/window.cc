#include "recorder/supervisor/window.h"

#include <malloc.h>

#include <filesystem>

#include "format/model/thresholds.h"
#include "recorder/supervisor/futures.h"

namespace rewarp {
namespace {

// Rather a larger trace than a program that waits. A batch of operations takes long, so that hurries early.
constexpr double kRingShareOfHurriedBlobs = 0.75;
constexpr double kRingShareOfHurriedOperations = 0.1;
constexpr std::size_t kBlobsAtOnce = 6;
constexpr std::uint64_t kBlobWorthAThread = 256 * kKiB;

}  // namespace

Window::File::File(std::string name, schema::Header::Reader head, Window& window)
    : path(std::move(name)), header(head), writer(std::make_unique<PrivateFile>(path), head), limits("the trace") {
  writer.beforeOperations = [&window] { window.awaitBlobs(); };
  writer.isBehind = [&window] { return window.ringShare() > kRingShareOfHurriedOperations; };
}

// A rename would replace a link, and not what it leads to.
Window::Window(const std::string& path, schema::Header::Reader header, RingControl& control, const Notes& notes)
    : control_(control),
      options_(control.options),
      notes_(notes),
      started_(!options_.startsLate()),
      current_(std::make_unique<File>(path, header, *this)),
      store_(control.snapshots) {
  if (options_.takesSnapshots()) current_->path = std::filesystem::canonical(path);
}

Window::~Window() { giveUp(); }

void Window::giveUp() {
  blobs_.clear();
  store_.cancel();
  discard();
}

double Window::ringShare() const {
  return static_cast<double>(control_.written - control_.consumed) / static_cast<double>(control_.capacity);
}

Key Window::addBlob(ByteView bytes) {
  const Key key = hash128(bytes);
  std::vector<TraceWriter*> lacking;
  for (File* file : {current_.get(), next_.get()}) {
    if (file != nullptr && !file->writer.findBlob(key)) lacking.push_back(&file->writer);
  }
  if (lacking.empty()) return key;
  const bool hurried = ringShare() > kRingShareOfHurriedBlobs;
  const auto store = [=](ByteView content) {
    const Bytes chunk = encodeChunk(ChunkKind::Blob, key, content, hurried);
    for (TraceWriter* writer : lacking) writer->addEncoded(chunk);
  };
  // A small cap on the window's size leaves no slack for blobs that are on their way.
  if (bytes.size() < kBlobWorthAThread || (options_.windowBytes != 0 && options_.windowBytes < kGiB)) {
    store(bytes);
    return key;
  }
  awaitBlobs(kBlobsAtOnce - 1);
  blobs_.push_back(std::async(std::launch::async, store, Bytes(bytes.begin(), bytes.end())));
  return key;
}

void Window::awaitBlobs(std::size_t left) {
  while (blobs_.size() > left) {
    std::future<void> oldest = std::move(blobs_.front());
    blobs_.pop_front();
    oldest.get();
  }
}

void Window::addOperation(const RecordedOp& op, ByteView message) {
  if (options_.takesSnapshots()) live_.apply(op.id, op.stamp, op.get());
  for (File* file : {started_ ? current_.get() : nullptr, next_.get()}) {
    if (file != nullptr) {
      file->limits.admit(op.id, op.get());
      file->writer.addOperation(op.id, op.stamp, message);
      ++file->operations;
    }
  }
}

void Window::addNote(ByteView message) {
  current_->writer.addNote(message);
  if (next_) next_->writer.addNote(message);
}

void Window::addBlockEvent(const BlockEvent& event) {
  if (options_.takesSnapshots()) blocks_.apply(event);
  if (started_) current_->writer.addBlockEvent(event);
  if (next_) next_->writer.addBlockEvent(event);
}

void Window::addRuns(std::span<const DeviceRun> runs) {
  for (File* file : {started_ ? current_.get() : nullptr, next_.get()}) {
    if (file == nullptr) continue;
    for (const DeviceRun& run : runs) {
      if (run.operation == 0 || run.operation >= file->header.get().getFirstOperation())
        file->writer.addRuns({&run, 1});
    }
  }
}

void Window::flush() {
  current_->writer.flush();
  if (next_) next_->writer.flush();
}

void Window::addSnapshotRecord(const RecordHead& head, ByteView bytes, OpId nextId, std::uint64_t launches) {
  if (head.kind == RecordKind::StagingWanted) {
    store_.provideStaging(loadUnaligned<std::uint64_t>(bytes.data()));
  } else if (head.kind == RecordKind::SnapshotBegin) {
    begin({nextId, head.stamp, decodeMessage<Operation>(bytes)}, launches);
  } else if (head.kind == RecordKind::SnapshotBatch) {
    const auto* first = reinterpret_cast<const StagedBlock*>(bytes.data());
    const std::size_t count = bytes.size() / sizeof *first;
    store_.store({first, first + count}, next_->writer);
  } else if (bytes.front() != 0) {
    store_.complete(state_, current_->path, current_->writer, next_->writer);
    storing_ = true;
  } else {
    awaitBlobs();
    store_.wait();
    discard();
  }
}

void Window::begin(RecordedOp memory, std::uint64_t launches) {
  control_.snapshots.wanted = SnapshotControl::Urgency::None;
  control_.snapshots.usedShare = 0;
  awaitBlobs();
  finishStoring();
  if (next_) promote();
  Draft<schema::Header> header(current_->header.get());
  header.root().setFirstOperation(memory.id);
  state_ = live_.operations();
  state_.push_back(std::move(memory));
  numberBefore(header.reader().getFirstOperation(), state_);

  next_ = std::make_unique<File>(current_->path + (++control_.snapshots.beginsSeen % 2 == 0 ? ".even" : ".odd"),
                                 header.reader(), *this);
  for (const RecordedOp& op : state_) next_->limits.admit(op.id, op.get());
  next_->operations = state_.size();
  next_->launchesBefore = launches;
  next_->writer.holdOperations();
  notes_.forEachNote([&](schema::Note::Reader note) { next_->writer.addNote(Draft<schema::Note>(note).encode()); });
  for (BlockEvent& event : blocks_.state(state_, thresholds::kSpareCapturedBlocks))
    next_->writer.addBlockEvent(std::move(event));
  lastBegin_ = std::chrono::steady_clock::now();
  sizeAtBegin_ = current_->writer.size();
}

void Window::finishStoring() {
  store_.wait();
  if (!std::exchange(storing_, false)) return;
  next_->writer.addInitialState(state_);
  next_->state = std::exchange(state_, {});
  snapshotBytes_ = next_->writer.size() - std::min(next_->writer.size(), current_->writer.size() - sizeAtBegin_);
  if (started_) return;
  promote();
  started_ = true;
  sizeAtBegin_ = snapshotBytes_;
}

// A file system may take seconds to replace a large file, and the ring must be read meanwhile.
void Window::promote() {
  next_->writer.flush();
  next_->state.clear();
  const std::string from = std::exchange(next_->path, current_->path);
  renaming_ = std::async(std::launch::async, [from, older = std::exchange(current_, std::move(next_))]() mutable {
    std::filesystem::rename(from, older->path);
    older.reset();
    malloc_trim(0);  // or each of our threads' arenas would in time keep a file's worth of buffers
  });
  store_.queue([renaming = renaming_] { renaming.get(); });
}

bool Window::hasItsName() const { return !isRunning(renaming_); }

void Window::discard() {
  if (next_) unlink(next_->path.c_str());
  next_.reset();
  state_.clear();
  storing_ = false;
}

double Window::usedShare() const {
  double share = 0;
  if (options_.window.count() != 0) {
    share = std::chrono::duration<double>(std::chrono::steady_clock::now() - lastBegin_) / options_.window;
  }
  if (const std::uint64_t cap = options_.windowBytes; cap != 0) {
    // A file holds a snapshot and two turns. A turn is asked to end at half its room, as the program runs ahead of us.
    const std::uint64_t turn = std::max((cap - std::min(cap, snapshotBytes_)) / 2, cap / 8);
    share =
        std::max(share, 2 * static_cast<double>(current_->writer.size() - sizeAtBegin_) / static_cast<double>(turn));
  }
  return share;
}

void Window::tick() {
  if (!options_.takesSnapshots()) return;
  // Under a cap the program must rather wait, with its ring full, than let the file grow.
  const bool outgrows = storing_ && options_.windowBytes != 0 && usedShare() >= 1;
  if (outgrows || store_.isIdle()) finishStoring();
  const double share = usedShare();
  if (!started_ || !state_.empty()) return;
  control_.snapshots.usedShare = share;
  if (share < 1) return;
  using Urgency = SnapshotControl::Urgency;
  control_.snapshots.wanted = share < thresholds::kShareOfWindowUntilSnapshot ? Urgency::AtSync : Urgency::Now;
}

std::optional<LatestSnapshot> Window::latest() const {
  if (!next_ || next_->state.empty()) return std::nullopt;
  return LatestSnapshot(next_->path, next_->writer, next_->state);
}

std::optional<LatestSnapshot> Window::close() {
  awaitBlobs();
  if (!started_) finishStoring();
  std::optional<LatestSnapshot> snapshot;
  try {
    if (storing_) finishStoring();
    snapshot = latest();
  } catch (const std::exception&) {  // the trace is whole without its second file
    snapshot.reset();
  }
  giveUp();
  if (renaming_.valid()) renaming_.get();
  return snapshot;
}

}  // namespace rewarp
