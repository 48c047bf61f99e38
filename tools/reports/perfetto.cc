#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "tools/reports/console.h"
#include "tools/reports/waits.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

// What Perfetto shows as processes.
enum Group : std::uint8_t { kHostGroup = 1, kDeviceGroup, kFindingsGroup };

// An arrow starts and ends just inside a slice, so each needs room for that.
constexpr std::uint64_t kShortestNs = 3;
constexpr std::uint64_t kUntimedNs = 1000;
constexpr std::uint64_t kLatestNs = std::uint64_t{1} << 62;

struct Slice {
  Group group{};
  std::uint32_t track = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

// Of one trace.
class PerfettoWriter {
 public:
  PerfettoWriter(const Program& program, PerfettoFile::Shared& file)
      : program_(program),
        trace_(program.trace()),
        file_(file),
        firstGroup_(4 * file.traces++),
        firstTrack_(file.tracks),
        offset_(std::min(trace_.header().getStartedUnixNs() - file.startUnixNs, kLatestNs)),
        slices_(program.size()) {}

  void writeAll(const std::string& owner, const std::vector<SavedFinding>& findings) {
    for (const auto& [group, name] :
         {std::pair(kHostGroup, "host"), {kDeviceGroup, "GPU"}, {kFindingsGroup, "findings"}})
      emitName("process_name", {group}, owner.empty() ? name : owner + ' ' + name);
    layOutCalls();
    layOutWork();
    writeCalls();
    writeRanges();
    writeWork();
    for (const Edge& wait : waitsBetweenWork(program_)) {
      const bool toHost = program_.vertex(wait.to).point == Point::Submit;
      arrow(toHost                         ? "sync"
            : wait.kind == EdgeKind::Graph ? "graph edge"
                                           : "wait",
            slices_[wait.from], slices_[wait.to], toHost);
    }
    for (const SavedFinding& saved : findings) writeFinding(saved);
    if (!named_.empty()) file_.tracks = roundUp(*named_.rbegin() + 1, 4);
  }

 private:
  // Tracks of different groups must not share a number.
  std::uint64_t numberOf(const Slice& slice) const {
    return firstTrack_ + 4 * std::uint64_t{slice.track} + slice.group;
  }

  static std::string dumped(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

  const std::string& quoted(const std::string& name) {
    const auto [known, isNew] = quoted_.try_emplace(name);
    if (isNew) known->second = dumped(name);
    return known->second;
  }

  void emitName(const char* kind, const Slice& slice, const std::string& name) {
    file_.write(fmt::format(R"({}{{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})",
                            std::exchange(file_.separator, ",\n"), kind, firstGroup_ + slice.group, numberOf(slice),
                            quoted(name)));
  }

  // A trace has millions of events, so they are formatted as text: `fields` are the further members of the object.
  void emit(char phase, const std::string& name, const char* category, const Slice& slice, std::uint64_t ns,
            std::string_view fields) {
    ns += offset_;
    file_.write(fmt::format(R"({}{{"ph":"{}","name":{},"cat":"{}","pid":{},"tid":{},"ts":{}.{:03},{}}})",
                            file_.separator, phase, quoted(name), category, firstGroup_ + slice.group, numberOf(slice),
                            ns / 1000, ns % 1000, fields));
  }

  void emitSlice(const std::string& name, const char* category, const Slice& slice, std::string_view arguments) {
    const std::uint64_t ns = slice.end - slice.begin;
    emit('X', name, category, slice, slice.begin,
         fmt::format(R"("dur":{}.{:03},"args":{{{}}})", ns / 1000, ns % 1000, arguments));
  }

  void nameTrack(const Slice& slice, const std::function<std::string()>& name) {
    if (named_.insert(numberOf(slice)).second) emitName("thread_name", slice, name());
  }

  Slice onThread(std::uint32_t thread, std::uint64_t begin, std::uint64_t end) {
    begin = std::min(begin, kLatestNs);
    const Slice slice{kHostGroup, thread, begin, std::clamp(end, begin + kShortestNs, 2 * kLatestNs)};
    nameTrack(slice, [&] { return fmt::format("thread {} {}", thread, text(trace_.thread(thread).getName())); });
    return slice;
  }

  void arrow(const char* name, const Slice& from, const Slice& to, bool atEnd = false) {
    const std::uint64_t arrival = atEnd ? to.end - 1 : to.begin + 1;
    if (from.end == 0 || to.end == 0 || arrival <= from.begin + 1) return;
    emit('s', name, name, from, from.begin + 1, fmt::format(R"("id":{})", ++file_.lastId));
    emit('f', name, name, to, arrival, fmt::format(R"("id":{},"bp":"e")", file_.lastId));
  }

  bool isShown(VertexId id) const { return program_.vertex(id).op->id >= trace_.header().getFirstOperation(); }

  // One call may be several operations, and a blocking one lasts until its `returned`.
  void layOutCalls() {
    std::unordered_map<std::uint32_t, VertexId> newest;  // by thread
    std::vector<VertexId> callOf(program_.size());
    for (VertexId id = 0; id < program_.size(); ++id) {
      const RecordedOp& op = *program_.vertex(id).op;
      if (program_.vertex(id).point != Point::Submit || !isShown(id) || op.get().isRange()) continue;
      const Slice slice = onThread(op.get().getThread(), op.stamp.entry, op.stamp.exit);
      const auto [call, isFirst] = newest.try_emplace(slice.track, id);
      const bool goesOn =
          !isFirst && (slice.begin < slices_[call->second].end || op.get().isReturned() || op.get().isCallbackEnd());
      if (goesOn) {
        slices_[call->second].end = std::max(slices_[call->second].end, slice.end);
      } else {
        call->second = id;
        slices_[id] = slice;
        calls_.emplace_back(id, op.id);
      }
      if (goesOn && op.get().isWork())
        std::ranges::lower_bound(calls_, std::pair(call->second, OpId{0}))->second = op.id;
      callOf[id] = call->second;
      end_ = std::max(end_, slice.end);
    }
    for (const auto open : trace_.ending().getOpenCalls())
      end_ = std::max(end_, std::min(open.getEntry(), kLatestNs) + kUntimedNs);
    end_ += std::min(trace_.ending().getHangTimeoutNs(), kLatestNs);
    for (const auto open : trace_.ending().getOpenCalls()) {
      const auto call = newest.find(open.getThread());
      if (call != newest.end() && slices_[call->second].end > open.getEntry()) {
        slices_[call->second].end = end_;
      } else {
        emitSlice(text(open.getCall()), "call", onThread(open.getThread(), open.getEntry(), end_),
                  R"("returned":false)");
      }
    }
    for (VertexId id = 0; id < program_.size(); ++id) {
      if (callOf[id] != 0) slices_[id] = slices_[callOf[id]];
    }
  }

  // Work that the device did not time stands at the earliest that it could have begun.
  void layOutWork() {
    std::vector<std::uint64_t> earliest(program_.size());
    for (const VertexId id : program_.topologicalOrder()) {
      const bool isCall = program_.vertex(id).point == Point::Submit;
      Slice slice{
          kDeviceGroup, 0,
          std::min(isCall || program_.wasTimedOnDevice(id) ? program_.recordedTime(id) : earliest[id], kLatestNs)};
      const bool isWork = !isCall && isDrawn(program_, id) && isShown(id);
      const auto length = program_.wasTimedOnDevice(id)
                              ? static_cast<std::uint64_t>(program_.recordedDuration(id).count())
                              : kUntimedNs;
      slice.end = slice.begin + (isWork ? std::max(length, kShortestNs) : isCall);
      if (isWork) {
        slices_[id] = slice;
        work_.push_back(id);
      }
      for (const VertexId next : program_.successors(id)) earliest[next] = std::max(earliest[next], slice.end);
    }
    std::ranges::stable_sort(work_, {}, [&](VertexId id) { return slices_[id].begin; });
  }

  void writeCalls() {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> origins;  // by native and Python site
    for (const auto& [id, operation] : calls_) {
      const Operation::Reader op = program_.vertex(id).op->get();
      std::string arguments = fmt::format(R"("operation":{})", operation);
      if (op.getResult() != 0) arguments += fmt::format(R"(,"result":{})", op.getResult());
      if (op.isUnsupported()) arguments += R"(,"unsupported":)" + quoted(text(op.getUnsupported()));
      const auto [origin, isNew] = origins.try_emplace({op.getSite(), op.getPythonSite()});
      if (isNew) origin->second = describeOrigin(trace_.site(op.getSite()), trace_.site(op.getPythonSite()));
      if (!origin->second.empty()) arguments += R"(,"from":)" + quoted(origin->second);
      emitSlice(op.isCallbackBegin() ? "host callback" : trace_.callName(op.getCall()), "call", slices_[id], arguments);
    }
  }

  // Those of the default domain nest with the calls. Others need not, so they get tracks of their own.
  void writeRanges() {
    using Action = schema::Range::Action;
    std::map<std::tuple<std::uint32_t, std::string, std::uint64_t>, std::vector<const RecordedOp*>> open;
    const auto close = [&](const RecordedOp& start, std::uint64_t end) {
      const auto range = start.get().getRange();
      const Slice slice = onThread(start.get().getThread(), start.stamp.entry, end);
      if (range.getAction() == Action::PUSH && range.getDomain().size() == 0)
        return emitSlice(text(range.getName()), "nvtx", slice, "");
      const std::string fields =
          fmt::format(R"("id2":{{"local":{}}},"args":{{"domain":{}}})", start.id, quoted(text(range.getDomain())));
      emit('b', text(range.getName()), "nvtx", slice, slice.begin, fields);
      emit('e', text(range.getName()), "nvtx", slice, slice.end, fields);
    };
    for (const RecordedOp& op : program_.graph().operations()) {
      if (!op.get().isRange()) continue;
      const auto range = op.get().getRange();
      const bool nests = range.getAction() == Action::PUSH || range.getAction() == Action::POP;
      auto& stack =
          open[{nests ? op.get().getThread() : 0, nests ? text(range.getDomain()) : "", nests ? 0 : range.getId()}];
      if (range.getAction() == Action::MARK) {
        emit('i', text(range.getName()), "nvtx", onThread(op.get().getThread(), 0, 0), op.stamp.entry, R"("s":"t")");
      } else if (range.getAction() == Action::PUSH || range.getAction() == Action::START) {
        stack.push_back(&op);
      } else if (!stack.empty()) {
        close(*stack.back(), op.stamp.exit);
        stack.pop_back();
      }
    }
    for (const auto& [key, stack] : open) {
      for (const RecordedOp* start : stack) close(*start, end_);
    }
  }

  // Slices of one track must not overlap, so the branches of a graph get more.
  void writeWork() {
    struct Track {
      std::uint32_t number = 0;
      std::uint64_t busyUntil = 0;
    };
    std::map<std::uint32_t, std::vector<Track>> streams;
    std::uint32_t tracks = 0;
    for (const VertexId id : work_) {
      const Vertex& vertex = program_.vertex(id);
      Slice& slice = slices_[id];
      std::vector<Track>& own = streams[vertex.op->get().getStream()];
      auto track = std::ranges::find_if(own, [&](const Track& one) { return one.busyUntil <= slice.begin; });
      if (track == own.end()) track = own.insert(track, {++tracks});
      slice.track = track->number;
      track->busyUntil = slice.end;
      nameTrack(slice, [&] {
        return fmt::format("stream {}{}", vertex.op->get().getStream(),
                           own.size() > 1 ? fmt::format(", beside {}", own.size() - 1) : "");
      });
      std::string arguments = fmt::format(R"("operation":{},"timed":{})", vertex.op->id, program_.wasTimedOnDevice(id));
      if (vertex.node != kNoNode) arguments += fmt::format(R"(,"node":{})", vertex.node);
      if (vertex.work.isLaunch()) {
        const auto grid = vertex.work.getLaunch().getGrid();
        const auto block = vertex.work.getLaunch().getBlock();
        arguments += fmt::format(R"(,"grid":[{},{},{}],"block":[{},{},{}])", grid.getX(), grid.getY(), grid.getZ(),
                                 block.getX(), block.getY(), block.getZ());
      }
      emitSlice(captionOf(program_, id), vertex.work.isLaunch() ? "kernel" : "work", slice, arguments);
      arrow("submit", slices_[*program_.graph().find(vertex.op->id, kNoNode, Point::Submit)], slice);
    }
  }

  // A bar from the first of its sites to the last, and a mark on each.
  void writeFinding(const SavedFinding& saved) {
    const Finding& finding = saved.finding;
    Slice bar{kFindingsGroup, static_cast<std::uint32_t>(++lastFinding_), end_, 0};
    std::vector<Slice> sides;
    for (const Site& site : finding.sites) {
      const auto id = program_.find(site.work());
      if (!id || slices_[*id].end == 0 || !isOfProgram(site, program_)) continue;
      const Slice& side = sides.emplace_back(slices_[*id]);
      bar.begin = std::min(bar.begin, side.begin);
      bar.end = std::max(bar.end, side.end);
      const Json where = {{"site", site.description},
                          {"line", fmt::format("{}:{}", site.source.file, site.source.line)}};
      emit('i',
           site.access == AccessKind::None ? nameOf(finding.kind())
                                           : nameOf(finding.kind()) + ": " + nameOf(site.access),
           "finding", side, side.begin + 2, R"("args":)" + dumped(where));
    }
    bar.end = std::max(finding.kind() == FindingKind::Hang ? std::max(end_, bar.end) : bar.end, bar.begin + kUntimedNs);
    nameTrack(bar, [&] { return fmt::format("{} {}", nameOf(finding.kind()), lastFinding_); });
    emitSlice(fmt::format("{}: {}", nameOf(finding.kind()), finding.summary), "finding", bar,
              fmt::format(R"("certainty":{},"missing":{},"fix":{},"command":{})", dumped(nameOf(finding.certainty)),
                          dumped(finding.conflict().missing), dumped(finding.fix), dumped(saved.command)));
    if (finding.kind() != FindingKind::Race || sides.size() != 2) return;
    std::ranges::sort(sides, {}, &Slice::begin);
    arrow("race", sides[0], sides[1]);
  }

  const Program& program_;
  const TraceReader& trace_;
  PerfettoFile::Shared& file_;
  std::uint64_t firstGroup_;
  std::uint64_t firstTrack_;
  std::uint64_t offset_;                          // of its times
  std::vector<Slice> slices_;                     // by vertex; empty for one that is not shown
  std::vector<std::pair<VertexId, OpId>> calls_;  // the first vertex of each, and the operation that says most
  std::vector<VertexId> work_;
  std::set<std::uint64_t> named_;
  std::unordered_map<std::string, std::string> quoted_;
  std::uint64_t end_ = 0;
  std::uint64_t lastFinding_ = 0;
};

}  // namespace

PerfettoFile::PerfettoFile(std::function<void(std::string_view)> write, std::uint64_t startUnixNs)
    : shared_{std::move(write), startUnixNs} {}

void PerfettoFile::add(const Program& program, const std::string& name, const std::vector<SavedFinding>& findings) {
  if (shared_.traces == 0) shared_.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
  PerfettoWriter(program, shared_).writeAll(name, findings);
}

void PerfettoFile::finish() { shared_.write("\n]}\n"); }

}  // namespace rewarp
