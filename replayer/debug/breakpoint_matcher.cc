#include "replayer/debug/breakpoint_matcher.h"

#include "format/container/blocking.h"
#include "format/model/region.h"
#include "replayer/analysis/operation_races.h"
#include "replayer/analysis/sites.h"
#include "replayer/engines/common/touches.h"

namespace rewarp::debug {
namespace {

using BreakpointKind = Breakpoint::Kind;

constexpr std::uint64_t kSharedStart = cpu::kSharedWindow + cpu::kReservedSharedBytes;

bool isAt(const ThreadSite& a, const ThreadSite& b) {
  return a.block == b.block && a.thread == b.thread && a.line == b.line && a.file == b.file;
}

std::optional<std::uint64_t> sourceOfCopy(Work::Reader work, std::uint64_t written) {
  if (!work.isCopy()) return std::nullopt;
  const auto from = work.getCopy().getFrom();
  if (!deviceReaches(from.getKind()) || from.getKind() == schema::Place::Kind::ARRAY) return std::nullopt;
  const Region to = Region::of(work.getCopy().getTo(), work.getCopy().getExtent());
  std::uint64_t packed = written - to.address;
  if (!to.isLinear() && to.pitch != 0) {
    const std::uint64_t row = packed / to.pitch;
    packed = (to.depth == 1 ? row : row / to.rows * to.height + row % to.rows) * to.width + packed % to.pitch;
  }
  return addressIn(from, work.getCopy().getExtent(), packed);
}

}  // namespace

bool isStepOf(const Program& program, VertexId id) { return program.isChoice(id) || program.vertex(id).work.isFree(); }

bool endsInPath(std::string_view path, std::string_view end) {
  return path.ends_with(end) && (path.size() == end.size() || path[path.size() - end.size() - 1] == '/');
}

std::optional<std::uint32_t> levelOfLine(const KernelMap& map, std::uint32_t instruction, const SourceLine& line) {
  const auto start = map.startLevel(instruction);
  const std::vector<SourceFrame> frames = start ? map.framesAt(instruction) : std::vector<SourceFrame>();
  for (std::uint32_t level = start.value_or(0); level < frames.size(); ++level) {
    if (frames[level].line == line.line && endsInPath(frames[level].file, line.file)) return level;
  }
  return std::nullopt;
}

BreakpointMatcher::BreakpointMatcher(StoppedReplay& replay, Search wanted)
    : search(std::move(wanted)), replay_(replay), wrongOutputs_(replay.outputs.unequal().size()) {
  bool spies = false;
  std::optional<MappingAliases> aliases;  // takes a pass over the program, which most searches do not need
  for (const Breakpoint& breakpoint : search.breakpoints) {
    conditions_.push_back(breakpoint.condition.empty() ? Expression() : parseExpression(breakpoint.condition));
    auto& views = views_.emplace_back(1, MappingAliases::Twin{breakpoint.place.bytes, breakpoint.place.bytes.begin});
    if (!breakpoint.expression.empty()) {
      localWatches_.try_emplace(views_.size() - 1, replay, breakpoint);
      continue;
    }
    if (breakpoint.kind == BreakpointKind::Access) {
      if (!aliases) aliases.emplace(replay.program);
      std::ranges::copy(aliases->twinsOf(breakpoint.place.bytes), std::back_inserter(views));
    }
    skips_ |= breakpoint.skipsFirst;
    checksInstructions_ |= breakpoint.kind >= BreakpointKind::Statement ||
                           (breakpoint.kind >= BreakpointKind::Kernel && breakpoint.kind <= BreakpointKind::Condition);
    if (breakpoint.kind != BreakpointKind::Access || !replay.stepsThreads()) continue;
    if (!std::exchange(spies, true)) replay.device().machine().accessObservers.push_back(this);
    replay.device().machine().observesLoads |= breakpoint.reads;
  }
  if (replay.warp != nullptr && search.focus && lanesOfFocus(*replay.warp, replay.lanes) != 0)
    justRan_ = replay.subject(search.focus)->id;
}

BreakpointMatcher::~BreakpointMatcher() {
  if (!replay_.stepsThreads()) return;
  cpu::Machine& machine = replay_.device().machine();
  // While a hang is explained, another observer still needs the loads.
  if (std::erase(machine.accessObservers, this) > 0 && machine.accessObservers.empty()) machine.observesLoads = false;
}

void BreakpointMatcher::add(Hit hit) {
  if (search.lastBefore && (hit.moment >= *search.lastBefore || (!hits.empty() && hit.moment < hits.front().moment)))
    return;
  if (search.lastBefore && !hits.empty() && hit.moment > hits.front().moment) hits.clear();
  hits.push_back(std::move(hit));
}

bool BreakpointMatcher::passes(Hit& hit) try {
  if (!conditions_[hit.breakpoint]) return true;
  const Scope scope(replay_, {hit.thread, hit.level, std::nullopt});
  return scope.load(conditions_[hit.breakpoint](scope)).isTrue();
} catch (const Error& error) {
  hit.lines.push_back(fmt::format("The condition cannot be tested: {}.", error.what()));
  return search.breakpoints[hit.breakpoint].kind != BreakpointKind::Condition;
}

cpu::Mask BreakpointMatcher::lanesOfFocus(const cpu::Warp& warp, cpu::Mask lanes) const {
  if (!search.focus) return lanes;
  if (warp.block.index != search.focus->block) return 0;
  const std::uint64_t number = cpu::numberIn(warp.grid.launch.block, search.focus->thread);
  if (number / cpu::kLanes != warp.index ||
      StoppedReplay::threadOf(warp, number % cpu::kLanes).thread != search.focus->thread)
    return 0;
  const bool isElsewhere =
      warp.grid.launch.work != search.focus->launch && replay_.gridOf(search.focus->launch) != nullptr;
  return isElsewhere ? 0 : lanes & cpu::kLaneBit[number % cpu::kLanes];
}

void BreakpointMatcher::checkLastMoment() {
  if (!pending_.empty()) checkPendingAccesses();
  for (auto& [index, watch] : localWatches_) {
    std::optional<Hit> hit = watch.checkLastMoment();
    if (!hit) continue;
    hit->breakpoint = index;
    hit->isOfFocus = !search.focus || replay_.subject(search.focus)->id == hit->thread;
    if (passes(*hit)) add(std::move(*hit));
  }
  const std::size_t wrongBefore = std::exchange(wrongOutputs_, replay_.outputs.unequal().size());
  const std::optional<GpuThread> ran = std::exchange(justRan_, std::nullopt);
  for (std::size_t index = 0; index < search.breakpoints.size(); ++index) {
    const Breakpoint& breakpoint = search.breakpoints[index];
    if (breakpoint.kind == BreakpointKind::WrongOutput && wrongBefore == 0 && wrongOutputs_ > 0) {
      add({.breakpoint = index, .moment = replay_.now, .lines = {replay_.wrongOutput(0).text}});
    } else if (breakpoint.kind == BreakpointKind::ThreadEnd && ran &&
               replay_.find(*ran).state != ThreadView::State::Alive) {
      add({index, replay_.now, ran, true});
    } else if (const auto second = breakpoint.kind == BreakpointKind::Race ? findRace(breakpoint) : std::nullopt) {
      add({index, replay_.now - 1, second});
    }
  }
}

std::optional<GpuThread> BreakpointMatcher::findRace(const Breakpoint& breakpoint) const {
  const auto seen = replay_.observations.seen.find(*breakpoint.work);
  if (seen == replay_.observations.seen.end()) return std::nullopt;
  for (const ThreadRace& race : seen->second.threadRaces) {
    if (race.bytes == breakpoint.place.bytes && isAt(race.first.site, *breakpoint.by) &&
        isAt(race.second.site, *breakpoint.other))
      return GpuThread{*replay_.program.find(*breakpoint.work), breakpoint.other->block, breakpoint.other->thread};
  }
  return std::nullopt;
}

void BreakpointMatcher::checkThisMoment() {
  if (replay_.vertex) checkVertex(*replay_.vertex);
  if (replay_.warp != nullptr && checksInstructions_) checkInstruction();
}

void BreakpointMatcher::checkVertex(VertexId id) {
  const Program& program = replay_.program;
  const Work::Reader work = program.vertex(id).work;
  const Operation::Reader op = program.vertex(id).op->get();
  const bool isStep = isStepOf(program, id);
  for (std::size_t index = 0; index < search.breakpoints.size(); ++index) {
    const Breakpoint& breakpoint = search.breakpoints[index];
    bool stops =
        isStep && (breakpoint.kind == BreakpointKind::AnyOperation || breakpoint.kind == BreakpointKind::Condition);
    if (!breakpoint.sites.empty())
      stops &= breakpoint.sites.contains(op.getSite()) || breakpoint.sites.contains(op.getPythonSite());
    if (breakpoint.kind == BreakpointKind::Operation) stops = program.find(*breakpoint.work) == id;
    if (breakpoint.kind == BreakpointKind::Kernel && work.isLaunch() &&
        breakpoint.functions.contains(work.getLaunch().getFunction()))
      stops = !replay_.runsOnCpu(id) || (search.focus && !breakpoint.choosesThread &&
                                         !replay_.hasThread({id, search.focus->block, search.focus->thread}));
    if (Hit hit{index, replay_.now}; stops && passes(hit)) add(std::move(hit));
  }
}

bool BreakpointMatcher::needsThreadsOf(VertexId work) const {
  const Work::Reader launch = replay_.program.vertex(work).work;
  if (search.lastBefore || !launch.isLaunch()) return false;
  return std::ranges::any_of(search.breakpoints, [&](const Breakpoint& breakpoint) {
    if (breakpoint.kind == BreakpointKind::Statement || breakpoint.kind == BreakpointKind::NewLine) return true;
    return breakpoint.kind == BreakpointKind::Line && breakpoint.functions.contains(launch.getLaunch().getFunction());
  });
}

bool BreakpointMatcher::mayHit(const Breakpoint& breakpoint, const KernelMap& map, std::uint32_t instruction) const {
  switch (breakpoint.kind) {
    case BreakpointKind::Kernel:
      return instruction == 0;
    case BreakpointKind::Line:
      return levelOfLine(map, instruction, breakpoint.line).has_value();
    case BreakpointKind::Condition:
    case BreakpointKind::NewLine:
      return map.startLevel(instruction).has_value();
    case BreakpointKind::Statement:
    case BreakpointKind::Return:
      return map.startsStatement(instruction);
    default:
      return false;
  }
}

// False if the thread's frames rule the breakpoint out.
bool BreakpointMatcher::chooseLevel(const Breakpoint& breakpoint, Hit& hit) const {
  if (breakpoint.kind == BreakpointKind::Kernel) hit.level = 0;
  if (breakpoint.kind != BreakpointKind::Line && breakpoint.kind != BreakpointKind::NewLine &&
      breakpoint.kind != BreakpointKind::Return)
    return true;
  const KernelMap& map = replay_.mapOf(replay_.warp->grid);
  const std::vector<SourceFrame> frames = map.framesOf(replay_.find(*hit.thread).standing);
  const std::uint32_t callers = frames.size() - map.framesAt(replay_.instruction).size();
  if (breakpoint.kind == BreakpointKind::Line) {
    hit.level = callers + *levelOfLine(map, replay_.instruction, breakpoint.line);
    return true;
  }
  const std::uint32_t start = callers + map.startLevel(replay_.instruction).value_or(frames.size());
  if (breakpoint.kind == BreakpointKind::Return) {
    hit.level = std::min(start, breakpoint.level - 1);
    return frames.size() <= breakpoint.level || start < breakpoint.level;
  }
  // Forwards a line is entered from outside, and backwards from inside.
  for (std::uint32_t level = start; level < frames.size() && level <= breakpoint.level; ++level) {
    if (level == breakpoint.level && breakpoint.line.line != 0 && frames[level].line <= breakpoint.line.line) break;
    if (frames[level].isOwn && (!hit.level || search.lastBefore)) hit.level = level;
  }
  return hit.level.has_value();
}

void BreakpointMatcher::checkInstruction() {
  const cpu::Warp& warp = *replay_.warp;
  if (lastKernel_ != warp.grid.launch.kernel) {
    lastKernel_ = warp.grid.launch.kernel;
    std::vector<bool>& mayHitAt = mayHitByKernel_[lastKernel_];
    const KernelMap& map = replay_.mapOf(warp.grid);
    while (mayHitAt.size() < lastKernel_->code.size())
      mayHitAt.push_back(std::ranges::any_of(
          search.breakpoints, [&](const Breakpoint& breakpoint) { return mayHit(breakpoint, map, mayHitAt.size()); }));
    mayHitInLastKernel_ = &mayHitAt;
  }
  const cpu::Mask lanes = lanesOfFocus(warp, replay_.lanes);
  if (lanes != 0 && search.focus) justRan_ = StoppedReplay::threadOf(warp, cpu::firstLane(lanes));
  if ((lanes != 0 && std::exchange(skips_, false)) || !(*mayHitInLastKernel_)[replay_.instruction]) return;

  const auto function = replay_.program.vertex(warp.grid.launch.work).work.getLaunch().getFunction();
  for (std::size_t index = 0; index < search.breakpoints.size(); ++index) {
    const Breakpoint& breakpoint = search.breakpoints[index];
    const bool isPlace = breakpoint.kind == BreakpointKind::Line ||
                         (breakpoint.kind == BreakpointKind::Kernel && breakpoint.functions.contains(function));
    const cpu::Mask wanted = breakpoint.choosesThread ? replay_.lanes : lanes;
    if (!isPlace && (wanted == 0 || breakpoint.kind == BreakpointKind::Kernel)) continue;
    if (!mayHit(breakpoint, replay_.mapOf(warp.grid), replay_.instruction)) continue;
    passedOver += wanted == 0 && breakpoint.kind == BreakpointKind::Line;
    for (cpu::Mask left = wanted; left != 0; left &= left - 1) {
      Hit hit{index, replay_.now, StoppedReplay::threadOf(warp, cpu::firstLane(left)), true};
      if (!chooseLevel(breakpoint, hit)) break;
      if (!passes(hit)) continue;
      add(std::move(hit));
      break;
    }
  }
}

std::optional<Value> BreakpointMatcher::valueAt(std::size_t breakpoint, const Place& element) const try {
  return Value::fromBytes(*ValueType::named(search.breakpoints[breakpoint].type), replay_.read(element));
} catch (const Error&) {
  return std::nullopt;
}

Range BreakpointMatcher::watchedPartOf(std::size_t breakpoint, Range range) const {
  for (const auto& [bytes, original] : views_[breakpoint]) {
    const Range part = range.clippedTo(bytes);
    if (!part.empty()) return Range::sized(original + (part.begin - bytes.begin), part.size());
  }
  return {};
}

// Of one moment's accesses, the last write to the first element counts.
void BreakpointMatcher::noteAccess(std::size_t breakpoint, const Place& place, PendingAccess pending) {
  const Range watched = search.breakpoints[breakpoint].shown;
  const std::uint64_t size = ValueType::named(search.breakpoints[breakpoint].type)->size();
  pending.element = {Range::sized(watched.begin + roundDown(place.bytes.begin - watched.begin, size), size),
                     place.owner};
  pending.hit.breakpoint = breakpoint;
  pending.hit.moment = replay_.now;
  const auto known =
      std::ranges::find(pending_, breakpoint, [](const PendingAccess& one) { return one.hit.breakpoint; });
  if (known == pending_.end() || pending.onlyIfChanged) {
    pending.before = valueAt(breakpoint, pending.element);
    pending.place = replay_.placeInTensor(pending.element.bytes.begin);
    pending_.push_back(std::move(pending));
  } else if (pending.writes && known->element.bytes == pending.element.bytes) {
    known->hit = pending.hit;
    known->who = pending.who;
    known->writes = true;
  }
}

void BreakpointMatcher::access(const cpu::Warp& warp, const Access& access) {
  const Word& word = access.word;
  const Range range = Range::sized(word.address + (word.shared ? kSharedStart : 0), word.size);
  for (std::size_t index = 0; index < search.breakpoints.size(); ++index) {
    const Breakpoint& breakpoint = search.breakpoints[index];
    const bool reads = !access.writes || access.instruction->ordering.updates;
    const Range watched = breakpoint.kind == BreakpointKind::Access ? watchedPartOf(index, range) : Range();
    if (watched.empty()) continue;
    if (!(breakpoint.reads && reads) && !(breakpoint.writes && access.writes)) continue;
    const GpuThread thread = StoppedReplay::threadOf(warp, access.lane);
    const GpuThread owner{thread.launch, cpu::positionIn(warp.grid.launch.grid, word.block)};
    const ThreadSite site = warp.site(access.lane, *access.instruction);
    if (breakpoint.work && replay_.program.keyOf(thread.launch) != *breakpoint.work) continue;
    const bool isOwn =
        !word.shared || (owner.launch == breakpoint.place.owner.launch && owner.block == breakpoint.place.owner.block);
    if (breakpoint.by ? !isAt(site, *breakpoint.by) : !isOwn) continue;
    noteAccess(index, {watched, owner},
               {{.thread = thread, .isOfFocus = lanesOfFocus(warp, cpu::kLaneBit[access.lane]) != 0},
                {},
                {},
                fmt::format("{}, in {}", site.describe(), replay_.program.describe(thread.launch)),
                access.writes});
  }
}

void BreakpointMatcher::noteVertexAccesses() {
  const VertexId id = *replay_.vertex;
  const Vertex& vertex = replay_.program.vertex(id);
  for (std::size_t index = 0; index < search.breakpoints.size(); ++index) {
    const Breakpoint& breakpoint = search.breakpoints[index];
    if (breakpoint.kind != BreakpointKind::Access || breakpoint.work || localWatches_.contains(index)) continue;
    Footprint footprint = footprintOf(replay_.program, id);
    const Operation::Reader op = vertex.op->get();
    // What these write is known only from the bytes.
    const bool compares = op.isMemory() || op.isHostWrite() || (vertex.work.isLaunch() && !replay_.runsOnCpu(id));
    if (compares) footprint[Touch::WRITE].add(breakpoint.place.bytes);
    RangeSet views;
    for (const MappingAliases::Twin& view : views_[index]) {
      // The end of another mapping leaves the bytes as they are.
      if (views.empty() || (!compares && !op.isMap() && !op.isUnmap())) views.add(view.bytes);
    }
    for (const Touch how : {Touch::WRITE, Touch::ATOMIC_WRITE, Touch::READ, Touch::ATOMIC_READ}) {
      const auto common = footprint[how].firstCommon(views);
      if (!common || !(writes(how) ? breakpoint.writes : breakpoint.reads)) continue;
      Hit hit{.source = writes(how) ? sourceOfCopy(vertex.work, common->begin) : std::nullopt};
      if (writes(how) && vertex.work.isCollectives()) hit.collective = replay_.program.keyOf(id);
      const Range watched = watchedPartOf(index, *common);
      const std::uint64_t step = compares ? ValueType::named(breakpoint.type)->size() : watched.size();
      for (std::uint64_t at = watched.begin; at < watched.end; at += step)
        noteAccess(index, {Range::sized(at, step)},
                   {hit, {}, {}, siteOf(replay_.program, id).description, writes(how), compares});
    }
  }
}

void BreakpointMatcher::checkPendingAccesses() {
  std::set<std::size_t> told;
  for (PendingAccess& pending : std::exchange(pending_, {})) {
    if (told.contains(pending.hit.breakpoint)) continue;
    const auto after = valueAt(pending.hit.breakpoint, pending.element);
    const auto show = [](const std::optional<Value>& value) { return value ? value->format() : "not allocated"; };
    const bool same = after && pending.before ? after->bits == pending.before->bits : !after && !pending.before;
    if (same && pending.onlyIfChanged) continue;
    told.insert(pending.hit.breakpoint);
    std::vector<std::string>& lines = pending.hit.lines;
    lines.push_back(fmt::format("{}{} is {} by {}", describeAddress(pending.element.bytes.begin), pending.place,
                                pending.writes ? "written" : "read", pending.who));
    if (pending.writes) lines.push_back("Old value = " + show(pending.before));
    lines.push_back((pending.writes ? "New value = " : "Value = ") + show(after));
    if (pending.hit.source)
      lines.push_back(fmt::format("It is copied from $source, which is {:#x}.", *pending.hit.source));
    if (passes(pending.hit)) add(std::move(pending.hit));
  }
}

}  // namespace rewarp::debug
