#include "replayer/simulator/device.h"

#include <fmt/format.h>
#include <xmmintrin.h>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/container/blocking.h"
#include "format/model/value_steps.h"
#include "format/model/work_traits.h"
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/loaded_module.h"
#include "replayer/simulator/machine/hang_prover.h"
#include "replayer/simulator/machine/stall_observer.h"
#include "replayer/simulator/machine/transfers.h"

namespace rewarp::cpu {
namespace {

// The clock is that of a GPU on which the warps of a round run side by side. Waiting is counted as slow as it is here,
// so that a kernel's own timeout takes no longer than on a GPU.
constexpr std::uint64_t kNsPerInstruction = 4;
constexpr std::uint64_t kNsPerWaitingInstruction = 16;
constexpr std::uint64_t kNsPerWaitingRound = 1000;
constexpr std::uint64_t kNsPerStuckRound = 1'000'000;

constexpr int kMostRoundsToExplain = 256;
constexpr std::uint32_t kHeapSizeLimit = 2;  // CU_LIMIT_MALLOC_HEAP_SIZE
constexpr std::uint64_t kWorkspaceBytes = 16;
constexpr std::uint32_t kDefaultFloatControl = 0x1f80;

bool fits(const Shape& shape, const Shape& limits, std::uint64_t volume) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (shape[axis] == 0 || shape[axis] > limits[axis]) return false;
  }
  return volumeOf(shape) <= volume;
}

void requirePossible(const Launch& launch) {
  bool possible = fits(launch.grid, {INT32_MAX, UINT16_MAX, UINT16_MAX}, UINT64_MAX) &&
                  fits(launch.block, {1024, 1024, 64}, 1024) && fits(launch.cluster, {16, 16, 16}, 16) &&
                  launch.dynamicSharedBytes <= kMaxSharedBytes;
  for (std::size_t axis = 0; axis < 3; ++axis) possible = possible && launch.grid[axis] % launch.cluster[axis] == 0;
  if (possible) return;
  fail(Status::BadFile, "no GPU can launch a grid of ({}) in clusters of ({}), with blocks of ({}) and {}",
       fmt::join(launch.grid, ","), fmt::join(launch.cluster, ","), fmt::join(launch.block, ","),
       counted(launch.dynamicSharedBytes, "shared byte"));
}

std::string nameOf(schema::Allocation::Reader allocation) {
  return onHost(allocation.getKind()) ? "host allocation" : "allocation";
}

}  // namespace

struct Device::State {
  struct Physical {
    std::uint64_t size = 0;
    Memory::Storage storage;
  };
  struct Steps {
    capnp::List<schema::ValueStep>::Reader list;
    unsigned done = 0;
  };

  explicit State(Options given) : options(std::move(given)), transfers(machine.memory, images, options.liveHost) {}

  void materialize();
  void startLaunch(WorkId id, schema::Launch::Reader described, LaunchPlan plan);
  bool advanceSteps();
  Pace runRound();

  Options options;
  Machine machine;
  Images images{machine.memory};
  Transfers transfers;
  LoadedModule::Areas areas;
  std::map<std::uint32_t, LoadedModule> modules;
  std::vector<std::uint32_t> unmappedModules;
  std::unordered_map<std::uint32_t, Owned<schema::Function>> functions;
  std::unordered_map<std::uint32_t, Physical> physicals;
  std::uint64_t launches = 0;
  Observation unwatched;  // of launches that need a race detector only to time their memory
  std::map<WorkId, Grid> grids;
  std::map<WorkId, Steps> steps;
  HangProver prover{machine};
  WriteTracer tracer{options.traced};
  Stall::Proof proof{};  // of the last round
  std::uint64_t quietInstructions = 0;
};

void Device::State::materialize() {
  for (const std::uint32_t id : std::exchange(unmappedModules, {})) {
    if (const auto module = modules.find(id); module != modules.end()) module->second.materialize(machine.memory);
  }
}

Device::Device(Options options) : state_(std::make_unique<State>(std::move(options))) {
  vectorsInUse();  // refuses a processor without them
  state_->machine.multiprocessors = std::max(state_->options.model.get().getMultiprocessors(), 1U);
  state_->machine.images = &state_->images;
  state_->machine.print = state_->options.print;
  state_->machine.hostStores = state_->options.hostStores;
  if (!state_->options.traced.empty()) state_->machine.accessObservers.push_back(&state_->tracer);
}

Device::~Device() = default;

void Device::loadModule(std::uint32_t id, const std::shared_ptr<const Module>& code) {
  if (!state_->modules.try_emplace(id, code, state_->areas).second) {
    fail(Status::BadFile, "the trace defines module {} twice", id);
  }
}

void Device::placeGlobal(schema::Global::Reader global) {
  defined(state_->modules, global.getModule(), "module")
      .place(text(global.getName()), Range::sized(global.getAddress(), global.getSize()), global.getManaged());
}

void Device::backPhysical(std::uint32_t id, std::uint64_t size, Memory::Storage bytes) {
  state_->physicals[id] = {size, std::move(bytes)};
}

void Device::apply(Operation::Reader op) {
  State& s = *state_;
  if (op.isModuleUnload() || op.isMap() || op.isUnmap() || op.isArrayDestroy()) s.prover.reset();
  s.images.apply(op);
  switch (op.which()) {
    case Operation::FUNCTION:
      s.functions[op.getFunction().getId()] = Owned<schema::Function>(op.getFunction());
      return;
    case Operation::GLOBAL:
      return s.unmappedModules.push_back(op.getGlobal().getModule());
    case Operation::MODULE_UNLOAD:
      return defined(s.modules, op.getModuleUnload(), "module").unload(s.machine.memory);
    case Operation::LIMIT:
      if (op.getLimit().getKey() == kHeapSizeLimit) s.machine.heap.raiseLimit(op.getLimit().getValue());
      return;
    case Operation::PHYSICAL_CREATE:
      if (const auto physical = op.getPhysicalCreate(); !s.physicals.contains(physical.getId()))
        backPhysical(physical.getId(), physical.getSize(), Memory::zeroed(physical.getSize()));
      return;
    case Operation::PHYSICAL_RELEASE:
      s.physicals.erase(op.getPhysicalRelease());
      return;
    case Operation::MAP: {
      const auto mapping = op.getMap();
      const auto& [size, storage] = defined(s.physicals, mapping.getPhysical(), "physical memory");
      if (!Window{0, size}.holds(mapping.getOffset(), mapping.getSize()))
        fail(Status::BadFile, "it maps more than there is");
      const Range range = Range::sized(mapping.getAddress(), mapping.getSize());
      s.machine.aliases.map(range, mapping.getPhysical(), mapping.getOffset());
      return s.machine.memory.map(range, {storage, storage.get() + mapping.getOffset()}, "mapping");
    }
    case Operation::UNMAP: {
      const Range range = Range::sized(op.getUnmap().getAddress(), op.getUnmap().getSize());
      s.machine.aliases.unmap(range);
      return s.machine.memory.unmap(range);
    }
    default:
      return;
  }
}

void Device::State::startLaunch(WorkId id, schema::Launch::Reader described, LaunchPlan plan) {
  const schema::Function::Reader function = defined(functions, described.getFunction(), "function").get();
  LoadedModule& module = defined(modules, function.getModule(), "module");
  module.materialize(machine.memory);
  Launch launch;
  module.prepare(function, view(described.getParameters()), launch);
  launch.work = id;
  launch.number = ++launches;
  launch.grid = shapeOf(described.getGrid());
  launch.block = shapeOf(described.getBlock());
  launch.cluster = described.getCluster().getX() != 0 ? shapeOf(described.getCluster()) : launch.kernel->cluster;
  launch.explicitCluster = launch.cluster[0] != 0;
  if (!launch.explicitCluster) launch.cluster = {1, 1, 1};
  if (launch.kernel->fixedBlock[0] != 0) {
    launch.block = launch.kernel->fixedBlock;
    for (std::size_t axis = 0; axis < 3; ++axis)
      launch.grid[axis] = std::min<std::uint64_t>(std::uint64_t{launch.grid[axis]} * launch.cluster[axis], UINT32_MAX);
  }
  launch.dynamicSharedBytes = described.getSharedBytes();
  launch.dependent = plan.followsTrigger;
  launch.memory = plan.memory;
  requirePossible(launch);

  const std::uint64_t perMultiprocessor = blocksPerMultiprocessor(
      options.model.get(), volumeOf(launch.block), launch.kernel->sharedBytes + launch.dynamicSharedBytes);
  launch.residentBlocks = options.residentBlocks != 0
                              ? options.residentBlocks
                              : std::max<std::uint64_t>(perMultiprocessor, 1) * machine.multiprocessors;
  if (described.getCooperative()) {
    if (volumeOf(launch.grid) > launch.residentBlocks) {
      fail(Status::CannotRun, "it needs {} resident at once, and may have {}", counted(volumeOf(launch.grid), "block"),
           launch.residentBlocks);
    }
    launch.workspace = areas.variables = roundUp(areas.variables, kWorkspaceBytes);
    areas.variables += kWorkspaceBytes;
    machine.memory.map(Range::sized(launch.workspace, kWorkspaceBytes), Memory::zeroed(kWorkspaceBytes),
                       "grid barrier");
  }
  if (!plan.threads) plan.threads = std::make_unique<ThreadScheduler>();
  Grid& grid = grids.try_emplace(id, machine, std::move(launch), std::move(plan.threads)).first->second;
  if (plan.watch.any() || plan.memory.any()) {
    grid.syncObserver = std::make_unique<RaceDetector>(grid.launch, plan.watch,
                                                       plan.watch.any() ? *plan.seen : unwatched, options.shadowBytes);
  }
  if (plan.watch.footprint != Watch::Grain::None) {
    grid.gridWait = &plan.seen->footprint.gridWait;
    *grid.gridWait = GridWait::NEVER;
  }
  if (plan.followValues) grid.values = plan.followValues(grid);
  if (plan.primary) grid.startEarly(grids.at(*plan.primary));
}

void Device::start(WorkId id, Work::Reader work, const Source& staged, LaunchPlan plan) try {
  State& s = *state_;
  if (!work.isNothing()) s.prover.reset();
  if (work.isLaunch()) s.quietInstructions = 0;
  if (traitsOf(work).executes() && !work.isLaunch()) s.materialize();
  switch (work.which()) {
    case Work::LAUNCH:
      return s.startLaunch(id, work.getLaunch(), std::move(plan));
    case Work::COPY:
      return s.transfers.copy(work.getCopy(), staged);
    case Work::FILL:
      return s.transfers.fill(work.getFill());
    case Work::VALUES:
      s.steps[id] = {work.getValues()};
      return;
    case Work::ALLOCATE: {
      const auto allocation = work.getAllocate();
      const bool inPlace = s.options.liveHost && onHost(allocation.getKind());
      return s.machine.memory.map(
          Range::sized(allocation.getAddress(), allocation.getSize()),
          inPlace ? Memory::borrowed(allocation.getAddress()) : Memory::zeroed(allocation.getSize()),
          nameOf(allocation));
    }
    case Work::FREE:
      return s.machine.memory.free(work.getFree());
    default:
      return;
  }
} catch (Fault& fault) {
  fault.work = id;
  throw;
}

void Device::runOnly(WorkId id, std::span<const std::uint64_t> blocks) { state_->grids.at(id).runOnly(blocks); }

void Device::abandon(WorkId id) {
  state_->prover.reset();
  if (const auto grid = state_->grids.find(id); grid != state_->grids.end() && grid->second.values)
    grid->second.values->endLaunch();
  state_->grids.erase(id);
}

bool Device::isRunning(WorkId id) const { return state_->grids.contains(id) || state_->steps.contains(id); }

bool Device::anyRunning() const { return !state_->grids.empty() || !state_->steps.empty(); }

bool Device::State::advanceSteps() {
  for (auto& [id, entry] : steps) {
    try {
      while (entry.done < entry.list.size() && transfers.tryStep(entry.list[entry.done], machine.hostStores)) {
        ++entry.done;
        prover.reset();
      }
    } catch (Fault& fault) {
      fault.work = id;
      throw;
    }
  }
  return std::erase_if(steps, [](const auto& entry) { return entry.second.done == entry.second.list.size(); }) > 0;
}

Device::Pace Device::State::runRound() {
  // A program built with -ffast-math flushes subnormals on all its threads.
  const auto restore = kj::defer([before = _mm_getcsr()] { _mm_setcsr(before); });
  _mm_setcsr(kDefaultFloatControl);
  Pace pace = advanceSteps() ? Pace::Finishing : Pace::Stuck;
  Grid::Round all;
  for (auto entry = grids.begin(); entry != grids.end();) {
    Grid::Round round;
    try {
      round = entry->second.advance();
    } catch (const Fault& fault) {
      Fault placed(fault.kind, fmt::format("{}, by {}", fault.what(), fault.site.describe()));
      placed.work = entry->first;
      placed.site = fault.site;
      placed.address = fault.address;
      throw std::move(placed);
    }
    pace = std::max(pace, round.finished ? Pace::Finishing
                          : round.worked ? Pace::Working
                          : round.stuck  ? Pace::Stuck
                                         : Pace::Polling);
    all.instructions += round.instructions;
    all.longestTurn = std::max(all.longestTurn, round.longestTurn);
    all.sleptNs = std::max(all.sleptNs, round.sleptNs);
    if (entry->second.isDone() && entry->second.launch.workspace != 0)
      machine.memory.free(entry->second.launch.workspace);
    if (entry->second.isDone() && entry->second.values) entry->second.values->endLaunch();
    entry = entry->second.isDone() ? grids.erase(entry) : std::next(entry);
  }
  std::uint64_t passed = all.longestTurn * kNsPerInstruction;
  if (pace == Pace::Polling) passed = std::max(kNsPerWaitingRound, all.instructions * kNsPerWaitingInstruction);
  machine.nowNs += pace == Pace::Stuck ? kNsPerStuckRound : passed + all.sleptNs;
  quietInstructions = pace == Pace::Finishing ? 0 : quietInstructions + all.instructions;
  return pace;
}

Device::Pace Device::advance() {
  State& s = *state_;
  const Pace pace = s.runRound();
  s.proof = pace == Pace::Stuck ? Stall::Proof::Still : Stall::Proof::None;
  if (pace == Pace::Stuck || pace == Pace::Finishing) {
    s.prover.reset();
    return pace;
  }
  s.proof = s.prover.afterRound(s.grids);
  return s.proof == Stall::Proof::None ? pace : Pace::Stuck;
}

std::chrono::nanoseconds Device::now() const { return std::chrono::nanoseconds(state_->machine.nowNs); }

std::optional<ThreadSite> Device::whereIs(WorkId id) const {
  const auto grid = state_->grids.find(id);
  return grid == state_->grids.end() ? std::nullopt : grid->second.anyThread();
}

void Device::read(schema::Place::Reader from, schema::Extent::Reader extent, const ByteSink& sink) {
  state_->materialize();
  state_->transfers.read(from, extent, sink);
}

void Device::write(schema::Place::Reader to, schema::Extent::Reader extent, const Source& source) {
  state_->prover.reset();
  state_->materialize();
  state_->transfers.write(to, extent, source);
}

Machine& Device::machine() { return state_->machine; }

void Device::mapVariables() { state_->materialize(); }

const std::map<WorkId, Grid>& Device::grids() const { return state_->grids; }

std::uint64_t Device::quietInstructions() const { return state_->quietInstructions; }

void Device::noteWrite(Range range, WorkId work) { state_->tracer.noteWrite(range, work, state_->machine.memory); }

Stall Device::explain() {
  State& s = *state_;
  s.prover.reset();
  StallObserver stallObserver(s.grids);
  ThreadScheduler fair;
  s.machine.accessObservers.push_back(&stallObserver);
  s.machine.observesLoads = true;
  s.machine.schedulerOverride = &fair;
  const auto leave = kj::defer([&] {
    std::erase(s.machine.accessObservers, &stallObserver);
    s.machine.observesLoads = false;
    s.machine.schedulerOverride = nullptr;
  });
  for (int round = 0; round < kMostRoundsToExplain && !stallObserver.hasSeenAllLanes(); ++round) s.runRound();

  Stall stall{s.proof, stallObserver.groups(s.tracer), {}, true, !s.options.traced.empty()};
  for (const auto& [id, grid] : s.grids) {
    if (grid.unstartedBlocks() > 0 && !grid.warps().empty()) stall.unstartedBlocks[id] = grid.unstartedBlocks();
  }
  for (const auto& [id, entry] : s.steps) {
    const Range range = rangeOf(entry.list[entry.done]);
    const Word word{range.begin, static_cast<std::uint32_t>(range.size())};
    StuckGroup& group =
        stall.groups.emplace_back(StuckGroup{.work = id, .doing = StuckGroup::Doing::Polls, .word = word});
    if (const Window window = s.machine.memory.find(word.address); window.holds(word.address, word.size))
      group.value = valueAt(window.at(word.address), word);
    if (s.tracer.writers.contains(word)) group.writer = s.tracer.writers.at(word).write;
  }
  return stall;
}

Range Device::findVariable(std::uint32_t module, std::string_view name) {
  LoadedModule& loaded = defined(state_->modules, module, "module");
  loaded.materialize(state_->machine.memory);
  return loaded.findVariable(name);
}

Region Device::wholeOfArray(std::uint32_t id) const { return state_->images.wholeOf(id); }

bool Device::isAllocated(Range range) const { return state_->machine.memory.covers(range); }

bool Device::isOwnAddress(std::uint64_t address) { return kOwnAddresses.holds(address); }

bool Device::isCodeAddress(std::uint64_t address) { return roundDown(address, kAreaBytes) == kCodeArea; }

void Device::numberFunctions(std::multimap<std::uint64_t, std::uint64_t> addresses) {
  state_->machine.numberedFunctions = std::move(addresses);
}

std::uint32_t blocksPerMultiprocessor(schema::Device::Reader model, std::uint64_t threads, std::uint64_t sharedBytes) {
  constexpr std::uint64_t kSharedUnit = 128;
  const std::uint64_t shared = roundUp(sharedBytes, kSharedUnit) + (model.getMajor() >= 8 ? kReservedSharedBytes : 0);
  return std::min<std::uint64_t>(
      {model.getBlocksPerMultiprocessor(),
       model.getThreadsPerMultiprocessor() / std::max<std::uint64_t>(roundUp(threads, kLanes), 1),
       model.getSharedPerMultiprocessor() / std::max<std::uint64_t>(shared, 1)});
}

}  // namespace rewarp::cpu
