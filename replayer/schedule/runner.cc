#include "replayer/schedule/runner.h"

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/thresholds.h"
#include "replayer/schedule/host_order.h"
#include "replayer/schedule/run_observer.h"

namespace rewarp {
namespace {

using Action = Decision::Action;

// One run of a program: it walks the order graph, and gives each vertex to the engine.
//
// Most vertices are eager: calls, syncs and events, which run as soon as the graph releases them. The others are
// choices, whose order can change what the program sees. Each step asks the scheduler for one runnable choice, starts
// it and waits for it to end. Work thus runs one piece at a time, which makes a run repeatable even on a real GPU.
//
// Some work cannot end alone, such as a kernel that polls a flag which later work sets. After a time-out it is left
// running, the next step overlaps it, and it is joined once it has ended. Every such departure from the recorded order
// is kept as a Decision, so that the run can be saved as a schedule and repeated. It is a hang only when nothing that
// could help is left, not even a host store that the recorder saw late.
//
// A stream-ordered free or an unmapping is no choice, but the scheduler may have it wait for all older work. Otherwise
// a run that merely reorders other work could free memory earlier than the recording did.
class Runner {
 public:
  Runner(const Program& program, Engine& engine, Scheduler& scheduler, const Timeouts& timeouts,
         const RunObservers& observers)
      : program_(program),
        engine_(engine),
        scheduler_(scheduler),
        timeouts_(timeouts),
        onProgress_(observers.onProgress),
        observer_(observers.observer),
        observations_(observers.observations),
        stopsBefore_(observers.stopsBefore),
        walker_(program.walker()),
        started_(program.size()),
        stepsPerNs_(thresholds::kStepsPerMultiprocessorNs *
                    std::min(recordedDevice(program.trace()).getMultiprocessors(), 1024U)) {
    run_.spans.resize(program.size());
  }

  Run run() {
    try {
      walk();
    } catch (const DeviceFault& fault) {
      run_.end = Run::End::Fault;
      run_.fault = fault.what();
      run_.faultAddress = fault.address;
      if (fault.culprit) running_ = {*fault.culprit};
    }
    run_.unfinished = running_;
    run_.learntPointers = engine_.learntPointers();
    for (const VertexId id : running_) {
      if (const auto thread = engine_.whereIs(id)) run_.threads[id] = *thread;
    }
    return std::move(run_);
  }

 private:
  struct Stopped {};

  void walk() {
    const std::vector<VertexId> callbacks = program_.stuckCallbacks();
    for (const VertexId start : callbacks) walker_.hold(start + 1);  // its completion
    try {
      if (program_.size() > 0) release(0);
      runEagerVertices();
      while (!runnable_.empty() || !running_.empty()) {
        if (runnable_.empty()) {
          joinOne(running_);
        } else {
          step();
        }
        runEagerVertices();
      }
    } catch (const Stopped&) {
      return;
    } catch (const Unanswered& unanswered) {
      run_.unanswered = unanswered.collective;
      return;
    } catch (const Hung& hung) {
      run_.limit = hung.limit;
      if (onProgress_) onProgress_(program_.vertex(running_.front()).op->id);
      run_.stall = engine_.explainHang();
    }
    std::ranges::copy_if(callbacks, std::back_inserter(running_), [&](VertexId start) { return started_[start]; });
    if (running_.empty()) return;
    run_.end = Run::End::Hang;
    run_.finished = walker_.finished();
  }

  void release(VertexId id) {
    if (program_.isChoice(id)) {
      runnable_.insert({program_.recordedTime(id), id});
    } else {
      eager_.push_back(id);
    }
  }

  void start(VertexId id) {
    if (onProgress_) onProgress_(program_.vertex(id).op->get().isMemory() ? 0 : program_.vertex(id).op->id);
    started_[id] = true;
    running_.push_back(id);
    const Vertex& vertex = program_.vertex(id);
    if (vertex.work.isAllocate()) {
      performDelayedFrees(Range::sized(vertex.work.getAllocate().getAddress(), vertex.work.getAllocate().getSize()));
    } else if (vertex.op->get().isMap()) {
      const auto mapping = vertex.op->get().getMap();
      performDelayedFrees(Range::sized(mapping.getAddress(), mapping.getSize()), true);
    }
    const bool waitsForNothing = (vertex.work.isFree() && vertex.point == Point::Start) || vertex.op->get().isUnmap();
    if (waitsForNothing && scheduler_.delaysFree(id) && hasUnfinishedOlderWork(id)) {
      run_.delayedFrees = true;
      delayedFrees_.insert(id);
    } else {
      perform(id);
    }
  }

  void perform(VertexId id) {
    const bool brief = program_.vertex(id).work.isFree() || program_.vertex(id).work.isSharedChange();
    if (brief || program_.isChoice(id) || program_.vertex(id).op->get().isUnmap()) {
      ++moments_;
      if (run_.spans[id].begin == 0) run_.spans[id] = {moments_, brief ? moments_ : UINT64_MAX};
    }
    if (observer_ != nullptr) observer_->beforeVertex(id);
    engine_.start(id);
  }

  // Other nodes of the free's own graph launch count as older too.
  bool hasUnfinishedOlderWork(VertexId free) {
    const auto isOver = [&](VertexId id) {
      return !program_.isChoice(id) || (started_[id] && std::ranges::count(running_, id) == 0);
    };
    while (oldestUnfinished_ < program_.size() && isOver(oldestUnfinished_)) ++oldestUnfinished_;
    return oldestUnfinished_ < free ||
           (oldestUnfinished_ < program_.size() && program_.vertex(oldestUnfinished_).op == program_.vertex(free).op);
  }

  void performDelayedFrees(Range reused, bool allButUnmaps = false) {
    std::erase_if(delayedFrees_, [&](VertexId free) {
      const Range needed = allButUnmaps && program_.vertex(free).work.isFree() ? Range{0, UINT64_MAX} : reused;
      if (program_.graph().freedAt(free).clippedTo(needed).empty()) return false;
      perform(free);
      return true;
    });
  }

  void finish(VertexId id) {
    std::erase(running_, id);
    if (observer_ != nullptr) observer_->afterVertex(id);
    if (observations_ != nullptr) observations_->settle(id);
    if (Span& span = run_.spans[id]; span.begin != 0 && span.end == UINT64_MAX) span.end = ++moments_;
    while (!delayedFrees_.empty() && !hasUnfinishedOlderWork(*delayedFrees_.begin())) {
      perform(delayedFrees_.extract(delayedFrees_.begin()).value());
    }
    walker_.finish(id, [this](VertexId next) { release(next); });
  }

  void runEagerVertices() {
    for (; !eager_.empty(); eager_.pop_front()) {
      start(eager_.front());
      finish(eager_.front());
    }
  }

  void decide(Action action, VertexId id, std::uint64_t value = 0) {
    run_.steered = true;
    run_.decisions.push_back({run_.order.size(), action, program_.vertex(id).op->id, program_.vertex(id).node, value});
  }

  void step() {
    const VertexId id = scheduler_.pick(run_.order.size() + 1, runnable_);
    if (running_.empty() && stopsBefore_ && stopsBefore_(id)) throw Stopped();
    run_.order.push_back(id);
    if (id != runnable_.begin()->vertex) decide(Action::Run, id);
    runnable_.erase({program_.recordedTime(id), id});
    const std::vector<VertexId> earlier = running_;
    const Scheduler::Plan plan = scheduler_.plan(run_.order.size(), id, runnable_);
    const bool isPrimary = plan.dependent && waitsOnlyFor(*plan.dependent, id);
    if (isPrimary && program_.primaryOf(*plan.dependent) != id) return overtake(*plan.dependent, id, plan);
    begin(id, plan, std::nullopt, isPrimary);
    if (isPrimary) return startEarly(*plan.dependent, id);
    const std::uint64_t before = rounds_;
    if (plan.leaveRunning || !endsAlone(id)) {
      run_.spans[id].waited = !plan.leaveRunning;
      decide(Action::Overlap, id);
      noteRounds(id, rounds_ - before);
    } else {
      finish(id);
    }
    if (plan.waits) return followSavedWaits(*plan.waits);
    if (plan.leaveRunning) return;
    for (const VertexId other : earlier) joinIfUnblocked(other);
  }

  void begin(VertexId id, const Scheduler::Plan& plan, std::optional<VertexId> primary, bool isPrimary) {
    for (const VertexId change : plan.changes) perform(change);
    run_.steered |= plan.threads.steers() || !plan.changes.empty() || primary;
    if (program_.vertex(id).work.isLaunch()) {
      if (plan.threads.seed) decide(Action::Shuffle, id, *plan.threads.seed);
      KernelOrder order = plan.threads;
      order.primary = primary;
      order.isPrimary = isPrimary;
      engine_.orderThreads(std::move(order));
    }
    start(id);
  }

  void startEarly(VertexId id, VertexId primary) {
    walker_.hold(id);  // or the end of its primary would release it
    run_.order.push_back(id);
    begin(id, scheduler_.plan(run_.order.size(), id, runnable_), primary, false);
    for (const VertexId launch : {primary, id}) joinOne({launch});
  }

  // For work that has no way to wait for the launch whose trigger it follows: it goes first.
  void overtake(VertexId id, VertexId primary, const Scheduler::Plan& ofPrimary) {
    walker_.hold(id);
    run_.order.push_back(id);
    run_.steered = true;
    begin(id, scheduler_.plan(run_.order.size(), id, runnable_), std::nullopt, false);
    endsAlone(id);
    begin(primary, ofPrimary, std::nullopt, false);
    for (const VertexId work : {primary, id}) joinOne({work});
  }

  // Whether the end of `primary` would release the work, with only events and the like between them.
  bool waitsOnlyFor(VertexId id, VertexId primary) const {
    std::unordered_map<VertexId, std::uint32_t> finishedBefore;
    for (std::vector<VertexId> open = {primary}; !open.empty();) {
      const VertexId from = open.back();
      open.pop_back();
      for (const VertexId next : program_.successors(from)) {
        if (++finishedBefore[next] < walker_.waitCount(next)) continue;
        if (next == id) return true;
        const Vertex& vertex = program_.vertex(next);
        const bool onlyOrders = traitsOf(vertex.work).role == WorkTraits::Role::Orders || vertex.work.isGraphLaunch();
        if (vertex.point == Point::Start && onlyOrders) open.push_back(next);
      }
    }
    return false;
  }

  // Saves how long a wait lasted that gave up. One that saw its work end is repeated by a join, and needs no count.
  void noteRounds(VertexId id, std::uint64_t rounds) {
    if (engine_.isExact() && rounds > 0) decide(Action::Advance, id, rounds);
  }

  // The step that has just ended may be what this work was waiting for.
  void joinIfUnblocked(VertexId id) {
    runEagerVertices();
    const std::uint64_t before = rounds_;
    try {
      if (awaitAny({id}, thresholds::kGraceForReleasedWork, true)) return join(id);
    } catch (const DeviceFault&) {
      noteRounds(id, rounds_ - before);
      throw;
    }
    noteRounds(id, rounds_ - before);
  }

  bool endsAlone(VertexId id) {
    const Work::Reader work = program_.vertex(id).work;
    const std::uint32_t function = work.isLaunch() ? work.getLaunch().getFunction() : 0;
    const Duration base =
        timeouts_.beforeOverlap / (neededOverlap_.contains(function) ? thresholds::kRepeatedOverlapDivisor : 1);
    const Duration recorded = program_.recordedDuration(id);
    const Duration expected =
        program_.wasTimedOnDevice(id) ? recorded : std::min(recorded, thresholds::kLongestGuessedDuration);
    if (awaitAny({id}, base + 2 * expected, true)) return true;
    if (function != 0 && !runnable_.empty()) neededOverlap_.insert(function);
    return false;
  }

  void followSavedWaits(const std::vector<Scheduler::Wait>& waits) {
    for (const auto& [id, rounds] : waits) {
      if (std::ranges::count(running_, id) == 0) {
        fail(Status::BadFile, "the schedule {} {} at step {}, where it is not running", rounds ? "advances" : "joins",
             program_.describe(id), run_.order.size());
      }
      runEagerVertices();
      if (!rounds) {
        joinOne({id});
        continue;
      }
      noteRounds(id, *rounds);
      for (std::uint64_t left = *rounds; left > 0 && engine_.poll(id) != Engine::State::Done; --left) pass(id, {});
    }
  }

  void join(VertexId id) {
    decide(Action::Join, id);
    finish(id);
  }

  void joinOne(const std::vector<VertexId>& candidates) {
    auto ended = awaitAny(candidates, 4 * (timeouts_.beforeOverlap + longestRecorded()), false);
    // Other work that can still run may be what this work waits for, so it is too early to call it a hang.
    const auto isOver = [&](VertexId id) {
      return std::ranges::count(candidates, id) == 0 && engine_.poll(id) == Engine::State::Done;
    };
    if (!ended && (!runnable_.empty() || !eager_.empty() || std::ranges::any_of(running_, isOver))) return;
    while (!ended && makeSharedChangeEarly()) ended = awaitAny(candidates, timeouts_.beforeOverlap, false);
    if (!ended) ended = awaitAny(candidates, timeouts_.beforeHang, false);
    if (ended) return join(*ended);
    if (engine_.isStuck()) throw Hung();
    throw Hung{isOverBudget() ? counted(stepBudget(), "step")
                              : fmt::format("{:g} s{}", std::chrono::duration<double>(timeouts_.beforeHang).count(),
                                            engine_.isExact() ? " on the engine's clock" : "")};
  }

  Duration longestRecorded() const {
    Duration recorded{};
    for (const VertexId id : running_) recorded = std::max(recorded, program_.recordedDuration(id));
    return recorded;
  }

  std::uint64_t stepBudget() const {
    return timeouts_.steps != 0 ? timeouts_.steps : thresholds::kStepBudget + stepsPerNs_ * longestRecorded().count();
  }

  bool isOverBudget() const { return engine_.quietSteps() > stepBudget(); }

  // The recorder sees a host's store to shared memory only at its next look, which may come after the sync that waits
  // for a kernel that waits for the store. Makes the next such change early; false if none is within reach.
  bool makeSharedChangeEarly() {
    for (; nextShared_ < program_.size(); ++nextShared_) {
      const Vertex& vertex = program_.vertex(nextShared_);
      if (started_[nextShared_]) continue;
      const bool isCheck = vertex.op->get().isDownload();
      if (isCheck) passedCheck_ = nextShared_;
      // What follows the look that checks a buffer belongs to later work.
      if (!isCheck && !vertex.work.isSharedChange() && !started_[passedCheck_]) return false;
      if (!vertex.work.isSharedChange()) continue;
      perform(nextShared_++);
      return true;
    }
    return false;
  }

  bool pass(VertexId awaited, Duration waited) {
    if (onProgress_) onProgress_(program_.vertex(awaited).op->id);
    ++rounds_;
    return engine_.pass(waited);
  }

  std::optional<VertexId> awaitAny(const std::vector<VertexId>& candidates, Duration limit, bool unlessBlocked) {
    for (Duration began = engine_.now();;) {
      const Duration waited = engine_.now() - began;
      for (const VertexId id : candidates) {
        const Engine::State state = engine_.poll(id);
        if (state == Engine::State::Done) return id;
        if (state == Engine::State::Blocked && unlessBlocked) return std::nullopt;
      }
      if (waited >= limit || engine_.isStuck() || isOverBudget()) return std::nullopt;
      if (pass(candidates.front(), waited)) began = engine_.now();
    }
  }

  const Program& program_;
  Engine& engine_;
  Scheduler& scheduler_;
  const Timeouts& timeouts_;
  const std::function<void(OpId)>& onProgress_;
  RunObserver* observer_;
  ObservationLog* observations_;
  const std::function<bool(VertexId)>& stopsBefore_;
  GraphWalker walker_;
  std::vector<bool> started_;
  std::uint64_t stepsPerNs_;
  std::deque<VertexId> eager_;
  Runnable runnable_;
  std::vector<VertexId> running_;
  std::unordered_set<std::uint32_t> neededOverlap_;  // the functions whose launches have not ended alone
  std::set<VertexId> delayedFrees_;
  VertexId oldestUnfinished_ = 0;
  std::uint64_t moments_ = 0;
  std::uint64_t rounds_ = 0;
  VertexId nextShared_ = 0;
  VertexId passedCheck_ = 0;
  Run run_;
};

}  // namespace

Run runProgram(const Program& program, Engine& engine, Scheduler& scheduler, const Timeouts& timeouts,
               const RunObservers& observers) {
  return Runner(program, engine, scheduler, timeouts, observers).run();
}

std::vector<WorkSpan> spansOf(const Program& program, const Run& run) {
  std::vector<WorkSpan> spans;
  spans.reserve(std::ranges::count_if(run.spans, &Span::begin));
  for (VertexId id = 0; id < program.size(); ++id) {
    if (run.spans[id].begin != 0) spans.push_back({program.keyOf(id), run.spans[id]});
  }
  if (!std::ranges::is_sorted(spans, {}, &WorkSpan::work)) std::ranges::sort(spans, {}, &WorkSpan::work);
  return spans;
}

const Span* findSpan(std::span<const WorkSpan> spans, WorkKey work) {
  const auto found = std::ranges::lower_bound(spans, work, {}, &WorkSpan::work);
  return found == spans.end() || found->work != work ? nullptr : &found->span;
}

Run dryRun(const Program& program, Scheduler& scheduler) {
  IdleEngine engine;
  return runProgram(program, engine, scheduler);
}

void requireLegal(const Program& program, const Schedule& schedule) {
  for (const HandOver& handOver : schedule.handOvers) {
    const std::optional<VertexId> id = program.find(handOver.launch);
    if (!id || !program.vertex(*id).work.isLaunch())
      fail(Status::BadFile, "the schedule hands over {}, which is no launch of this trace", nameOf(handOver.launch));
  }
  const std::optional<Program> reordered = reorderedProgram(program, schedule.rules);
  const Program& ordered = reordered ? *reordered : program;
  const std::size_t steps = dryRun(ordered, *schedulerFor(ordered, schedule)).order.size();
  const std::vector<Decision>& decisions = schedule.decisions;
  if (!decisions.empty() && decisions.back().step > steps) {
    fail(Status::BadFile, "the schedule decides step {}, but the trace has only {}", decisions.back().step, steps);
  }
}

Schedule readLegalSchedule(const Program& program, const std::string& path) {
  Schedule schedule = readSchedule(path);
  if (const std::string id = text(program.trace().header().getTraceId()); schedule.traceId != id) {
    if (withoutStartMark(schedule.traceId) == withoutStartMark(id)) {
      fail(Status::BadFile, "{} is a schedule from the {} snapshot of {}, and this run starts from another", path,
           startOfTraceId(schedule.traceId) == TraceStart::Latest ? "latest" : "first", program.trace().file().path());
    }
    fail(Status::BadFile, "{} is a schedule of trace {}, and {} is trace {}", path, schedule.traceId,
         program.trace().file().path(), id);
  }
  if (schedule.engine != "gpu" && schedule.engine != "cpu")
    fail(Status::BadFile, "{} is for the unknown engine \"{}\"", path, schedule.engine);
  requireLegal(program, schedule);
  return schedule;
}

}  // namespace rewarp
