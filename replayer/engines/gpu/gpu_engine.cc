#include "replayer/engines/gpu/gpu_engine.h"

#include "format/model/thresholds.h"
#include "format/model/value_steps.h"
#include "replayer/engines/common/float_jobs.h"
#include "replayer/engines/common/hash_jobs.h"
#include "replayer/engines/gpu/driver_pointers.h"

namespace rewarp {

GpuEngine::GpuEngine(const GpuDevice& gpu, GpuCache& cache, const RunContext& context, ProbePool* pool)
    : EngineBase(context, std::bind_front(areOneDriverPointer, std::cref(gpu.needs()))),
      gpu_(gpu),
      cache_(cache),
      hostStream_(gpu.createStream()),
      memory_(gpu, cache.memory, hostStream_),
      arrays_(gpu),
      code_(cache.code),
      transfers_(gpu, memory_, arrays_, translation_, hostStream_),
      idleStreams_{gpu.createStream(), gpu.createStream(), gpu.createStream()} {
  arrays_.holdHandles();
  code_.beginRun(pool == nullptr ? GpuCode::Patches() : Probes::patchesFor(program_, observations_), hostStream_);
  if (pool != nullptr)
    probes_.emplace(*pool, Probes::Parts{gpu, program_, code_, memory_, translation_, transfers_, observations_});
}

CUstream GpuEngine::streamFor(VertexId id) {
  if (idleStreams_.empty()) idleStreams_.push_back(gpu_.createStream());
  CUstream stream = idleStreams_.back();
  busyStreams_[id] = {stream, std::chrono::steady_clock::now()};
  idleStreams_.pop_back();
  return stream;
}

void GpuEngine::releaseAll() {
  arrays_.releaseAll();
  memory_.releaseAll();
  for (CUstream stream : std::exchange(idleStreams_, {})) gpu_.driver().cuStreamDestroy(stream);
  gpu_.driver().cuStreamDestroy(hostStream_);
}

GpuEngine::Source GpuEngine::payloadOf(const RecordedOp& op) const {
  return [this, &op](const ByteSink& sink) { cache_.streamPayload(op.get().getPayload(), sink); };
}

void GpuEngine::apply(Operation::Reader op) {
  switch (op.which()) {
    case Operation::GLOBAL:
      return code_.addGlobal(op.getGlobal(), translation_);
    case Operation::MODULE_UNLOAD:
      return code_.forgetGlobals(op.getModuleUnload(), translation_);
    case Operation::PHYSICAL_CREATE:
      return memory_.createPhysical(op.getPhysicalCreate());
    case Operation::PHYSICAL_RELEASE:
      return memory_.releasePhysical(op.getPhysicalRelease());
    case Operation::MAP:
      return memory_.map(op.getMap());
    case Operation::UNMAP:
      return memory_.unmap(Range::sized(op.getUnmap().getAddress(), op.getUnmap().getSize()));
    case Operation::ARRAY_CREATE:
      return arrays_.create(op.getArrayCreate(), hostStream_);
    case Operation::ARRAY_DESTROY:
      return arrays_.destroy(op.getArrayDestroy());
    case Operation::TEXTURE_CREATE: {
      const std::uint64_t address = op.getTextureCreate().getAddress();
      return arrays_.createTexture(op.getTextureCreate(),
                                   translation_.find(Range::sized(address, 1)).value_or(address));
    }
    case Operation::CONTEXT_DESTROY:
      return arrays_.noteEndOfContext();
    case Operation::TEXTURE_DESTROY:
      return arrays_.destroyTexture(op.getTextureDestroy());
    default:
      return;
  }
}

void GpuEngine::write(Range range, const Source& source) { transfers_.write(range, source); }

void GpuEngine::write(schema::Place::Reader place, schema::Extent::Reader extent, const Source& source) {
  transfers_.write(place, extent, source);
}

bool GpuEngine::locateVariable(schema::Global::Reader variable) {
  if (code_.findVariable(variable.getModule(), text(variable.getName())).size() != variable.getSize()) return false;
  code_.addGlobal(variable, translation_);
  return true;
}

Range GpuEngine::findVariable(std::uint32_t module, const std::string& name) {
  const Range actual = code_.findVariable(module, name);
  if (actual.empty()) return actual;
  const Range recorded = translation_.recordedRange(actual);
  if (!translation_.find(recorded)) translation_.add(actual, actual.begin);
  return recorded;
}

std::vector<std::uint64_t> GpuEngine::hash(std::span<const Range> ranges) {
  // Work that was left running may fill the card.
  if (isAnyWorkRunning()) return EngineBase::hash(ranges);
  if (!cache_.hasher) cache_.hasher.emplace(gpu_, "block_hash.fatbin", block_hash::kKernel, block_hash::kThreads);
  return hashInJobs(ranges, [&](std::span<block_hash::Job> jobs) {
    for (block_hash::Job& job : jobs) job.address = transfers_.actualAddress(Range::sized(job.address, job.size));
    cache_.hasher->run(jobs, hostStream_);
  });
}

std::vector<FloatScan> GpuEngine::scanFloats(std::span<const Floats> all, std::optional<StandIn> standIn) {
  // Work that was left running may fill the card, and wait for what comes after the scan.
  if (isAnyWorkRunning()) return EngineBase::scanFloats(all, standIn);
  if (!cache_.scanner) cache_.scanner.emplace(gpu_, "float_scan.fatbin", float_scan::kKernel, float_scan::kThreads);
  return scanInJobs(all, standIn, [&](std::span<float_scan::Job> jobs) {
    std::vector<float_scan::Job> onCard;
    std::vector<float_scan::Job*> asked;
    for (float_scan::Job& job : jobs) {
      const Range range = Range::sized(job.address, job.size);
      if (memory_.isOnHost(range)) {
        runFloatJobOnHost(*this, job);
        continue;
      }
      onCard.emplace_back(job).address = transfers_.actualAddress(range);
      asked.push_back(&job);
    }
    cache_.scanner->run(onCard, hostStream_);
    for (std::size_t i = 0; i < asked.size(); ++i) asked[i]->tally = onCard[i].tally;
  });
}

bool GpuEngine::awaitIdle(Duration limit) {
  const auto isIdle = [&](const auto& entry) {
    return gpu_.driver().cuStreamQuery(entry.second.stream) != CUDA_ERROR_NOT_READY;
  };
  for (const Duration began = now(); !std::ranges::all_of(busyStreams_, isIdle); pass(now() - began)) {
    if (now() - began >= limit) return false;
  }
  return true;
}

// A fault is left for `poll`, which can place it.
bool GpuEngine::park(Duration limit) {
  if (!awaitIdle(limit) || gpu_.driver().cuStreamQuery(hostStream_) != CUDA_SUCCESS) return false;
  memory_.park();
  return true;
}

Stall GpuEngine::explainHang() {
  Stall stall;
  if (probes_ && probes_->describeAndStop(stall)) stall.stopped = awaitIdle(thresholds::kTimeToStopKernels);
  for (const auto& [id, done] : valueStepsDone_) {
    const Range range = rangeOf(program_.vertex(id).work.getValues()[done]);
    std::uint64_t value = 0;
    std::memcpy(&value, transfers_.read(range).data(), range.size());
    stall.groups.push_back({.work = id,
                            .doing = StuckGroup::Doing::Polls,
                            .word = Word{range.begin, static_cast<std::uint32_t>(range.size())},
                            .value = value});
  }
  return stall;
}

void GpuEngine::startWork(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  const Work::Reader work = vertex.work;
  switch (work.which()) {
    case Work::COPY:
      return startCopy(id, vertex);
    case Work::FILL:
      return transfers_.startFill(work.getFill(), streamFor(id));
    case Work::VALUES:
      valueStepsDone_[id] = 0;
      return;
    case Work::ALLOCATE:
      translation_.remove(Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize()));
      return memory_.allocate(work.getAllocate());
    case Work::FREE:
      return memory_.free(work.getFree());
    default:
      return;
  }
}

void GpuEngine::startLaunch(VertexId id) {
  const KernelOrder order = takeOrder();
  if (probes_) probes_->prepare(id, order);
  // A primary waits until its dependent is prepared too, or it could be over before that one is queued.
  if (order.isPrimary) return;
  if (!order.primary) return launch(id, streamFor(id), false, order.parameters);
  CUstream stream = streamFor(*order.primary);
  busyStreams_[id] = {stream, busyStreams_.at(*order.primary).since, true};
  launch(*order.primary, stream, false);
  launch(id, stream, true);
}

void GpuEngine::launch(VertexId id, CUstream stream, bool early, ByteView parameters) {
  if (probes_) probes_->attach(id);
  const auto recorded = program_.vertex(id).work.getLaunch();
  code_.launch(recorded, parameters.empty() ? view(recorded.getParameters()) : parameters, translation_, stream, early);
}

void GpuEngine::startCopy(VertexId id, const Vertex& vertex) {
  const auto copy = vertex.work.getCopy();
  if (copy.getFrom().getKind() == schema::Place::Kind::STAGED) {
    transfers_.write(copy.getTo(), copy.getExtent(), payloadOf(*vertex.op));
  } else {
    transfers_.startCopy(copy, streamFor(id));
  }
}

bool GpuEngine::adopt(const SharedChange& change) {
  if (!memory_.isOnHost(change.range())) return true;
  return change.adoptInto(pointerTo(change.range().begin));
}

// On the host, so that a wait which is never satisfied holds up nothing on the GPU.
bool GpuEngine::tryStep(schema::ValueStep::Reader step) {
  const Range range = rangeOf(step);
  transfers_.actualAddress(range);
  if (step.getAction() == schema::ValueStep::Action::WRITE) {
    const std::uint64_t operand = step.getValue();
    transfers_.write(range, [&](const ByteSink& sink) { sink(bytesOf(operand).first(range.size())); });
    return true;
  }
  std::uint64_t value = 0;
  std::memcpy(&value, transfers_.read(range).data(), range.size());
  return endsWait(step, value);
}

Engine::State GpuEngine::poll(VertexId id) {
  if (const auto done = valueStepsDone_.find(id); done != valueStepsDone_.end()) {
    for (const auto steps = program_.vertex(id).work.getValues(); done->second < steps.size(); ++done->second) {
      if (!tryStep(steps[done->second])) return State::Blocked;
    }
    valueStepsDone_.erase(done);
  } else if (const auto busy = busyStreams_.find(id); busy != busyStreams_.end()) {
    const CUresult result = gpu_.driver().cuStreamQuery(busy->second.stream);
    if (result == CUDA_ERROR_NOT_READY) return State::Running;
    if (probes_ && isDeviceFault(result)) {
      DeviceFault fault(gpu_.driver().errorName(result));
      faulted_ = probes_->place(fault);
      throw std::move(fault);
    }
    gpu_.check(result, "run work on the GPU");
    noteDuration(id, std::chrono::steady_clock::now() - busy->second.since);
    if (!busy->second.borrowed) idleStreams_.push_back(busy->second.stream);
    busyStreams_.erase(busy);
    if (probes_) probes_->afterWork(id);
  }
  return State::Done;
}

}  // namespace rewarp
