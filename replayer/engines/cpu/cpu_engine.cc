#include "replayer/engines/cpu/cpu_engine.h"

#include "format/container/blocking.h"
#include "replayer/core/image_parts.h"
#include "replayer/engines/common/capabilities.h"
#include "replayer/engines/common/touches.h"
#include "replayer/engines/cpu/value_checks.h"

namespace rewarp {
namespace {

// A copy's description of one range.
Owned<schema::Copy> copyOnto(Range range, bool allocated) {
  Draft<schema::Copy> copy;
  copy.root().initTo().setKind(allocated ? schema::Place::Kind::DEVICE : schema::Place::Kind::PAGEABLE);
  copy.root().getTo().setAddress(range.begin);
  copy.root().initExtent().setWidth(range.size());
  return Owned<schema::Copy>(copy.reader());
}

}  // namespace

CpuEngine::CpuEngine(const RunContext& context, const PtxCode& code, cpu::Device::Options options)
    : EngineBase(context, [this, onGpu = capabilitiesOf(recordingEngineOf(context.program.trace())).usesGpu](
                              std::uint64_t then, std::uint64_t now) { return onGpu && areOnePointer(then, now); }),
      code_(code),
      values_(ValueChecks::areWanted(context.observations.list()) ? std::make_unique<ValueChecks>(context) : nullptr),
      device_(std::move(options)),
      tracesWrites_(!context.traced.empty()) {
  // The program may have asked for a variable's address long after its module's first launch.
  for (const RecordedOp& op : program_.graph().operations()) {
    if (op.get().isGlobal()) globals_.emplace(op.get().getGlobal().getModule(), op.get().getGlobal());
  }
}

CpuEngine::~CpuEngine() = default;

void CpuEngine::borrowsMemory() {
  if (values_) values_->borrowMemory();
}

// For a trace from a GPU: whether a word that it recorded and one of this run may point to one thing that moved.
bool CpuEngine::areOnePointer(std::uint64_t then, std::uint64_t now) const {
  if (then == 0) return false;
  if (then <= UINT32_MAX) return cpu::Device::isCodeAddress(now);
  return cpu::Device::isOwnAddress(now) && !cpu::Device::isOwnAddress(then) &&
         !device_.isAllocated(Range::sized(then, 1));
}

void CpuEngine::perform(VertexId id) {
  stuck_ = false;
  try {
    if (tracesWrites_) noteWrites(id);
    if (values_) values_->before(id);
    EngineBase::perform(id);
    if (values_) values_->afterWork(id);
  } catch (const cpu::Fault& fault) {
    throw DeviceFault(std::string(fault.what()) + ",", id);
  }
}

CpuEngine::Source CpuEngine::translated(Source source) const {
  return [this, source = std::move(source)](const ByteSink& sink) {
    source([&](ByteView piece) {
      Bytes bytes(piece.begin(), piece.end());
      translation_.toActual(bytes);
      sink(bytes);
    });
  };
}

Range CpuEngine::actualRange(Range recorded) const {
  return Range::sized(translation_.find(recorded).value_or(recorded.begin), recorded.size());
}

void CpuEngine::save(Range range, std::span<std::uint8_t> into) {
  std::ranges::copy(readUntranslated(actualRange(range)), into.begin());
}

void CpuEngine::restore(Range range, std::span<std::uint8_t> from) {
  const auto copy = copyOnto(actualRange(range), true);
  device_.write(copy.get().getTo(), copy.get().getExtent(), [&](const ByteSink& sink) { sink(from); });
  if (values_) values_->noteWrite(copy.get().getTo(), copy.get().getExtent());
}

Bytes CpuEngine::read(Range range) {
  Bytes bytes = readUntranslated(actualRange(range));
  translation_.toRecorded(bytes);
  return bytes;
}

void CpuEngine::read(schema::Place::Reader place, schema::Extent::Reader extent, const ByteSink& sink) {
  device_.read(place, extent, [&](ByteView piece) {
    Bytes bytes(piece.begin(), piece.end());
    translation_.toRecorded(bytes);
    sink(bytes);
  });
}

Range CpuEngine::findVariable(std::uint32_t module, const std::string& name) {
  return translation_.recordedRange(device_.findVariable(module, name));
}

void CpuEngine::write(Range range, const Source& source) {
  const Range actual = actualRange(range);
  const auto copy = copyOnto(actual, device_.isAllocated(actual));
  write(copy.get().getTo(), copy.get().getExtent(), source);
}

void CpuEngine::write(schema::Place::Reader place, schema::Extent::Reader extent, const Source& source) {
  device_.write(place, extent, translated(source));
  if (values_) values_->noteWrite(place, extent);
}

void CpuEngine::beforeDownload(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent) {
  if (!values_ || place.getKind() == schema::Place::Kind::ARRAY) return;
  // One of memory that is not there is about to fault, and its extent may be damaged.
  if (!deviceReaches(place.getKind()) || device_.isAllocated(Region::of(place, extent).span()))
    values_->noteDownload(download.id, place, extent);
}

bool CpuEngine::locateVariable(schema::Global::Reader variable) {
  const Range recorded = Range::sized(variable.getAddress(), variable.getSize());
  const Range actual = device_.findVariable(variable.getModule(), text(variable.getName()));
  if (actual.size() != recorded.size()) return false;
  if (actual != recorded) translation_.add(recorded, actual.begin);
  return true;
}

void CpuEngine::noteWrites(VertexId id) {
  const Operation::Reader op = program_.vertex(id).op->get();
  if (op.isHostWrite()) device_.noteWrite(Range::sized(op.getHostWrite().getAddress(), op.getPayload().getSize()), id);
  if (traitsOf(program_.vertex(id).work).managesMemory()) return;
  const Footprint footprint = footprintOf(program_, id);
  for (const Touch touch : {Touch::WRITE, Touch::ATOMIC_WRITE}) {
    for (const Range range : footprint[touch].ranges()) device_.noteWrite(range, id);
  }
}

Bytes CpuEngine::readUntranslated(Range range) {
  const auto copy = copyOnto(range, device_.isAllocated(range));
  Bytes bytes;
  device_.read(copy.get().getTo(), copy.get().getExtent(), [&](ByteView piece) { append(bytes, piece); });
  return bytes;
}

void CpuEngine::apply(Operation::Reader op) {
  if (const auto module = moduleLoadedBy(op)) {
    device_.loadModule(*module, code_.module(*module));
    for (auto [at, end] = globals_.equal_range(*module); at != end; ++at) device_.placeGlobal(at->second);
  }
  device_.apply(op);
}

void CpuEngine::startWork(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  device_.start(id, vertex.work, translated(payloadOf(*vertex.op)));
}

void CpuEngine::startLaunch(VertexId id) {
  launchedAt_[id] = now();
  Draft<Work> launch(program_.vertex(id).work);
  KernelOrder order = takeOrder();
  if (!order.parameters.empty()) launch.root().getLaunch().setParameters(asData(order.parameters));
  auto parameters = launch.root().getLaunch().getParameters();
  translation_.toActual({parameters.begin(), parameters.size()});
  cpu::Device::LaunchPlan plan{
      order.seed ? shuffledThreads(*order.seed, order.level) : std::make_unique<ThreadScheduler>(),
      observations_.watchOf(id),
      nullptr,
      program_.primaryOf(id).has_value(),
      order.primary,
      order.memory};
  if (!order.holds.empty()) plan.threads = heldThreads(std::move(order.holds), std::move(plan.threads));
  if (plan.watch.any()) plan.seen = &observations_.of(id);
  if (values_) values_->follow(id, plan);
  device_.start(id, launch.reader(), {}, std::move(plan));
}

bool CpuEngine::adopt(const SharedChange& change) {
  if (!device_.isAllocated(change.range())) return true;
  const auto copy = copyOnto(change.range(), true);
  Bytes bytes = readUntranslated(change.range());
  const bool agrees = change.adoptInto(bytes.data());
  device_.write(copy.get().getTo(), copy.get().getExtent(), [&](const ByteSink& sink) { sink(bytes); });
  return agrees;
}

Engine::State CpuEngine::poll(VertexId id) {
  if (device_.isRunning(id)) return stuck_ ? State::Blocked : State::Running;
  if (const auto launched = launchedAt_.extract(id)) noteDuration(id, now() - launched.mapped());
  return State::Done;
}

bool CpuEngine::pass(Duration /*waited*/) {
  try {
    const cpu::Device::Pace pace = device_.advance();
    stuck_ = pace == cpu::Device::Pace::Stuck;
    return pace == cpu::Device::Pace::Finishing;
  } catch (const cpu::Fault& fault) {
    rethrow(fault);
  }
}

void CpuEngine::rethrow(const cpu::Fault& fault) {
  faulted_ = fault.site;
  DeviceFault placed(fault.what(), static_cast<VertexId>(fault.work));
  placed.address = fault.address;
  throw std::move(placed);
}

Stall CpuEngine::explainHang() {
  try {
    return device_.explain();
  } catch (const cpu::Fault& fault) {
    rethrow(fault);
  }
}

std::optional<ThreadSite> CpuEngine::whereIs(VertexId id) const {
  return faulted_ && program_.vertex(id).work.isLaunch() ? faulted_ : device_.whereIs(id);
}

}  // namespace rewarp
