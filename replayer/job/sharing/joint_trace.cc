#include "replayer/job/sharing/joint_trace.h"

#include <fmt/core.h>

#include "format/base/file.h"
#include "replayer/job/sharing/joint_snapshot.h"

namespace rewarp {
namespace {

struct JointStep {
  Sharer* process = nullptr;
  std::size_t place = 0;

  const RecordedOp& op() const { return process->operations[place]; }
  // Work may end before the call that queued it has returned, and a wait in another process with it.
  std::uint64_t time() const { return process->timeOf(op().get().isWork() ? op().stamp.entry : op().stamp.exit); }
};

// The initial states, their snapshots, and then all calls by time. It numbers them.
std::vector<JointStep> interleave(Sharers& sharers) {
  std::vector<JointStep> steps;
  std::vector<JointStep> next;
  for (Sharer& process : sharers.all()) {
    for (std::size_t place = 0; place + 1 < process.stateSize; ++place) steps.push_back({&process, place});
    next.push_back({&process, process.stateSize});
  }
  // One process may map what a later one has made.
  std::ranges::stable_partition(steps, [](const JointStep& step) { return step.op().get().isPhysicalCreate(); });
  for (Sharer& process : sharers.all()) {
    if (process.startsFromSnapshot()) steps.push_back({&process, process.stateSize - 1});
  }
  while (true) {
    std::erase_if(next, [](const JointStep& step) { return step.place == step.process->operations.size(); });
    if (next.empty()) break;
    JointStep& first = *std::ranges::min_element(next, {}, &JointStep::time);
    steps.push_back(first);
    ++first.place;
  }
  for (OpId id = 0; const JointStep& step : steps) step.process->jointIds[step.place] = ++id;
  return steps;
}

Owned<schema::Header> jointHeader(const Sharers& sharers) {
  const auto startOf = [](const Sharer& process) { return process.timeOf(0); };
  Draft<schema::Header> header(std::ranges::min_element(sharers.all(), {}, startOf)->trace.header());
  std::string ids;
  std::vector<std::uint32_t> ranks;
  std::size_t stateSize = 0;
  for (const Sharer& process : sharers.all()) {
    ids += text(process.trace.header().getTraceId());
    if (process.log.rank) ranks.push_back(*process.log.rank);
    stateSize += process.stateSize;
  }
  const std::uint64_t id = hash64(bytesOfText(ids));
  header.root().setTraceId(fmt::format("{:016x}{:016x}", id, drawFrom(id)));
  header.root().disownRank();
  header.root().disownHostSyncObserved();
  header.root().setFirstOperation(stateSize + 1);
  fillList(header.root().initJoinedRanks(ranks.size()), ranks);
  return Owned<schema::Header>(header.reader());
}

int gravityOf(const Sharer& process) {
  using Kind = schema::Ending::Kind;
  constexpr std::array kRising = {Kind::EXIT, Kind::CUT, Kind::SIGNAL, Kind::HANG, Kind::FAULT};
  const auto ending = process.trace.ending();
  return static_cast<int>(std::ranges::find(kRising, ending.getKind()) - kRising.begin()) * 2 + (ending.getCode() != 0);
}

class JointWriter {
 public:
  JointWriter(Sharers& sharers, schema::Header::Reader header, const std::string& path)
      : sharers_(sharers), header_(header), writer_(std::make_unique<PrivateFile>(path), header) {
    for (Sharer& process : sharers.all()) rewriters_.emplace_back(process, sharers, writer_);
  }

  void write(const std::optional<JointSnapshot>& snapshot) {
    for (const Sharer& process : sharers_.all())
      process.trace.forEachNote([&](schema::Note::Reader note) { writeNote(process, note); });
    const std::vector<JointStep> steps = interleave(sharers_);
    writeBlockEvents();
    for (const JointStep& step : steps) writeOperation(step, snapshot);
    for (const Sharer& process : sharers_.all()) {
      process.trace.forEachRun([&](DeviceRun run) {
        run.operation = process.operationOf(run.operation);
        run.start = stampOf(process, run.start);
        writer_.addRuns({&run, 1});
      });
    }
    seal();
  }

 private:
  std::uint64_t stampOf(const Sharer& process, std::uint64_t own) const {
    return process.timeOf(own) - header_.getStartedMonotonicNs();
  }

  void writeNote(const Sharer& process, schema::Note::Reader recorded) {
    if (recorded.isFootprint()) return;
    Draft<schema::Note> note(recorded);
    if (recorded.isCall()) {
      const auto [call, isNew] = callsByName_.try_emplace(text(recorded.getCall()), callsByName_.size() + 1);
      calls_[{process.index, recorded.getId()}] = call->second;
      note.root().setId(call->second);
      if (!isNew) return;
    } else {
      note.root().setId(process.idOf(recorded.getId()));
    }
    if (recorded.isThread()) note.root().getThread().setRank(process.log.label());
    writer_.addNote(note.encode());
  }

  void writeBlockEvents() {
    std::vector<BlockEvent> events;
    for (Rewriter& rewriter : rewriters_) std::ranges::move(rewriter.rewriteBlockEvents(), std::back_inserter(events));
    std::ranges::stable_sort(events, {}, &BlockEvent::time);
    for (BlockEvent& event : events) writer_.addBlockEvent(std::move(event));
  }

  void writeOperation(const JointStep& step, const std::optional<JointSnapshot>& snapshot) {
    const Sharer& process = *step.process;
    const OpId id = process.jointIds[step.place];
    Draft<Operation> op(step.op().get());
    rewriters_[process.index].rewrite(step.place, op.root());
    op.root().setCall(calls_[{process.index, op.root().getCall()}]);
    if (snapshot && id + 1 == header_.getFirstOperation()) {
      snapshot->write(rewriters_, op.root());
    } else if (op.root().isMemory()) {
      op.root().setNoted();
      op.root().disownPayload();
    }
    writer_.addOperation(id, {stampOf(process, step.op().stamp.entry), stampOf(process, step.op().stamp.exit)},
                         op.encode());
  }

  void seal() {
    Draft<schema::Ending> ending(std::ranges::max_element(sharers_.all(), {}, gravityOf)->trace.ending());
    std::vector<Owned<schema::Ending::OpenCall>> calls;
    std::vector<Owned<schema::Ending::ThreadStop>> threads;
    std::vector<Owned<schema::Ending::StreamStop>> streams;
    std::uint64_t launches = 0;
    for (const Sharer& process : sharers_.all()) {
      const auto own = process.trace.ending();
      const auto addAll = [&]<class Stop>(auto list, std::vector<Owned<Stop>>& into) {
        for (const auto recorded : list) {
          Draft<Stop> stop(recorded);
          rewriters_[process.index].rewrite(stop.root());
          into.emplace_back(stop.reader());
        }
      };
      addAll(own.getThreads(), threads);
      addAll(own.getStreams(), streams);
      for (const auto recorded : own.getOpenCalls()) {
        Draft<schema::Ending::OpenCall> call(recorded);
        call.root().setThread(process.idOf(recorded.getThread()));
        call.root().setEntry(stampOf(process, recorded.getEntry()));
        calls.emplace_back(call.reader());
      }
      launches += own.getLaunches();
    }
    if (!calls.empty()) fillStructs(ending.root().initOpenCalls(calls.size()), calls);
    if (!threads.empty()) fillStructs(ending.root().initThreads(threads.size()), threads);
    if (!streams.empty()) fillStructs(ending.root().initStreams(streams.size()), streams);
    ending.root().setLaunches(launches);
    writer_.seal(ending.reader());
  }

  Sharers& sharers_;
  schema::Header::Reader header_;
  TraceWriter writer_;
  std::deque<Rewriter> rewriters_;
  std::map<std::string, std::uint16_t> callsByName_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint16_t> calls_;  // by process and its own id
};

}  // namespace

std::string writeJointTrace(Sharers& sharers, const std::filesystem::path& folder) {
  std::optional<JointSnapshot> snapshot;
  if (std::ranges::any_of(sharers.all(), &Sharer::startsFromSnapshot)) snapshot.emplace(sharers);
  const Owned<schema::Header> header = jointHeader(sharers);
  std::filesystem::create_directories(folder);
  std::string path = folder / fmt::format("joint-{:.8}.rwt", text(header.get().getTraceId()));
  replaceFile(path,
              [&](const std::string& unfinished) { JointWriter(sharers, header.get(), unfinished).write(snapshot); });
  return path;
}

}  // namespace rewarp
