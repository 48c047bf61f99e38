#include "recorder/capture/core/host_thread.h"

#include <pthread.h>

#include "format/base/newer_linux.h"
#include "format/model/thresholds.h"

namespace rewarp {

HostThread::HostThread(Recording& recording) : recording_(recording), lock_(recording.mutex, std::defer_lock) {
  if (recording.makeInterpreterStack) interpreter_ = recording.makeInterpreterStack();
  char name[16] = {};
  pthread_getname_np(pthread_self(), name, sizeof name);
  locked([&] {
    if (recording_.threadCount < thresholds::kThreadsUntilReuse || recording_.endedThreads.empty()) {
      id_ = ++recording_.threadCount;
    } else {
      id_ = recording_.endedThreads.front();
      recording_.endedThreads.pop_front();
    }
    auto& calls = recording_.journal.control().lastCalls;
    lastCall_ = &calls[id_ % calls.size()];
    Draft<schema::Note> note;
    note.root().setId(id_);
    note.root().initThread().setOsId(gettid());
    note.root().getThread().setName(name);
    recording_.journal.send(RecordKind::Note, note.encode());
  });
}

void HostThread::end() {
  lastCall_->call = 0;
  recording_.endedThreads.push_back(id_);
}

void HostThread::giveUp(const std::string& reason) { recording_.journal.giveUp("the recorder failed: " + reason); }

void HostThread::beginCall(std::uint32_t call) {
  call_ = call;
  entry_ = recording_.journal.now();
  const std::uint64_t frames = interpreter_ ? interpreter_->read() : 0;
  const auto intern = [this, frames](const auto& addresses) {
    return CallSite{internSite(addresses), internInterpreterSite(frames, recording_.pythonSiteCount)};
  };
  const bool isDeep = interpreter_ && interpreter_->needsDeepNativeStack;
  const CallSite site = sites_.current(frames ^ std::uint64_t{call} << 48, isDeep, intern);
  site_ = site.native;
  pythonSite_ = site.python;
  publishCall();
}

void HostThread::beginEvent() {
  call_ = 0;
  entry_ = recording_.journal.now();
  site_ = 0;
  pythonSite_ = 0;
  publishCall();
}

void HostThread::beginFault(std::uint64_t instruction) {
  beginEvent();
  site_ = internSite(stackOfFault(instruction));
  pythonSite_ = internInterpreterSite(interpreter_ ? interpreter_->read() : 0, recording_.pythonSiteCount);
}

CallSite HostThread::siteOfBlock() {
  const InsideRewarp inside(inside_);
  const auto intern = [this](const auto& addresses) { return CallSite{internSite(addresses)}; };
  return {sites_.current(0, false, intern).native, pythonSiteOfBlock()};
}

std::uint32_t HostThread::pythonSiteOfBlock() {
  const InsideRewarp inside(inside_);
  const std::uint64_t frames = interpreter_ ? interpreter_->read() : 0;
  if (frames == 0) return 0;
  return pythonSites_.idOf(frames, [&] { return internInterpreterSite(frames, recording_.pythonSitesOfBlocks); });
}

void HostThread::restartClock() {
  entry_ = recording_.journal.now();
  publishCall();
}

void HostThread::publishCall() {
  RingControl::LastCall& open = *lastCall_;
  open.thread.store(id_, std::memory_order_relaxed);
  open.entry.store(entry_, std::memory_order_relaxed);
  open.site.store(site_, std::memory_order_relaxed);
  open.pythonSite.store(pythonSite_, std::memory_order_relaxed);
  open.call.store(call_, std::memory_order_relaxed);
  open.isOpen.store(call_ != 0, std::memory_order_release);
}

void HostThread::nameCall(std::uint32_t call, const char* name) {
  Draft<schema::Note> note;
  note.root().setId(call);
  note.root().setCall(name);
  recording_.journal.send(RecordKind::Note, note.encode());
}

void HostThread::actAs(const char* name, const std::function<void()>& body) {
  const auto restore = kj::defer([this, call = std::exchange(call_, UINT16_MAX)] { call_ = call; });
  nameCall(call_, name);
  body();
}

std::uint32_t HostThread::internSite(const std::vector<std::uint64_t>& returnAddresses) {
  return intern(returnAddresses, std::bind_front(describeSite, std::cref(returnAddresses)));
}

std::uint32_t HostThread::internInterpreterSite(std::uint64_t frames, std::size_t& count) {
  if (frames == 0) return 0;
  const std::vector<std::uint64_t> key = {0, frames};
  bool hasRoom = true;
  locked([&] {
    if (recording_.sites.contains(key)) return;
    hasRoom = ++count <= thresholds::kMostPythonSites;
    if (!hasRoom) recording_.remark("some calls have no Python line: the program has too many different stacks");
  });
  return hasRoom ? intern(key, [&](auto note) { interpreter_->describe(note); }) : 0;
}

std::uint32_t HostThread::intern(const std::vector<std::uint64_t>& key,
                                 const std::function<void(schema::Note::Builder)>& describe) {
  std::uint32_t site = 0;
  locked([&] {
    const auto [entry, isNew] = recording_.sites.emplace(key, recording_.sites.size() + 1);
    site = entry->second;
    if (!isNew) return;
    Draft<schema::Note> note;
    note.root().setId(site);
    unlocked([&] { describe(note.root()); });
    recording_.journal.send(RecordKind::Note, note.encode());
  });
  return site;
}

OpId HostThread::commit(Draft<Operation>& op) {
  auto root = op.root();
  root.setCall(call_);
  root.setSite(site_);
  root.setPythonSite(pythonSite_);
  if (!root.isQuery() || root.getResult() == CUDA_SUCCESS) endPollRuns();
  return commit(op, {entry_, recording_.journal.now()});
}

OpId HostThread::commit(Draft<Operation>& op, Stamp stamp) {
  op.root().setThread(id_);
  const auto after = recording_.hostSync.order(recording_.journal.lastOperation() + 1, id_, reported_);
  if (!after.empty()) fillList(op.root().initAfter(after.size()), after);
  const OpId id = recording_.journal.commit(op, stamp);
  recording_.order().apply(op.reader(), id);
  return id;
}

OpId HostThread::commit(PackedLaunch& launch, ByteView parameters) {
  endPollRuns();
  launch.thread = id_;
  launch.call = call_;
  launch.site = site_;
  launch.pythonSite = pythonSite_;
  launch.parameterBytes = parameters.size();
  const auto after = recording_.hostSync.order(recording_.journal.lastOperation() + 1, id_, reported_);
  const OpId id = recording_.journal.commit(launch, parameters, after, {entry_, recording_.journal.now()});
  recording_.applyLaunch({launch.stream, id});
  return id;
}

void HostThread::stage(ByteView bytes) {
  if (recording_.hasStarted) stageCode(bytes);
}

void HostThread::stageCode(ByteView bytes) {
  endPollRuns();  // or the bytes would go to the folded poll
  recording_.journal.send(RecordKind::Payload, bytes);
}

bool HostThread::startsPollRun(schema::Target::Reader target) {
  const auto [run, isNew] =
      pollRuns_.try_emplace({target.which(), target.isEvent() ? target.getEvent() : target.getStream()});
  if (isNew) {
    run->second = {Owned<schema::Target>(target), call_, site_, 0};
  } else {
    ++run->second.repeats;
  }
  return isNew;
}

void HostThread::endPollRuns() {
  if (pollRuns_.empty()) return;
  for (const auto& [key, run] : std::exchange(pollRuns_, {})) {
    if (run.repeats == 0) continue;
    Draft<Operation> op;
    op.root().setCall(run.call);
    op.root().setSite(run.site);
    op.root().setResult(CUDA_ERROR_NOT_READY);
    op.root().initQuery().setTarget(run.target.get());
    op.root().getQuery().setRepeats(run.repeats - 1);
    commit(op, {entry_, entry_});
  }
}

bool HostThread::await(std::chrono::nanoseconds limit, const std::function<bool()>& ready) {
  return ready() || recording_.changed.await(lock_, limit, [&] { return recording_.journal.stopped() || ready(); });
}

}  // namespace rewarp
