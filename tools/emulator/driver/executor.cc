#include "tools/emulator/driver/executor.h"

#include <filesystem>

#include "format/base/hash.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "format/model/work_traits.h"
#include "recorder/capture/core/own_thread.h"

namespace rewarp::emulator {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPauseWhileStuck = 200us;
constexpr auto kPauseForRanks = 2ms;

thread_local bool callsHostFunctions = false;

CUresult errorOf(cpu::Fault::Kind kind) {
  using Kind = cpu::Fault::Kind;
  switch (kind) {
    case Kind::IllegalAddress:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Kind::MisalignedAddress:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Kind::Assert:
      return CUDA_ERROR_ASSERT;
    case Kind::StackOverflow:
      return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case Kind::IllegalInstruction:
      return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

bool needsEngine(Work::Reader work) { return traitsOf(work).executes() || traitsOf(work).managesMemory(); }

// The program may reuse these as soon as its call returns.
Bytes stagedSourceOf(Operation::Reader op) {
  Bytes bytes;
  if (!op.isWork() || !op.getWork().isCopy()) return bytes;
  const auto copy = op.getWork().getCopy();
  if (copy.getFrom().getKind() != schema::Place::Kind::STAGED) return bytes;
  Region::of(copy.getFrom(), copy.getExtent()).forEachRun([&](Range run) {
    append(bytes, {pointerTo(run.begin), run.size()});
  });
  return bytes;
}

template <class Body>
auto unlocked(std::unique_lock<std::mutex>& lock, Body body) {
  lock.unlock();
  const auto relock = kj::defer([&] { lock.lock(); });
  return body();
}

}  // namespace

Executor::Executor(Process& process, const Owned<schema::Device>& model)
    : process_(process),
      chaosSeed_(process.recording.options().chaosSeed),
      device_({.model = model,
               .liveHost = true,
               .print = [this](std::string_view text) { print(text); },
               .hostStores = &hostStores_}) {
  process.hostMemory.storeLog = this;
  process.recording.journal.onCommit = [this](OpId id, Stamp stamp, Operation::Reader op) { append(id, stamp, op); };
  process.callbacks.onQueued = [this](OpId id, std::int32_t node, HostFunction& function) {
    const Lock lock(mutex_);
    functions_[{id, node}] = &function;
    functionsWake_.notify_one();
  };
  process.chaos.delayStream = [this](Call&, std::uint32_t stream, Chaos::Delay delay) {
    const Lock lock(mutex_);
    nextDelays_[stream] = delay;
  };
  startOwnThread("rewarp-device", [this] { runDevice(); });
  startOwnThread("rewarp-host", [this] { runHostFunctions(); });
}

bool Executor::insideHostFunction() { return callsHostFunctions; }

void Executor::pause(const std::function<void(const Update&)>& updated, const cpu::HostStores::Visit& stored) {
  Lock lock(mutex_);
  ++pauses_;
  roundEnds_.wait(lock, [&] { return !inRound_; });
  for (const auto& [address, word] : hostStores_.takeUpdated()) {
    const Vertex& kernel = graph_.vertices()[word.work];
    updated({Range::sized(address, word.size), {kernel.op->id, kernel.node}, word.first, word.hasForeignStore});
  }
  hostStores_.drain(stored);
}

void Executor::resume() {
  const Lock lock(mutex_);
  if (--pauses_ == 0) deviceWakes_.notify_one();
}

void Executor::expectModule(std::shared_ptr<const cpu::Module> code) {
  const Lock lock(mutex_);
  modules_.push_back(std::move(code));
}

void Executor::append(OpId id, Stamp stamp, Operation::Reader op) {
  if (op.isReceived()) return;
  if (op.isUnsupported()) {
    flush();
    endProgram(static_cast<int>(Status::CannotRun), "cannot emulate this program: " + text(op.getUnsupported()));
  }
  Bytes staged = stagedSourceOf(op);
  const Lock lock(mutex_);
  if (!staged.empty()) stagedBytes_[id] = std::move(staged);
  if (const auto delay = nextDelays_.extract(op.isWork() ? op.getStream() : 0)) delays_[id] = delay.mapped();
  if (op.isWork()) shared_.noteQueued(id, op.getWork());
  const std::size_t firstEdge = graph_.edges().size();
  const auto firstVertex = static_cast<VertexId>(walker_.size());
  graph_.append({id, stamp, Owned<Operation>(op)});
  walker_.growTo(graph_.vertices().size());
  for (const Edge& edge : std::span(graph_.edges()).subspan(firstEdge)) {
    // A host function's first and last operations happen inside it, so here they are no reason to wait.
    const bool inside = edge.kind == EdgeKind::Callback && (op.isCallbackBegin() || op.isCallbackEnd());
    if (!inside) walker_.addEdge(edge.from, edge.to);
  }
  for (VertexId vertex = firstVertex; vertex < walker_.size(); ++vertex) {
    const Work::Reader work = graph_.vertices()[vertex].work;
    if (work.isCollectives()) lastCollectives_[work.getCollectives().getCommunicator()] = vertex;
    if (walker_.waitCount(vertex) == 0) release(vertex);
  }
}

void Executor::release(VertexId id) {
  const Vertex& vertex = graph_.vertices()[id];
  if (const auto delay = delays_.extract(vertex.point == Point::Start ? vertex.op->id : 0)) {
    delayed_.emplace(steady_clock::now() + delay.mapped(), id);
    return deviceWakes_.notify_one();
  }
  if (vertex.work.isEventWait() && !shared_.mayStart(vertex.op->id)) {
    delayed_.emplace(steady_clock::now() + kPauseWhileStuck, id);
    return deviceWakes_.notify_one();
  }
  if (vertex.work.isCallback()) {
    functionsDue_.push_back(id);
    return functionsWake_.notify_one();
  }
  if (vertex.point == Point::Start && needsEngine(vertex.work)) {
    runnable_.insert(id);
  } else {
    atOnce_.push_back(id);
  }
  deviceWakes_.notify_one();
}

void Executor::finish(VertexId id) {
  const Vertex& vertex = graph_.vertices()[id];
  if (vertex.point != Point::Submit && vertex.node == kNoNode && !traitsOf(vertex.work).hasParts()) {
    process_.recording.journal.control().watchdog.reported[vertex.op->get().getStream()] = vertex.op->id;
  }
  walker_.finish(id, [this](VertexId next) { release(next); });
  if (walker_.hasFinishedAll()) hostWakes_.notify_all();
  if (std::ranges::any_of(waiters_, [&](const Clock* clock) { return allDone(*clock); })) hostWakes_.notify_all();
}

bool Executor::allDone(const Clock& clock) const {
  return std::ranges::all_of(clock.marks(), [&](Mark mark) { return walker_.hasFinished(mark.position); });
}

bool Executor::isDone(schema::Target::Reader target) {
  flush();
  const Lock lock(mutex_);
  return fault_ != CUDA_SUCCESS || allDone(graph_.awaitedBy(target));
}

void Executor::awaitCallOf(std::uint32_t thread) {
  Lock lock(mutex_);
  await(lock, Clock(graph_.awaitedBy(thread)));
}

void Executor::awaitCommunicator(std::uint32_t communicator) {
  Lock lock(mutex_);
  Clock clock;
  if (const auto last = lastCollectives_.extract(communicator))
    clock.raise({graph_.vertices()[last.mapped()].op->get().getStream(), last.mapped()});
  await(lock, clock);
}

std::shared_ptr<Endpoint> Executor::openEndpoint(std::uint64_t key, std::uint32_t rank, std::uint32_t size) {
  auto endpoint = std::make_shared<Endpoint>(key, rank, size, [this] {
    const Lock lock(mutex_);
    hasNewsOfRanks_ = true;
    deviceWakes_.notify_one();
  });
  collectives_.add(endpoint);
  return endpoint;
}

void Executor::closeEndpoint(Endpoint& endpoint) {
  collectives_.remove(endpoint);
  endpoint.close();
}

void Executor::await(Lock& lock, const Clock& clock) {
  const auto entry = waiters_.insert(waiters_.end(), &clock);
  const auto over = [&] { return fault_ != CUDA_SUCCESS || allDone(clock); };
  while (!over() || !printed_.empty()) {
    hostWakes_.wait(lock, [&] { return over() || !printed_.empty(); });
    unlocked(lock, [&] { flush(); });
  }
  waiters_.erase(entry);
}

bool Executor::awaitIdle(std::chrono::nanoseconds limit) {
  Lock lock(mutex_);
  return hostWakes_.wait_for(lock, limit, [&] { return fault_ != CUDA_SUCCESS || walker_.hasFinishedAll(); });
}

void Executor::withDevice(const std::function<void(cpu::Device&)>& visit) {
  Lock lock(mutex_);
  visits_.push_back(&visit);
  deviceWakes_.notify_one();
  hostWakes_.wait(lock, [&] { return fault_ != CUDA_SUCCESS || std::ranges::count(visits_, &visit) == 0; });
}

void Executor::serveVisit(Lock& lock) {
  mapPlacedGlobals();
  const auto* visit = visits_.front();
  unlocked(lock, [&] { (*visit)(device_); });
  visits_.pop_front();
  hostWakes_.notify_all();
}

void Executor::mapPlacedGlobals() {
  for (const Operation::Reader op : std::exchange(placedGlobals_, {})) device_.apply(op);
}

// An unmapping waits for no work. But work that it overtakes would fault here, before any trace could show the race.
void Executor::unmapWhatIsDue(Range reused) {
  if (delayedUnmaps_.empty()) return;
  while (oldestUnfinished_ < walker_.size() && walker_.hasFinished(oldestUnfinished_)) ++oldestUnfinished_;
  std::erase_if(delayedUnmaps_, [&](VertexId id) {
    if (oldestUnfinished_ < id && graph_.freedAt(id).clippedTo(reused).empty()) return false;
    device_.apply(graph_.vertices()[id].op->get());
    return true;
  });
}

std::chrono::nanoseconds Executor::timeOf(std::uint32_t event) {
  const Lock lock(mutex_);
  return eventTimes_[event];
}

// As on a GPU, the text waits for the host to wait, so that it does not cut into the host's own.
void Executor::print(std::string_view text) {
  Lock lock(mutex_);
  printed_ += text;
  hostWakes_.notify_all();
  if (printed_.size() > kMiB) unlocked(lock, [&] { flush(); });
}

void Executor::flush() {
  Lock lock(mutex_);
  if (printed_.empty()) return;
  lock.unlock();
  flockfile(stdout);  // first, so that two threads' pieces keep their order
  lock.lock();
  const std::string text = std::exchange(printed_, {});
  lock.unlock();
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  funlockfile(stdout);
}

std::string Executor::describe(VertexId id) const {
  const Vertex& vertex = graph_.vertices()[id];
  if (!vertex.work.isLaunch()) return fmt::format("operation {}", vertex.op->id);
  const auto name = graph_.objects().function(vertex.work.getLaunch().getFunction()).getName();
  return fmt::format("kernel {} (operation {})", shortKernelName(text(name)), vertex.op->id);
}

void Executor::awaitWork(Lock& lock) {
  for (;;) {
    while (!delayed_.empty() && delayed_.begin()->first <= steady_clock::now()) {
      release(delayed_.extract(delayed_.begin()).mapped());
    }
    if (!atOnce_.empty() || mayStartWork() || !running_.empty() || !visits_.empty() || hasNewsOfRanks_) return;
    if (!collectives_.isEmpty()) {
      if (!collectives_.whyNoneEnds().empty() && nobodyElseCanAct()) endHungProgram(lock);
      deviceWakes_.wait_for(lock, kPauseForRanks);
    } else if (delayed_.empty()) {
      deviceWakes_.wait(lock);
    } else {
      deviceWakes_.wait_until(lock, delayed_.begin()->first);
    }
  }
}

bool Executor::mayStartWork() const {
  if (runnable_.empty()) return false;
  return collectives_.isEmpty() || graph_.vertices()[*runnable_.begin()].work.isCollectives() ||
         steady_clock::now() - lastCollectiveStart_ > thresholds::kLongestEmulatedWaitForRanks;
}

VertexId Executor::takeRunnable() {
  const std::uint64_t place = chaosSeed_ ? drawFrom(*chaosSeed_, *runnable_.begin()) % runnable_.size() : 0;
  return runnable_.extract(std::next(runnable_.begin(), static_cast<std::ptrdiff_t>(place))).value();
}

void Executor::runDevice() {
  const InsideRewarp inside;
  Lock lock(mutex_);
  try {
    for (;;) {
      awaitWork(lock);
      while (!atOnce_.empty()) {
        const VertexId id = atOnce_.front();
        atOnce_.pop_front();
        start(lock, id);
      }
      if (!visits_.empty()) serveVisit(lock);
      const auto needsCompany = [&] {
        return stuck_ || idleRounds_ >= thresholds::kEmulatedIdleRoundsBeforeOverlap ||
               steady_clock::now() - lastChange_ > thresholds::kLongestEmulatedAlone;
      };
      if (std::exchange(hasNewsOfRanks_, false)) collectCollectives(lock);
      if (mayStartWork() && (running_.empty() || needsCompany())) {
        start(lock, takeRunnable());
      } else if (!running_.empty()) {
        advance(lock);
      }
    }
  } catch (const cpu::Fault& fault) {
    const std::string message = fmt::format("{} faulted: {}", describe(fault.work), fault.what());
    unlocked(lock, [&] {
      flush();
      say(message);
    });
    fault_ = errorOf(fault.kind);
    hostWakes_.notify_all();
  } catch (const std::exception& error) {
    unlocked(lock, [&] { flush(); });
    endProgram(static_cast<int>(Status::CannotRun), fmt::format("cannot emulate this program: {}", error.what()));
  }
}

void Executor::start(Lock& lock, VertexId id) {
  const Vertex vertex = graph_.vertices()[id];
  const Operation::Reader op = vertex.op->get();
  const Work::Reader work = vertex.work;
  unmapWhatIsDue(op.isMap()          ? Range::sized(op.getMap().getAddress(), op.getMap().getSize())
                 : work.isAllocate() ? Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize())
                                     : Range());
  if (op.isUnmap()) {
    delayedUnmaps_.push_back(id);
  } else if (vertex.point == Point::Submit && op.isModuleLoad()) {
    device_.loadModule(op.getModuleLoad().getId(), modules_.front());
    modules_.pop_front();
  } else if (vertex.point == Point::Submit && op.isGlobal()) {
    device_.placeGlobal(op.getGlobal());
    placedGlobals_.push_back(op);
  } else if (vertex.point == Point::Submit) {
    // Only now, or older work would make the engine lay out a module that has just some of its variables placed.
    if (op.getStream() != 0 && op.isWork()) mapPlacedGlobals();
    device_.apply(op);
    collectives_.apply(op);
  } else if (work.isEventRecord() || work.isTriggerRecord()) {
    eventTimes_[work.isEventRecord() ? work.getEventRecord() : work.getTriggerRecord()] =
        std::chrono::nanoseconds(process_.recording.journal.now());
  }
  if (work.isEventRecord() || work.isEventWait()) shared_.noteStarted(vertex.op->id);
  if (!needsEngine(work)) return finish(id);

  if (vertex.point == Point::Start) {
    idleRounds_ = 0;
    stuck_ = stuckAlone_ = false;
    lastChange_ = steady_clock::now();
  }
  const DeviceRun run{traitsOf(work).isTimed ? vertex.op->id : 0, vertex.node, work.isLaunch(),
                      process_.recording.journal.now()};
  if (work.isCollectives()) {
    runsOfCollectives_[id] = run;
    lastCollectiveStart_ = steady_clock::now();
    unlocked(lock, [&] {
      device_.start(id, work);
      collectives_.start(device_, id, work.getCollectives());
    });
    return collectCollectives(lock);
  }
  running_.push_back({id, run});
  const auto staged = stagedBytes_.extract(vertex.op->id);
  auto threads = chaosSeed_ ? shuffledThreads(drawFrom(*chaosSeed_, vertex.op->id)) : nullptr;
  unlocked(lock, [&] {
    device_.start(id, work, [&](const ByteSink& sink) { sink(staged.mapped()); }, {std::move(threads)});
  });
  collectFinished(lock);
}

void Executor::collectFinished(Lock& lock) {
  for (std::size_t i = running_.size(); i-- > 0;) {
    const Running work = running_[i];
    if (device_.isRunning(work.id)) continue;
    running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(i));
    endRun(lock, work);
  }
}

void Executor::collectCollectives(Lock& lock) {
  for (const auto& ended : unlocked(lock, [&] { return collectives_.collect(device_); })) {
    const Vertex vertex = graph_.vertices()[ended.work];
    if (ended.received && process_.recording.options().keepsPeerData && needsPeers(vertex.work.getCollectives()))
      unlocked(lock, [&] { commitReceived(process_.recording, {vertex.op->id, vertex.node}, *ended.received); });
    stuckAlone_ = false;
    endRun(lock, {static_cast<VertexId>(ended.work), runsOfCollectives_.extract(ended.work).mapped()});
  }
}

void Executor::endRun(Lock& lock, Running work) {
  DeviceRun& run = work.run;
  process_.hostMemory.readGuard.rearm();
  run.duration = process_.recording.journal.now() - run.start;
  if (run.operation != 0 && process_.recording.options().deviceOrder != DeviceOrderMode::Never) {
    unlocked(lock, [&] {
      const std::lock_guard sending(process_.recording.mutex);
      process_.recording.journal.send(RecordKind::DeviceRuns, bytesOf(run));
    });
  }
  finish(work.id);
}

Executor::Pace Executor::runRound(Lock& lock) {
  deviceWakes_.wait(lock, [&] { return pauses_ == 0; });
  inRound_ = true;
  const auto end = kj::defer([&] {
    inRound_ = false;
    roundEnds_.notify_all();
  });
  Pace pace{};
  unlocked(lock, [&] { shared_.whileLocked([&] { pace = device_.advance(); }); });
  return pace;
}

void Executor::advance(Lock& lock) {
  const std::chrono::nanoseconds before = device_.now();
  const Pace pace = runRound(lock);
  stuck_ = pace == Pace::Stuck;
  if (stuck_) {
    const bool alone = nobodyElseCanAct() && (collectives_.isEmpty() || !collectives_.whyNoneEnds().empty());
    if (std::exchange(stuckAlone_, alone) && alone) endHungProgram(lock);
  }
  if (pace == Pace::Finishing) {
    lastChange_ = steady_clock::now();
    stuckAlone_ = false;
  }
  if (pace > Pace::Polling) {
    idleRounds_ = 0;
    return collectFinished(lock);
  }
  // A kernel that gives the host some time must really give it.
  if (idleRounds_++ == 0) deviceTime_ = steady_clock::now();
  deviceTime_ += device_.now() - before;
  if (stuck_) deviceTime_ = std::max(deviceTime_, steady_clock::now() + kPauseWhileStuck);
  if (deviceTime_ > steady_clock::now()) {
    deviceWakes_.wait_until(lock, deviceTime_, [&] { return !atOnce_.empty() || !runnable_.empty(); });
  }
}

bool Executor::nobodyElseCanAct() {
  if (!running_.empty() && shared_.hasMemory()) return false;
  const auto blocked = std::ranges::count_if(waiters_, [&](const Clock* clock) { return !allDone(*clock); });
  if (blocked == 0 || !atOnce_.empty() || !runnable_.empty() || !functionsDue_.empty() || !delayed_.empty())
    return false;
  std::error_code unreadable;
  const std::filesystem::directory_iterator threads("/proc/self/task", unreadable);
  return static_cast<std::size_t>(std::distance(begin(threads), end(threads))) == blocked + ownThreadCount;
}

void Executor::endHungProgram(Lock& lock) {
  std::string message = "the program can never go on: every host thread waits for the device, which is stuck";
  for (const Running& work : running_) {
    const auto site = device_.whereIs(work.id);
    message += fmt::format("; {}{}", describe(work.id), site ? " waits in " + site->describe() : "");
  }
  for (const auto& [id, reason] : collectives_.whyNoneEnds()) {
    const Collective::Reader call = graph_.vertices()[id].work.getCollectives().getCalls()[0];
    message += fmt::format("; the {} ({}) never ends, as {}", describeCollective(call), describe(id), reason);
  }
  if (!collectives_.isEmpty()) message += ". `rewarp report` on the traces of all ranks names the first cause";
  lock.unlock();
  flush();
  process_.recording.journal.control().hung = true;
  endProgram(static_cast<int>(Status::Hung), message);
}

void Executor::runHostFunctions() {
  callsHostFunctions = true;
  for (Lock lock(mutex_);; functionsDue_.pop_front()) {
    HostFunction* function = nullptr;
    functionsWake_.wait(lock, [&] {
      if (functionsDue_.empty()) return false;
      const Vertex& vertex = graph_.vertices()[functionsDue_.front()];
      const auto known = functions_.extract({vertex.op->id, vertex.node});  // a moment after its operation
      return known && (function = known.mapped()) != nullptr;
    });
    unlocked(lock, [&] {
      flush();
      HostFunction::runHostFunction(function);
    });
    finish(functionsDue_.front());
  }
}

}  // namespace rewarp::emulator
