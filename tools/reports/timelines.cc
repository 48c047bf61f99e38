#include "tools/reports/timelines.h"

#include <fmt/format.h>

#include <charconv>

#include "format/base/error.h"
#include "replayer/analysis/sites.h"
#include "replayer/schedule/host_order.h"
#include "tools/reports/thread_timelines.h"
#include "tools/reports/waits.h"

namespace rewarp {
namespace {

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

std::string laneOfVertex(const Vertex& vertex) {
  const Operation::Reader op = vertex.op->get();
  const bool onHost = vertex.point == Point::Submit || vertex.isHostWrite();
  return onHost ? fmt::format("host thread {}", op.getThread()) : fmt::format("stream {}", op.getStream());
}

// Advice about a graph speaks of its nodes by number.
std::string captionWithNode(const Program& program, VertexId id) {
  const std::int32_t node = program.vertex(id).node;
  return (node == kNoNode ? "" : fmt::format("node {}: ", node)) + captionOf(program, id);
}

Json sequenceOf(const Program& program, const RecordedSteps& steps) {
  StringTable lanes;
  StringTable captions;
  std::map<std::pair<std::uint32_t, std::int32_t>, std::size_t> known;  // by function and node; demangling is slow
  Json columns = {
      {"lane", Json::array()}, {"caption", Json::array()}, {"operationDelta", Json::array()}, {"waits", Json::array()}};
  OpId previous = 0;
  for (const VertexId id : steps.vertices()) {
    const Vertex& vertex = program.vertex(id);
    columns["lane"].push_back(lanes.numberOf(laneOfVertex(vertex)));
    const std::uint32_t function = vertex.work.isLaunch() ? vertex.work.getLaunch().getFunction() : 0;
    const auto [caption, isNew] = known.try_emplace({function, vertex.node});
    if (isNew || function == 0) caption->second = captions.numberOf(captionWithNode(program, id));
    columns["caption"].push_back(caption->second);
    columns["operationDelta"].push_back(
        static_cast<std::int64_t>(vertex.op->id - std::exchange(previous, vertex.op->id)));
  }
  for (const Edge& wait : waitsBetweenWork(program)) {
    const Step from = steps.stepOf(wait.from);
    const Step to = steps.stepOf(wait.to);
    if (from == kNoStep || to == kNoStep || program.vertex(wait.to).point == Point::Submit) continue;
    columns["waits"].push_back(to);
    columns["waits"].push_back(std::int64_t{to} - from);
  }
  columns["lanes"] = lanes.words;
  columns["captions"] = captions.words;
  return columns;
}

// Results keep advice only as words, such as "after scale.cu:16 (operation 16)".
std::set<OpId> operationsInAdvice(const Finding& finding) {
  constexpr std::string_view kLead = "operation ";
  const std::string advice = fmt::format("{}\n{}\n{}\n{}", finding.summary, finding.conflict().missing, finding.fix,
                                         fmt::join(finding.facts(), "\n"));
  std::set<OpId> operations;
  for (std::size_t at = advice.find(kLead); at != std::string::npos; at = advice.find(kLead, at + 1)) {
    OpId operation = 0;
    std::from_chars(advice.data() + at + kLead.size(), advice.data() + advice.size(), operation);
    if (operation != 0) operations.insert(operation);
  }
  return operations;
}

// The timelines of whole operations for one finding.
class WorkTimelines {
 public:
  WorkTimelines(const Program& program, const RecordedSteps& steps, std::size_t sequence, const Finding& finding)
      : program_(program), steps_(steps), sequence_(sequence), finding_(finding) {
    std::set<OpId> advised = operationsInAdvice(finding);
    for (const Site& site : finding.sites) {
      marks_.push_back(stepFor(site));
      advised.erase(site.operation);
    }
    for (const StuckSite& group : finding.get<HangDetails>().stuck) {
      marks_.push_back(stepFor(group.site));
      if (group.writer) named_.push_back(stepFor(*group.writer));
    }
    for (const OpId operation : advised) named_.push_back(stepFor(operation));
    std::erase(named_, kNoStep);
  }

  // Whether the finding speaks of other work than that of its sites.
  bool namesMore() const { return !named_.empty(); }
  // Whether the two sites conflict, so that their order matters.
  bool isPair() const {
    const bool isOfOrder = finding_.kind() == FindingKind::Race || finding_.kind() == FindingKind::OrderDependent;
    return isOfOrder && finding_.sites.size() == 2 && finding_.sites[0].access != AccessKind::None;
  }
  // Warps that meet from different lines count as a hang, but go on.
  bool isStuck() const { return finding_.kind() == FindingKind::Hang && finding_.certainty != Certainty::Unordered; }

  Json around(const Schedule& schedule) const {
    Json one = timeline("The work around them", "plain", orderOf(schedule));
    one["edge"] = false;
    return one;
  }

  // The schedule's own order comes last. Before it stands one to compare it with, if one differs from it.
  Json of(const Schedule& schedule) const {
    const StepOrder order = orderOf(schedule);
    const bool isAsRecorded = order.risesBelow(steps_.count());
    // A wrong value or an undefined use is there in any order.
    const bool blamesOrder = isPair() || finding_.isHangOrFault() || !isAsRecorded || !schedule.rules.empty();
    const bool fails = blamesOrder && finding_.certainty != Certainty::Unordered;
    const char* harmless = isAsRecorded ? "Recorded order" : "The other order, which showed no harm";
    Json own = timeline(fails ? "Failing order" : harmless, fails ? "failing" : "plain", order);
    own["stuck"] = isStuck();
    if (const auto turned = turnedRound(schedule, order))
      return {timeline("The other order", "plain", *turned), std::move(own)};
    const auto ending = program_.trace().ending();
    const auto alike = finding_.kind() == FindingKind::Hang ? schema::Ending::Kind::HANG : schema::Ending::Kind::FAULT;
    if (isAsRecorded || (ending.getKind() == alike && !isPair())) return Json::array({std::move(own)});
    const bool passed = ending.getKind() == schema::Ending::Kind::EXIT && ending.getCode() == 0;
    return {timeline(passed ? "Passing order, as recorded" : "Recorded order", passed ? "passing" : "plain",
                     wholeOrderOf({}, false)),
            std::move(own)};
  }

 private:
  Step stepFor(VertexId id) {
    if (steps_.stepOf(id) != kNoStep) return steps_.stepOf(id);
    if (std::ranges::count(extras_, id) == 0) extras_.push_back(id);
    return steps_.count() + (std::ranges::find(extras_, id) - extras_.begin());
  }

  Step stepFor(const Site& site) {
    const auto id = isOfProgram(site, program_) ? program_.find(site.work()) : std::nullopt;
    return id ? stepFor(*id) : kNoStep;
  }

  // Its first step, or else its call.
  Step stepFor(OpId operation) {
    const auto call = program_.graph().find(operation, kNoNode, Point::Submit);
    if (!call) return kNoStep;
    for (const VertexId id : program_.verticesOf(operation)) {
      if (steps_.stepOf(id) != kNoStep) return steps_.stepOf(id);
    }
    return stepFor(*call);
  }

  // The pair the other way round, if the schedule leaves it as it was recorded.
  std::optional<StepOrder> turnedRound(const Schedule& schedule, const StepOrder& order) const {
    const auto isBefore = [](const Rule& rule) { return rule.kind == Rule::Kind::Before; };
    if (!isPair() || !std::ranges::all_of(schedule.rules, isBefore)) return std::nullopt;
    const bool isReversed = order.placeOf(marks_[1]) < order.placeOf(marks_[0]);
    if (isReversed != (marks_[1] < marks_[0])) return std::nullopt;
    const WorkKey early = finding_.sites[isReversed ? 1 : 0].work();
    const WorkKey late = finding_.sites[isReversed ? 0 : 1].work();
    if (!program_.findChoice(early.operation, early.node)) return std::nullopt;
    try {
      return orderOf(scheduleOf({{Rule::Kind::Before, late, early}}));
    } catch (const Error&) {
      return std::nullopt;  // the graph orders the two, as it does a dependent launch and its primary
    }
  }

  // What comes after a fault, or waits for a hang, never runs.
  StepOrder orderOf(const Schedule& schedule) const {
    StepOrder order = wholeOrderOf(schedule, isStuck());
    if (finding_.kind() == FindingKind::Fault && !marks_.empty()) order.endWith(marks_.back());
    return order;
  }

  StepOrder wholeOrderOf(const Schedule& schedule, bool hangs) const {
    std::optional<StepOrder> order = hangs ? std::nullopt : steps_.orderUnder(schedule);
    if (!order || (!extras_.empty() && !order->risesBelow(steps_.count()))) return orderOfDryRun(schedule, hangs);
    for (const auto& [id, step] : extrasIn(program_)) order->insert(step, steps_.firstStepAfter(id));
    return *order;
  }

  // By their vertices in that order of the calls. An extra stands before the first work that was called for after it.
  std::map<VertexId, Step> extrasIn(const Program& program) const {
    std::map<VertexId, Step> extras;
    for (Step step = steps_.count(); const VertexId id : extras_) {
      const Vertex& vertex = program_.vertex(id);
      extras[program.graph().find(vertex.op->id, vertex.node, vertex.point).value_or(id)] = step++;
    }
    return extras;
  }

  StepOrder orderOfDryRun(const Schedule& schedule, bool hangs) const {
    const std::optional<Program> reordered = reorderedProgram(program_, schedule.rules);
    const Program& program = reordered ? *reordered : program_;
    const std::vector<bool> skipped = hangs ? behindHang(program, finding_) : std::vector<bool>(program.size());
    std::map<VertexId, Step> extras = extrasIn(program);
    StepOrder order;
    const auto appendExtrasBefore = [&](VertexId id) {
      while (!extras.empty() && extras.begin()->first < id) order.append(extras.extract(extras.begin()).mapped());
    };
    for (const VertexId id : stepsUnder(program, *schedulerFor(program, schedule))) {
      const Step step = reordered ? steps_.stepOf(program.keyOf(id)) : steps_.stepOf(id);
      if (skipped[id] || step == kNoStep) continue;
      appendExtrasBefore(id);
      order.append(step);
    }
    appendExtrasBefore(program.size());
    return order;
  }

  Json timeline(const char* title, const char* tone, const StepOrder& order) const {
    Json runs = Json::array();
    for (const auto [first, count] : order.stretches()) runs.insert(runs.end(), {first, count});
    Json marks = Json::array();
    for (const Step step : marks_) marks.push_back(step == kNoStep ? Json() : Json(step));
    Json extras = Json::array();
    for (const VertexId id : extras_) {
      const Vertex& vertex = program_.vertex(id);
      extras.push_back(
          {{"lane", laneOfVertex(vertex)}, {"caption", captionWithNode(program_, id)}, {"operation", vertex.op->id}});
    }
    return {
        {"title", title}, {"tone", tone},    {"sequence", sequence_}, {"runs", runs},
        {"marks", marks}, {"named", named_}, {"extras", extras},      {"edge", finding_.kind() == FindingKind::Race}};
  }

  const Program& program_;
  const RecordedSteps& steps_;
  std::size_t sequence_;
  const Finding& finding_;
  std::vector<Step> marks_;  // of its sites, and then of its stuck groups
  std::vector<Step> named_;
  std::vector<VertexId> extras_;
};

}  // namespace

const Timelines::Loaded& Timelines::load(const SavedFinding& saved) {
  const std::string& path = saved.finding.reproducer.tracePath;
  if (path.empty()) fail(Status::Usage, "its trace is no longer where it was");
  const TraceStart start = startOfTraceId(saved.traceId);
  if (!loaded_ || loaded_->trace.file().path() != path || loaded_->trace.start() != start) {
    Loaded& loaded = loaded_.emplace(path, start);
    const auto [known, isNew] = sequenceOfTrace_.try_emplace(path + '\n' + saved.traceId, sequences.size());
    if (isNew) sequences.push_back(sequenceOf(loaded.program, loaded.steps));
    loaded.sequence = known->second;
  }
  if (text(loaded_->trace.header().getTraceId()) != saved.traceId)
    fail(Status::BadFile, "{} has been recorded again since", path);
  return *loaded_;
}

Timelines::OfFinding Timelines::of(const SavedFinding& saved) {
  const Finding& finding = saved.finding;
  const Loaded& loaded = load(saved);
  const bool isOfEnding = saved.command.find("--schedule") == std::string::npos;
  if (finding.reproducer.schedulePath.empty() && !isOfEnding)
    fail(Status::Usage, "its schedule is no longer where it was");
  const Schedule schedule = isOfEnding ? Schedule() : readSchedule(finding.reproducer.schedulePath);
  const WorkTimelines work(loaded.program, loaded.steps, loaded.sequence, finding);
  OfFinding drawn;
  if (work.isPair()) drawn.timelines = timelinesOfThreads(loaded.program, finding, schedule, sequences);
  const bool isOfThreads = !drawn.timelines.empty();
  if (!isOfThreads) {
    if (work.isStuck()) drawn.hosts = stuckHostThreads(loaded.program, finding);
    drawn.timelines = work.of(schedule);
    drawn.timelines.back()["lastLanes"] = lastLanesOf(loaded.program, finding.get<HangDetails>(), drawn.hosts);
  }
  drawn.timelines.back()["inLaunches"] = describeRulesInLaunches(schedule);
  if (isOfThreads && work.namesMore()) drawn.timelines.push_back(work.around(schedule));
  return drawn;
}

}  // namespace rewarp
