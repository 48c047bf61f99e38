#include "replayer/run/hand_over_engine.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/code/variables.h"
#include "format/container/blocking.h"
#include "format/model/region.h"
#include "replayer/engines/common/mapping_aliases.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp {
namespace {

// A GPU's pointers to functions mean nothing to the CPU engine, so a table of them keeps the value that the PTX gives
// it.
bool holdsCodeAddress(const cpu::Module& module, const cpu::Module::Symbol& symbol) {
  return std::ranges::any_of(symbol.variable->pointers, [&](const cpu::Variable::Pointer& pointer) {
    const auto target = module.resolve(symbol.unit, pointer.symbol);
    return target && (module.symbols()[*target].function || isCompilersString(pointer.symbol));
  });
}

}  // namespace

HandOverEngine::HandOverEngine(const RunContext& context, Engine& gpu, HandOverCode& code, const Orders& orders,
                               std::function<void(OpId)> onProgress)
    : program_(context.program),
      gpu_(gpu),
      code_(code),
      orders_(orders),
      onProgress_(std::move(onProgress)),
      signals_(context.program),
      context_{context.program, context.outputs, signals_, context.observations, Decoding::Watched, true} {
  for (const HandOver& handOver : orders.handOvers) handOvers_[program_.find(handOver.launch).value_or(0)] = handOver;
}

Simulator HandOverEngine::keepSimulator() {
  makeCpuEngine(context_);
  keepsCpuEngine_ = true;
  return {&cpu_->device(), &code_.code()};
}

bool HandOverEngine::handOver(VertexId launch) {
  if (!obstacleTo(launch).empty()) return false;
  handOvers_.try_emplace(launch, HandOver{program_.keyOf(launch)});
  return true;
}

std::vector<HandOver> HandOverEngine::handOvers() const {
  const auto all = handOvers_ | std::views::values;
  return {all.begin(), all.end()};
}

void HandOverEngine::start(VertexId id) {
  KernelOrder order = takeOrder();
  if (handsOver(id) && orders_.use == HandOverUse::Trial) {
    runTrial(id, std::exchange(order, {}), results_.emplace_back(HandOverResult{program_.keyOf(id)}));
  } else if (handsOver(id) && takeEffect(id, std::exchange(order, {}))) {
    return;
  }
  noteObjects(id);
  if (program_.isChoice(id)) running_.insert(id);
  gpu_.orderThreads(std::move(order));
  gpu_.start(id);
}

Engine::State HandOverEngine::poll(VertexId id) {
  const State state = gpu_.poll(id);
  if (state == State::Done) running_.erase(id);
  return state;
}

void HandOverEngine::noteObjects(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  const Operation::Reader op = vertex.op->get();
  images_.note(op);
  if (vertex.work.isAllocate()) {
    const auto allocation = vertex.work.getAllocate();
    live_.assign(rangeOfBlock(allocation), onHost(allocation.getKind()) ? "host allocation" : "allocation");
  } else if (vertex.work.isFree()) {
    live_.erase(program_.graph().freedAt(id));
  } else if (op.isMap()) {
    live_.assign(rangeOfBlock(op.getMap()), "mapping");
  } else if (op.isUnmap()) {
    live_.erase(rangeOfBlock(op.getUnmap()));
  } else if (op.isGlobal() && !op.getGlobal().getManaged()) {
    live_.assign(rangeOfBlock(op.getGlobal()), "variable " + text(op.getGlobal().getName()));
  } else if (op.isLimit()) {
    settings_.push_back(vertex.op->id);
  }
}

std::string HandOverEngine::obstacleTo(VertexId launch) {
  return running_.empty() ? code_.refusalOf(functionOf(launch)) : "it runs beside other work";
}

void HandOverEngine::makeCpuEngine(const RunContext& context) {
  cpu::Device::Options options{Owned<schema::Device>(recordedDevice(program_.trace())), orders_.residentBlocks, false,
                               nullptr};
  cpu_ = std::make_unique<CpuEngine>(context, code_.code(), std::move(options));
  cpu_->borrowsMemory();
  cpu_->device().machine().memory.fetchWith(
      [this](Range mapping, std::uint64_t address) { return memory_.value().around(mapping, address); });
  defined_.clear();
  images_.startAfresh();
  ownVariables_ = {};
}

void HandOverEngine::define(OpId operation) {
  if (defined_.insert(operation).second) cpu_->start(program_.find({operation}).value());
}

// Each gets the address that the GPU's has, so pointers to it hold on both sides.
void HandOverEngine::placeVariables(std::uint32_t module) {
  const std::shared_ptr<const cpu::Module> code = code_.code().module(module);
  for (const cpu::Module::Symbol& symbol : code->symbols()) {
    const std::optional<cpu::Variable>& variable = symbol.variable;
    if (!variable || variable->external || variable->managed || isCompilersString(variable->name)) continue;
    if (variable->space != cpu::Space::Global && variable->space != cpu::Space::Const) continue;
    const std::string name(variable->name);
    const Range range = gpu_.memory()->findVariable(module, name);
    if (range.empty() || range.size() != variable->size) continue;  // the machine code has no use for it
    const bool isOwn = holdsCodeAddress(*code, symbol);
    Draft<schema::Global> placed;
    placed.root().setModule(module);
    placed.root().setName(name);
    placed.root().setAddress(range.begin);
    placed.root().setSize(range.size());
    placed.root().setManaged(!isOwn);  // like a managed one, it lies in memory that is mapped for it
    cpu_->device().placeGlobal(placed.reader());
    if (isOwn) ownVariables_.add(range);
    live_.assign(range, "variable " + name);
  }
}

void HandOverEngine::lendMemory() {
  memory_.emplace(*gpu_.memory());
  lent_.clear();
  for (const auto& [range, what] : live_.all()) {
    if (ownVariables_.meets(range) || !gpu_.memory()->holds(range)) continue;
    cpu_->device().machine().memory.map(range, nullptr, what);
    lent_.push_back(range);
  }
}

void HandOverEngine::reclaimMemory() {
  for (const Range range : lent_) cpu_->device().machine().memory.unmap(range);
  memory_.reset();
}

void HandOverEngine::execute(VertexId id, KernelOrder order, HandOverResult& result) {
  const RecordedOp& function = code_.definitionOf(functionOf(id));
  const std::uint32_t module = function.get().getFunction().getModule();
  if (const OpId load = code_.loadOf(module).id; !defined_.contains(load)) {
    define(load);
    placeVariables(module);
  }
  define(function.id);
  for (const OpId setting : settings_) define(setting);
  images_.lend(*gpu_.memory(), cpu_->device());
  lendMemory();
  cpu_->orderThreads(std::move(order));
  cpu_->start(id);
  try {
    cpu_->device().runOnly(id, handOvers_.at(id).blocks);
  } catch (const Error& error) {
    fail(error.status(), "the schedule hands over {}: {}", program_.describe(id), error.what());
  }
  const cpu::Grid& grid = cpu_->device().grids().at(id);
  result.grid = grid.launch.grid;
  result.cluster = grid.launch.cluster;
  result.blocksRun = grid.unstartedBlocks();
  runRounds(id, result);
}

void HandOverEngine::runRounds(VertexId id, HandOverResult& result) {
  const std::uint64_t mostRounds = handOvers_.at(id).rounds;
  const std::uint64_t mostSteps = orders_.timeouts.steps != 0 ? orders_.timeouts.steps : thresholds::kStepBudget;
  const Duration began = now();
  Duration lastEnd = cpu_->now();
  for (result.rounds = 0; cpu_->poll(id) != State::Done; result.took = now() - began) {
    if (cpu_->isStuck()) throw Hung();
    if (cpu_->quietSteps() > mostSteps) throw Hung{counted(mostSteps, "step")};
    if (const std::chrono::duration<double> limit = orders_.timeouts.beforeHang; cpu_->now() - lastEnd > limit)
      throw Hung{fmt::format("{:g} s on the engine's clock", limit.count())};
    const bool isLate = orders_.longestTrial != Duration() && result.took > orders_.longestTrial;
    if (result.rounds > 0 && (isLate || result.rounds == mostRounds)) {
      result.shortfall = "its share of the time ran out";
      result.blocksRun -= cpu_->device().grids().at(id).unstartedBlocks();
      return;
    }
    onProgress_(program_.vertex(id).op->id);
    ++result.rounds;
    if (cpu_->pass({})) lastEnd = cpu_->now();
  }
}

// Two copies of one physical byte would not see each other's stores.
void HandOverEngine::requireNoAliases(const RangeSet& used) {
  const auto isMapping = [](const auto& entry) { return entry.value == "mapping"; };
  const auto meetsMapping = [&](Range range) { return std::ranges::any_of(live_.overlapping(range), isMapping); };
  if (std::ranges::none_of(used.ranges(), meetsMapping)) return;
  const MappingAliases aliases(program_);
  for (const Range range : used.ranges()) {
    for (const MappingAliases::Twin& twin : aliases.twinsOf(range)) {
      if (used.meets(twin.bytes)) fail(Status::CannotRun, "it may reach the same memory through two mappings");
    }
  }
}

bool HandOverEngine::takeEffect(VertexId id, KernelOrder order) {
  if (const std::string obstacle = obstacleTo(id); !obstacle.empty())
    fail(Status::CannotRun, "{} cannot be handed to the CPU engine: {}", program_.describe(id), obstacle);
  if (!keepsCpuEngine_) makeCpuEngine(context_);
  HandOverResult result;
  execute(id, std::move(order), result);
  // Arrays are not written back, so the GPU must run a launch that has changed one.
  const bool isWhole = result.shortfall.empty() && result.blocksRun == cpu::volumeOf(result.grid) &&
                       !images_.haveChanged(cpu_->device());
  if (isWhole) {
    requireNoAliases(memory_->fetched());
    memory_->writeBack();
  }
  cpu_->device().abandon(id);
  reclaimMemory();
  return isWhole;
}

void HandOverEngine::executeOnTrial(VertexId id, const RunContext& context, KernelOrder order, HandOverResult& result) {
  const bool isSteered = order.steers();
  try {
    makeCpuEngine(context);
    execute(id, std::move(order), result);
    requireNoAliases(memory_->fetched());
  } catch (const Hung& hung) {
    const bool isSample = result.blocksRun < cpu::volumeOf(result.grid);
    if (isSteered && !isSample) throw;
    result.shortfall = !hung.limit.empty() ? "nothing ends in " + hung.limit
                       : isSample          ? "it waits, perhaps for blocks that were left out"
                                           : "it waits for ever in the CPU engine's default order";
  } catch (const DeviceFault& fault) {
    if (isSteered) throw;
    result.shortfall = fmt::format("it faults on the CPU engine: {}", fault.what());
  } catch (const Error& error) {
    if (error.status() != Status::CannotRun) throw;
    result = {.launch = result.launch, .shortfall = error.what()};
  }
  cpu_.reset();
}

void HandOverEngine::runTrial(VertexId id, KernelOrder order, HandOverResult& result) {
  result.shortfall = obstacleTo(id);
  if (!result.shortfall.empty()) return;
  std::optional<FetchedMemory> control;
  if (order.steers()) {
    const WatchList nothing;
    ObservationLog unobserved(program_, nothing);
    executeOnTrial(id, {program_, context_.outputs, signals_, unobserved, Decoding::Watched, true}, {}, result);
    if (result.shortfall.empty()) control.emplace(std::move(*memory_));
  }
  if (result.shortfall.empty()) executeOnTrial(id, context_, std::move(order), result);
  if (result.blocksRun == 0) context_.observations.seen.erase(result.launch);
  if (result.shortfall.empty()) result.hash = memory_->hash();
  if (result.shortfall.empty() && control) result.compared = memory_->comparedWith(*control);
  memory_.reset();
}

}  // namespace rewarp
