#include "replayer/debug/stopped_replay.h"

#include "format/container/blocking.h"
#include "format/model/names.h"
#include "format/model/region.h"

namespace rewarp::debug {
namespace {

using State = ThreadView::State;

Bytes sliceOf(ByteView all, Range range, const char* what) {
  if (!Range{0, all.size()}.contains(range))
    fail(Status::Usage, "bytes {} to {} lie outside the {} bytes of {}", range.begin, range.end, all.size(), what);
  return {all.begin() + static_cast<std::ptrdiff_t>(range.begin), all.begin() + static_cast<std::ptrdiff_t>(range.end)};
}

}  // namespace

StoppedReplay::StoppedReplay(const RunContext& context, Engine& running, std::optional<Simulator> simulator,
                             HandOverEngine* handing)
    : program(context.program),
      outputs(context.outputs),
      observations(context.observations),
      gpu(handing),
      startedAt(program.size(), kNever),
      finished(program.size()),
      engine_(running),
      simulator_(simulator) {}

void StoppedReplay::noteStart(VertexId id) {
  startedAt[id] = std::min(startedAt[id], now);
  const Vertex& starting = program.vertex(id);
  const Operation::Reader op = starting.op->get();
  if (starting.work.isLaunch()) assignments.forgetLaunches([&](VertexId launch) { return gridOf(launch) == nullptr; });
  if (starting.work.isAllocate()) {
    const auto allocation = starting.work.getAllocate();
    const char* what = allocation.getManaged() ? "managed" : onHost(allocation.getKind()) ? "pinned" : "device";
    buffers.assign(rangeOfBlock(allocation), {starting.op->id, what});
  } else if (starting.work.isFree()) {
    buffers.erase(program.graph().freedAt(id));
  } else if (op.isMap()) {
    buffers.assign(rangeOfBlock(op.getMap()), {starting.op->id, "mapped"});
  } else if (op.isUnmap()) {
    buffers.erase(rangeOfBlock(op.getUnmap()));
  } else if (op.isGlobal()) {
    buffers.assign(rangeOfBlock(op.getGlobal()),
                   {starting.op->id, "variable " + demangle(text(op.getGlobal().getName()))});
  }
}

void StoppedReplay::noteInstruction() {
  if (lastKernel_ != warp->grid.launch.kernel) {
    lastKernel_ = warp->grid.launch.kernel;
    symbolsOfLastKernel_ = KernelSymbols::hasDebugInfo(*lastKernel_->module) ? &mapOf(*lastKernel_).symbols : nullptr;
  }
  if (symbolsOfLastKernel_ == nullptr) return;
  if (const RoutineSymbols* routine = symbolsOfLastKernel_->at(instruction))
    assignments.beforeInstruction(*routine, *warp, instruction, lanes);
}

void StoppedReplay::requireThreads() const {
  if (stepsThreads()) return;
  fail(Status::Usage,
       "this replay is debugged by operation: it has delays, or no kernel of its own that the CPU engine can run. To "
       "see "
       "why, give --engine cpu");
}

cpu::Device& StoppedReplay::device() const {
  requireThreads();
  return *simulator_->device;
}

const PtxCode& StoppedReplay::code() const {
  requireThreads();
  if (gpu != nullptr) gpu->code().ownFunctions();  // reads them all
  return *simulator_->code;
}

const cpu::Grid* StoppedReplay::gridOf(VertexId launch) const {
  if (!stepsThreads()) return nullptr;
  const auto found = device().grids().find(launch);
  return found == device().grids().end() ? nullptr : &found->second;
}

const KernelMap& StoppedReplay::mapOf(const cpu::Kernel& kernel) const {
  return maps_.try_emplace(&kernel, kernel, debugInfo).first->second;
}

bool StoppedReplay::hasThread(const GpuThread& thread) const {
  const Work::Reader work = program.vertex(thread.launch).work;
  const auto isIn = [](const cpu::Shape& at, schema::Dim3::Reader size) {
    return at[0] < size.getX() && at[1] < size.getY() && at[2] < size.getZ();
  };
  return work.isLaunch() && isIn(thread.block, work.getLaunch().getGrid()) &&
         isIn(thread.thread, work.getLaunch().getBlock());
}

GpuThread StoppedReplay::threadOf(const cpu::Warp& warp, unsigned lane) {
  return {static_cast<VertexId>(warp.grid.launch.work), warp.block.index,
          cpu::positionIn(warp.grid.launch.block, warp.index * cpu::kLanes + lane)};
}

ThreadView StoppedReplay::find(const GpuThread& thread) const {
  ThreadView found{thread, State::NoLaunch, gridOf(thread.launch)};
  if (found.grid == nullptr || !hasThread(thread)) return {thread};
  found.state = found.grid->hasStarted(thread.block) ? State::Ended : State::Unstarted;
  const auto isOfBlock = [&](const cpu::Warp* one) {
    return &one->grid == found.grid && one->block.index == thread.block;
  };
  const auto& warps = found.grid->warps();
  if (warp != nullptr && isOfBlock(warp)) {
    found.block = &warp->block;
  } else if (const auto any = std::ranges::find_if(warps, isOfBlock); any != warps.end()) {
    found.block = &(*any)->block;
  } else {
    return found;
  }
  const std::uint64_t number = cpu::numberIn(found.grid->launch.block, thread.thread);
  found.warp = &found.block->warps[number / cpu::kLanes];
  found.lane = number % cpu::kLanes;
  if ((found.warp->alive & cpu::kLaneBit[found.lane]) != 0) {
    found.state = State::Alive;
    found.standing = found.warp->stateOfLane(found.lane);
  }
  return found;
}

std::optional<ThreadView> StoppedReplay::subject(const std::optional<GpuThread>& focus) const {
  const auto current = warp != nullptr ? threadOf(*warp, cpu::firstLane(lanes)) : culprit();
  if (!focus) return current ? std::optional(find(*current)) : std::nullopt;
  GpuThread thread = *focus;
  if (current && gridOf(thread.launch) == nullptr) thread.launch = current->launch;
  return find(thread);
}

std::optional<GpuThread> StoppedReplay::culprit() const {
  if (end == nullptr || !isMemoryOnCpu()) return std::nullopt;
  for (const StuckGroup& group : end->stall.groups) {
    if (group.first && group.doing != StuckGroup::Doing::AtBarrier)
      return GpuThread{static_cast<VertexId>(group.work), group.first->block, group.first->thread};
  }
  if (end->threads.empty()) return std::nullopt;
  const auto& [launch, site] = *end->threads.begin();
  return GpuThread{launch, site.block, site.thread};
}

Bytes StoppedReplay::read(const Place& place) const {
  const std::uint64_t window = roundDown(place.bytes.begin, cpu::kAreaBytes);
  const Range inside = Range::sized(place.bytes.begin - window, place.bytes.size());
  if (window == cpu::kParameterWindow && program.vertex(place.owner.launch).work.isLaunch())
    return sliceOf(view(program.vertex(place.owner.launch).work.getLaunch().getParameters()), inside, "parameters");
  if (window != cpu::kSharedWindow && window != cpu::kLocalWindow) return readGlobal(place.bytes);
  const ThreadView owner = find(place.owner);
  if (owner.block == nullptr)
    fail(Status::Usage, "{} needs a thread whose block is running", describeAddress(place.bytes.begin));
  return window == cpu::kSharedWindow ? sliceOf(owner.block->shared, inside, "shared memory")
                                      : sliceOf(owner.warp->localMemory(owner.lane), inside, "local memory");
}

Bytes StoppedReplay::readGlobal(Range range) const try {
  Bytes bytes;
  if (isMemoryOnCpu() && (device().isAllocated(range) || buffers.covers(range))) {
    device().mapVariables();
    device().machine().memory.forEachPiece(range, [&](ByteView piece) { append(bytes, piece); });
    return bytes;
  }
  if (!buffers.covers(range))
    fail(Status::Usage, "{} bytes at {:#x} are not allocated at this moment", range.size(), range.begin);
  if (end != nullptr && end->end == Run::End::Fault)
    fail(Status::Usage, "a fault takes the GPU's memory with it: go back an operation");
  return engine_.memory()->read(range);
} catch (const cpu::Fault& fault) {
  fail(Status::Usage, "{}", fault.what());
} catch (const DeviceFault& fault) {
  fail(Status::Usage, "{}", fault.what());
}

Range StoppedReplay::extentAround(std::uint64_t address) const {
  if (const auto* buffer = buffers.find(address)) return buffer->range;
  const cpu::Window window = !isMemoryOnCpu() ? cpu::Window() : device().machine().memory.find(address);
  return Range::sized(window.begin, window.size);
}

std::optional<Range> StoppedReplay::findVariable(const std::string& name, std::optional<VertexId> launch) {
  std::vector<std::pair<std::uint32_t, std::string>> candidates;
  if (launch) {
    const auto function = program.graph().objects().function(program.vertex(*launch).work.getLaunch().getFunction());
    candidates.emplace_back(function.getModule(), name);
    if (runsOnCpu(*launch)) {
      for (const auto& symbol : code().module(function.getModule())->symbols()) {
        if (symbol.variable && isNameOf(name, symbol.variable->name))
          candidates.emplace_back(function.getModule(), symbol.variable->name);
      }
    }
  }
  for (const auto& [range, buffer] : buffers.all()) {
    const Operation::Reader op = program.vertex(*program.find({buffer.createdBy})).op->get();
    if (!op.isGlobal() || !isNameOf(name, text(op.getGlobal().getName()))) continue;
    if (op.getGlobal().getManaged()) return range;
    candidates.emplace_back(op.getGlobal().getModule(), text(op.getGlobal().getName()));
  }
  const bool isOnGpu = !stepsThreads() || gpu != nullptr;
  for (const auto& [module, symbol] : candidates) {
    const Range range =
        isOnGpu ? engine_.memory()->findVariable(module, symbol) : device().findVariable(module, symbol);
    if (range.empty()) continue;
    if (isOnGpu && !buffers.covers(range)) buffers.assign(range, {program.vertex(*launch).op->id, "variable " + name});
    return range;
  }
  return std::nullopt;
}

std::optional<VertexId> StoppedReplay::workAtHand() const {
  if (vertex) return vertex;
  if (warp != nullptr) return static_cast<VertexId>(warp->grid.launch.work);
  return end != nullptr && !end->unfinished.empty() ? std::optional(end->unfinished.front()) : std::nullopt;
}

OpId StoppedReplay::time() const {
  if (const auto work = workAtHand()) return program.vertex(*work).op->id;
  return program.size() == 0 ? 0 : program.graph().operations().back().id;
}

const Block* StoppedReplay::tensorAt(std::uint64_t address) const {
  const std::optional<VertexId> work = workAtHand();
  return work ? program.blocks().meantBy(program.vertex(*work), address) : program.blocks().liveAt(address, time());
}

std::uint64_t StoppedReplay::numberOf(const Block& tensor) const {
  if (tensorNumbers_.empty()) {
    for (const Block& block : program.blocks().all()) tensorNumbers_.emplace(&block, tensorNumbers_.size() + 1);
  }
  return tensorNumbers_.at(&tensor);
}

std::string StoppedReplay::describe(const Block& tensor) const {
  return fmt::format("#t{}, {}", numberOf(tensor), program.blocks().describe(tensor));
}

std::string StoppedReplay::placeInTensor(std::uint64_t address) const {
  const Block* tensor = tensorAt(address);
  if (tensor == nullptr) return {};
  if (address >= tensor->bytes.end)
    return fmt::format(" <{} bytes behind {}>", address - tensor->bytes.end, describe(*tensor));
  return fmt::format(" <{} of {}>", BlockHistory::describePlace(*tensor, address), describe(*tensor));
}

WrongOutput StoppedReplay::wrongOutput(std::size_t index) const {
  const CheckedOutput& output = outputs.checked().at(outputs.unequal().at(index));
  const auto download = checkOf(output.download->get());
  const auto source = program.find({download.getSource().getOperation(), download.getSource().getNode()});
  WrongOutput wrong{fmt::format("The output of {} differs from the recording",
                                source ? program.describe(*source) : nameOf({output.download->id})),
                    std::nullopt};
  if (!output.difference) {
    wrong.text += ", past the bytes that the trace keeps.";
    return wrong;
  }
  const Work::Reader work = source ? program.vertex(*source).work : Work::Reader();
  const bool staged = download.getPlace().getKind() == schema::Place::Kind::STAGED && work.isCopy();
  const auto place = staged ? work.getCopy().getFrom() : download.getPlace();
  wrong.text += fmt::format(" from byte {} on{}", output.difference->firstByte,
                            output.difference->size == Difference::Size::Large ? "" : ", perhaps by rounding");
  if (!deviceReaches(place.getKind()) || place.getKind() == schema::Place::Kind::ARRAY) {
    wrong.text += '.';
    return wrong;
  }
  wrong.address =
      addressIn(place, staged ? work.getCopy().getExtent() : download.getExtent(), output.difference->firstByte);
  wrong.text += fmt::format(": $wrong is {:#x}{}.", *wrong.address, placeInTensor(*wrong.address));
  return wrong;
}

bool isNameOf(const std::string& name, std::string_view symbol) {
  const std::string plain = demangle(std::string(symbol));
  return symbol == name || plain == name || plain.ends_with("::" + name);
}

std::string describeAddress(std::uint64_t generic) {
  const std::uint64_t window = roundDown(generic, cpu::kAreaBytes);
  const char* space = window == cpu::kSharedWindow      ? "@shared"
                      : window == cpu::kLocalWindow     ? "@local"
                      : window == cpu::kParameterWindow ? "@parameter"
                                                        : nullptr;
  return space == nullptr ? fmt::format("{:#x}", generic) : fmt::format("{} {:#x}", space, generic - window);
}

std::uint64_t addressIn(schema::Place::Reader place, schema::Extent::Reader extent, std::uint64_t n) {
  const Region region = Region::of(place, extent);
  return region.size() == 0 ? region.address : region.startOfRow(n / region.width) + n % region.width;
}

}  // namespace rewarp::debug
