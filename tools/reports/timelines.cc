#include "tools/reports/timelines.h"

#include <numeric>

#include "replayer/analysis/sites.h"
#include "replayer/schedule/host_order.h"
#include "replayer/simulator/machine/grid.h"
#include "tools/reports/waits.h"

namespace rewarp {
namespace {

constexpr std::uint32_t kNoStep = UINT32_MAX;

// The vertices that touch memory, as they begin if all work ends at once.
std::vector<VertexId> stepsUnder(const Program& program, Scheduler& scheduler) {
  const Run run = dryRun(program, scheduler);
  std::vector<std::pair<std::uint64_t, VertexId>> begun;
  for (VertexId id = 0; id < program.size(); ++id) {
    if (run.spans[id].begin != 0) begun.emplace_back(run.spans[id].begin, id);
  }
  std::ranges::sort(begun);
  const auto steps = begun | std::views::values;
  return {steps.begin(), steps.end()};
}

class StringTable {
 public:
  std::size_t numberOf(const std::string& word) {
    const auto [entry, isNew] = numbers_.try_emplace(word, words.size());
    if (isNew) words.push_back(word);
    return entry->second;
  }

  std::vector<std::string> words;

 private:
  std::unordered_map<std::string, std::size_t> numbers_;
};

Json sequenceOf(const Program& program, const std::vector<VertexId>& steps, const std::vector<std::uint32_t>& stepOf) {
  StringTable lanes;
  StringTable captions;
  std::unordered_map<std::uint32_t, std::size_t> captionOfFunction;  // demangling is slow
  Json columns = {
      {"lane", Json::array()}, {"caption", Json::array()}, {"operationDelta", Json::array()}, {"waits", Json::array()}};
  OpId previous = 0;
  for (const VertexId id : steps) {
    const Vertex& vertex = program.vertex(id);
    const Operation::Reader op = vertex.op->get();
    const bool onHost = vertex.point == Point::Submit || vertex.isHostWrite();
    columns["lane"].push_back(lanes.numberOf(onHost ? fmt::format("host thread {}", op.getThread())
                                                    : fmt::format("stream {}", op.getStream())));
    const std::uint32_t function = vertex.work.isLaunch() ? vertex.work.getLaunch().getFunction() : 0;
    if (function == 0 || !captionOfFunction.contains(function))
      captionOfFunction[function] = captions.numberOf(captionOf(program, id));
    columns["caption"].push_back(captionOfFunction[function]);
    columns["operationDelta"].push_back(
        static_cast<std::int64_t>(vertex.op->id - std::exchange(previous, vertex.op->id)));
  }
  for (const Edge& wait : waitsBetweenWork(program)) {
    if (stepOf[wait.from] == kNoStep || stepOf[wait.to] == kNoStep || program.vertex(wait.to).point == Point::Submit)
      continue;
    columns["waits"].push_back(stepOf[wait.to]);

    columns["waits"].push_back(std::int64_t{stepOf[wait.to]} - stepOf[wait.from]);
  }
  columns["lanes"] = lanes.words;
  columns["captions"] = captions.words;
  return columns;
}

// What comes after a fault, or waits for a hang, never runs.
std::vector<bool> neverRuns(const Program& program, const Finding& finding) {
  std::vector<bool> behind(program.size());
  std::vector<VertexId> open;
  for (const Site& site : finding.sites) {
    if (const auto id = program.find(site.work());
        id && isOfProgram(site, program) && finding.kind() == FindingKind::Hang)
      open.push_back(*id);
  }
  const std::vector<VertexId> stuck = open;
  while (!open.empty()) {
    const auto successors = program.successors(open.back());
    open.pop_back();
    for (const VertexId next : successors) {
      if (!behind[next]) {
        behind[next] = true;
        open.push_back(next);
      }
    }
  }
  for (const VertexId id : stuck) behind[id] = false;
  return behind;
}

bool holds(const Rule& rule, schema::Launch::Reader launch, const ThreadSite& site) {
  const std::uint64_t thread = cpu::numberIn(cpu::shapeOf(launch.getBlock()), site.thread);
  const std::uint64_t block = cpu::numberIn(cpu::shapeOf(launch.getGrid()), site.block);
  return rule.kind == Rule::Kind::Hold && rule.hold.block.value_or(block) == block &&
         rule.hold.warp.value_or(thread / cpu::kLanes) == thread / cpu::kLanes &&
         (rule.hold.lanes & cpu::kLaneBit[thread % cpu::kLanes]) != 0;
}

}  // namespace

const Timelines::Loaded& Timelines::load(const SavedFinding& saved) {
  const std::string& path = saved.finding.reproducer.tracePath;
  if (path.empty()) fail(Status::Usage, "its trace is no longer where it was");
  const TraceStart start = startOfTraceId(saved.traceId);
  if (!loaded_ || loaded_->trace.file().path() != path || loaded_->trace.start() != start) {
    Loaded& loaded = loaded_.emplace(path, start);
    const std::vector<VertexId> steps = stepsUnder(loaded.program, *recordedOrder());
    loaded.stepOf.assign(loaded.program.size(), kNoStep);
    for (const VertexId id : steps) loaded.stepOf[id] = loaded.steps++;
    const auto [known, isNew] = sequenceOfTrace_.try_emplace(path + '\n' + saved.traceId, sequences.size());
    if (isNew) sequences.push_back(sequenceOf(loaded.program, steps, loaded.stepOf));
    loaded.sequence = known->second;
  }
  if (text(loaded_->trace.header().getTraceId()) != saved.traceId)
    fail(Status::BadFile, "{} has been recorded again since", path);
  return *loaded_;
}

Timelines::Order Timelines::orderOf(const Schedule& schedule, const Finding& finding) const {
  const Program& recorded = loaded_->program;
  const std::optional<Program> reordered = reorderedProgram(recorded, schedule.rules);
  const Program& program = reordered ? *reordered : recorded;
  const std::vector<bool> skipped = neverRuns(program, finding);
  Order order;
  for (const VertexId id : stepsUnder(program, *schedulerFor(program, schedule))) {
    const std::uint32_t step = loaded_->stepOf[reordered ? recorded.find(program.keyOf(id)).value_or(0) : id];
    if (!skipped[id] && step != kNoStep) order.push_back(step);
    if (finding.kind() == FindingKind::Fault && !finding.sites.empty() &&
        program.keyOf(id) == finding.sites.back().work())
      break;
  }
  return order;
}

Json Timelines::timeline(const char* title, const char* tone, const Order& order, const Finding& finding) const {
  Json runs = Json::array();
  for (std::size_t begin = 0, end = 1; begin < order.size(); begin = end++) {
    while (end < order.size() && order[end] == order[end - 1] + 1) ++end;
    runs.push_back(order[begin]);
    runs.push_back(end - begin);
  }
  Json marks = Json::array();
  for (const Site& site : finding.sites) {
    const auto id = isOfProgram(site, loaded_->program) ? loaded_->program.find(site.work()) : std::nullopt;
    marks.push_back(id && loaded_->stepOf[*id] != kNoStep ? Json(loaded_->stepOf[*id]) : Json());
  }
  return {{"title", title}, {"tone", tone},   {"sequence", loaded_->sequence},
          {"runs", runs},   {"marks", marks}, {"edge", finding.kind() == FindingKind::Race}};
}

// The sites are in the order that was seen. A rule that holds the first thread alone turns that round.
Json Timelines::ofThreads(const Finding& finding, const Schedule& schedule) {
  const Work::Reader work = loaded_->program.vertex(loaded_->program.find(finding.sites[0].work()).value_or(0)).work;
  const bool reversed = work.isLaunch() && std::ranges::any_of(schedule.rules, [&](const Rule& rule) {
                          return holds(rule, work.getLaunch(), *finding.sites[0].gpuThread) &&
                                 !holds(rule, work.getLaunch(), *finding.sites[1].gpuThread);
                        });
  Json sequence = {{"lane", {0, 1}},
                   {"caption", {0, 1}},
                   {"operationDelta", {finding.sites[0].operation, 0}},
                   {"waits", Json::array()}};
  for (const Site& site : std::span(finding.sites).first(2)) {
    sequence["lanes"].push_back(site.gpuThread->describe());
    sequence["captions"].push_back(site.source.line == 0
                                       ? nameOf(site.access)
                                       : fmt::format("{}, line {}", nameOf(site.access), site.source.line));
  }
  sequences.push_back(std::move(sequence));
  const bool fails = finding.certainty == Certainty::Confirmed;
  const int early = reversed ? 1 : 0;  // in the schedule's order
  const auto one = [&](const char* title, const char* tone, int first) {
    return Json{
        {"title", title},  {"tone", tone}, {"sequence", sequences.size() - 1}, {"runs", {first, 1, 1 - first, 1}},
        {"marks", {0, 1}}, {"edge", true}, {"edgeFrom", fails ? 1 - early : 0}};
  };
  if (!fails)
    return {one("The order that was seen", "plain", 0), one("The other order, which CUDA also allows", "plain", 1)};
  return {one(reversed ? "Passing order of the two threads" : "The other order of the two threads",
              reversed ? "passing" : "plain", 1 - early),
          one("Failing order of the two threads", "failing", early)};
}

Json Timelines::of(const SavedFinding& saved) {
  const Finding& finding = saved.finding;
  const Loaded& loaded = load(saved);
  const bool isOfEnding = saved.command.find("--schedule") == std::string::npos;
  if (finding.reproducer.schedulePath.empty() && !isOfEnding)
    fail(Status::Usage, "its schedule is no longer where it was");
  const Schedule schedule = isOfEnding ? Schedule() : readSchedule(finding.reproducer.schedulePath);
  const bool isPair = finding.sites.size() == 2 && finding.sites[0].access != AccessKind::None;
  if (isPair && finding.sites[0].work() == finding.sites[1].work() && finding.sites[0].gpuThread &&
      finding.sites[1].gpuThread)
    return ofThreads(finding, schedule);

  Order recorded(loaded.steps);
  std::iota(recorded.begin(), recorded.end(), 0);
  const Order failing = orderOf(schedule, finding);
  const bool fails = finding.certainty != Certainty::Unordered;
  const Json second = timeline(fails ? "Failing order" : "The other order, which showed no harm",
                               fails ? "failing" : "plain", failing, finding);
  const auto isReversed = [&](const Order& order) {
    const auto at = [&](std::size_t side) {
      return std::ranges::find(order,
                               second["marks"][side].is_null() ? kNoStep : second["marks"][side].get<std::uint32_t>());
    };
    return at(1) < at(0);
  };
  const bool moves =
      std::ranges::any_of(schedule.rules, [](const Rule& rule) { return rule.kind != Rule::Kind::Before; });
  if (isPair && !moves && isReversed(recorded) == isReversed(failing)) {  // the recording itself had the bad order
    const std::size_t late = isReversed(failing) ? 0 : 1;
    const Rule turn{Rule::Kind::Before, finding.sites[late].work(), finding.sites[1 - late].work()};
    if (!loaded.program.findChoice(turn.other.operation, turn.other.node)) return Json::array({second});
    return {timeline("The other order", "plain", orderOf(scheduleOf({turn}), finding), finding), second};
  }
  const auto ending = loaded.trace.ending();
  const bool failedAlike = ending.getKind() == (finding.kind() == FindingKind::Hang ? schema::Ending::Kind::HANG
                                                                                    : schema::Ending::Kind::FAULT) &&
                           !isPair;
  if (failedAlike || (schedule.rules.empty() && schedule.decisions.empty())) return Json::array({second});
  const bool passed = ending.getKind() == schema::Ending::Kind::EXIT && ending.getCode() == 0;
  return {timeline(passed ? "Passing order, as recorded" : "Recorded order", passed ? "passing" : "plain", recorded,
                   finding),
          second};
}

}  // namespace rewarp
