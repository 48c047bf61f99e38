#include "format/model/pending_work.h"

#include "format/container/blocking.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "format/model/work_traits.h"

namespace rewarp {
namespace {

// Each may wait for all others, and the ending must stay within the limits of a message.
constexpr std::size_t kMostDescribedStreams = 512;

bool isPoll(Work::Reader work) {
  if (!work.isCopy() || !onHost(work.getCopy().getTo().getKind())) return false;
  const auto extent = work.getCopy().getExtent();
  return extent.getWidth() * extent.getHeight() * extent.getDepth() <= thresholds::kLargestPollingDownload;
}

}  // namespace

void PendingWork::apply(RecordedOp recorded) {
  const Operation::Reader op = recorded.get();
  Thread& thread = threads_[op.getThread()];
  const auto await = [&](Clock clock) {
    thread.waitsIn = {op.getCall(), op.getSite(), op.getPythonSite()};
    thread.awaited = std::move(clock);
    thread.implicit = op.isSync() && op.getBlocking() == schema::Blocking::CUSTOMARY;
  };
  if (std::exchange(thread.polls, false) || op.isReturned()) thread.waitsIn = {};
  if (const auto wait = order_.apply(op, recorded.id)) return endWait(*wait);
  switch (op.which()) {
    case Operation::WORK:
      if (op.getStream() == 0) return;
      if (op.getBlocking() != schema::Blocking::NO) await(order_.openWaitOf(op.getThread())->promised);
      return queue(std::move(recorded));
    case Operation::SYNC:
      return await(order_.openWaitOf(op.getThread())->promised);
    case Operation::QUERY:
      thread.polls = op.getResult() != 0;
      if (thread.polls) await(order_.streams().of(op.getQuery().getTarget()));
      return;
    case Operation::CALLBACK_BEGIN:
      thread.callback = op.getCallbackBegin().getOperation();
      return;
    case Operation::CALLBACK_END:
      thread.callback = 0;
      return;
    case Operation::STREAM_DESTROY:
      if (!progress_) streams_.erase(op.getStreamDestroy());
      return;
    case Operation::RANGE:
      if (op.getRange().getAction() == schema::Range::Action::PUSH)
        thread.ranges.push_back(text(op.getRange().getName()));
      if (op.getRange().getAction() == schema::Range::Action::POP && !thread.ranges.empty()) thread.ranges.pop_back();
      return;
    default:
      return;
  }
}

void PendingWork::queue(RecordedOp recorded) {
  const std::uint32_t stream = recorded.get().getStream();
  if (!traitsOf(recorded.get().getWork()).takesTime()) return;
  std::deque<Queued>& queued = streams_[stream];
  queued.push_back({std::move(recorded), order_.streams().ofStream(stream)});
  if (!progress_ && queued.size() > thresholds::kDeepestStreamQueue) queued.pop_front();
}

void PendingWork::endWait(const HostWait& wait) {
  order_.retire(wait.proven());
  for (const Mark mark : wait.proven().marks()) {
    if (!mark.isPart()) finish(mark);
  }
  // A call that failed has queued nothing.
  if (const auto own = streams_.find(wait.ownWork.stream); own != streams_.end()) {
    std::erase_if(own->second, [&](const Queued& queued) { return queued.op.id == wait.ownWork.position; });
    if (own->second.empty()) streams_.erase(own);
  }
}

void PendingWork::finish(Mark upTo) {
  const auto stream = streams_.find(upTo.stream);
  if (stream == streams_.end()) return;
  for (auto& queued = stream->second; !queued.empty() && queued.front().op.id <= upTo.position; queued.pop_front()) {
    ended_ += !isPoll(queued.front().op.get().getWork());
  }
  if (stream->second.empty()) streams_.erase(stream);
}

void PendingWork::askProgress() {
  for (auto stream = streams_.begin(); progress_ && stream != streams_.end();) {
    const std::uint32_t id = stream++->first;
    finish({id, progress_(id)});
  }
}

OpId PendingWork::oldest() const {
  OpId id = UINT64_MAX;
  for (const auto& [stream, queued] : streams_) id = std::min(id, queued.front().op.id);
  return streams_.empty() ? 0 : id;
}

std::vector<Work::Reader> PendingWork::heads(std::size_t depth) const {
  std::vector<Work::Reader> works;
  for (std::size_t place = 0; place < depth; ++place) {
    for (const auto& [stream, queued] : streams_) {
      if (place < queued.size()) works.push_back(queued[place].op.get().getWork());
    }
  }
  return works;
}

std::vector<std::uint32_t> PendingWork::streamsBehind(const Clock& clock, std::uint32_t except) const {
  Clock whole;  // to wait for a part of some work is to wait for its stream
  for (const Mark mark : clock.marks()) whole.raise({mark.wholeStream(), mark.position});
  std::vector<std::uint32_t> behind;
  for (const auto& [stream, queued] : streams_) {
    if (stream != except && whole.covers({stream, queued.front().op.id})) behind.push_back(stream);
  }
  return behind;
}

void PendingWork::describeStreams(schema::Ending::Builder ending, const Notes& notes,
                                  const LiveObjects& objects) const {
  auto stops = ending.initStreams(std::min(streams_.size(), kMostDescribedStreams));
  for (unsigned i = 0; const auto& [stream, queued] : streams_) {
    if (i == stops.size()) break;
    const Operation::Reader op = queued.front().op.get();
    auto stop = stops[i++];
    stop.setStream(stream);
    stop.setFirst(queued.front().op.id);
    stop.setLast(queued.back().op.id);
    stop.setCount(queued.size());
    stop.setCall(notes.callName(op.getCall()));
    if (op.getWork().isLaunch())
      stop.setKernel(shortKernelName(text(objects.function(op.getWork().getLaunch().getFunction()).getName())));
    const std::vector<std::uint32_t> awaits = streamsBehind(queued.front().after, stream);
    fillList(stop.initAwaits(awaits.size()), awaits);
    stop.setStack(notes.site(op.getSite()));
    stop.setPython(notes.site(op.getPythonSite()));
  }
}

void PendingWork::describeThread(std::uint32_t id, schema::Ending::ThreadStop::Builder stop, const Notes& notes,
                                 const Glimpses& glimpses) const {
  const Thread thread = threads_.contains(id) ? threads_.at(id) : Thread();
  const bool waits = thread.waitsIn.call != 0;
  const Glimpse call = waits || !glimpses.lastCalls.contains(id) ? thread.waitsIn : glimpses.lastCalls.at(id);
  stop.setThread(id);
  stop.setOsId(notes.thread(id).getOsId());
  stop.setName(notes.thread(id).getName());
  stop.setCallback(thread.callback);
  if (call.call == 0 || (call.hasReturned && (stop.hasStack() || thread.callback != 0))) return;
  stop.setStack(notes.site(call.site));  // it starts at the program's frames, and a sampled one at the driver's
  if (call.pythonSite != 0) stop.setPython(notes.site(call.pythonSite));
  if (call.hasReturned) return stop.setLastCall(notes.callName(call.call));
  stop.setCall(notes.callName(call.call));
  stop.setPolls(thread.polls);
  // A call that should not wait is held by a full queue; or else by all running work, as a lazy load of code is.
  Clock everything;
  for (const auto& [stream, queued] : streams_) everything.raise({stream, queued.front().op.id});
  const bool drains = call.stuck && std::ranges::all_of(streams_, [](const auto& entry) {
                        return entry.second.size() < thresholds::kShortStreamQueue;
                      });
  stop.setImplicit(waits ? thread.implicit : drains);
  const std::vector<std::uint32_t> awaits = streamsBehind(waits ? thread.awaited : drains ? everything : Clock());
  fillList(stop.initAwaits(awaits.size()), awaits);
}

void PendingWork::describe(schema::Ending::Builder ending, const Notes& notes, const LiveObjects& objects,
                           const Glimpses& glimpses) const {
  using Stop = schema::Ending::ThreadStop;
  ending.setExact(progress_ != nullptr);
  describeStreams(ending, notes, objects);

  std::map<std::uint32_t, Stop::Reader> sampled;  // by OS id
  for (const auto& stack : glimpses.stacks) sampled[stack.get().getOsId()] = stack.get();
  std::set<std::uint32_t> ids;
  std::vector<std::string> ranges;
  for (const auto& [id, call] : glimpses.lastCalls) ids.insert(id);
  for (const auto& [id, thread] : threads_) {
    if (thread.waitsIn.call != 0 || thread.callback != 0 || sampled.contains(notes.thread(id).getOsId()))
      ids.insert(id);
    ranges.insert(ranges.end(), thread.ranges.begin(), thread.ranges.end());
  }
  fillList(ending.initRanges(ranges.size()), ranges);

  std::vector<Owned<Stop>> stops;
  for (const std::uint32_t id : ids) {
    const auto stack = sampled.extract(notes.thread(id).getOsId());
    Draft<Stop> stop(stack ? stack.mapped() : Stop::Reader());
    describeThread(id, stop.root(), notes, glimpses);
    stops.emplace_back(stop.reader());
  }
  for (const auto& [osId, stack] : sampled) stops.emplace_back(stack);
  fillStructs(ending.initThreads(stops.size()), stops);
}

}  // namespace rewarp
