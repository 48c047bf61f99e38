#include "replayer/engines/gpu/probes.h"

#include "format/base/words.h"
#include "format/code/fatbin.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/core/image_parts.h"
#include "replayer/core/pointers.h"
#include "replayer/engines/gpu/tensor_maps.h"

namespace rewarp {
namespace {

void describeDelays(probe::Probe& probe, const KernelOrder& order) {
  const Level level = order.holds.empty() ? order.level.value_or(Level::Warps) : Level::Blocks;
  probe.delaySites = order.sites;
  probe.delaySeed = order.seed.value_or(0);
  probe.delayUnit = static_cast<probe::Unit>(static_cast<int>(level) - static_cast<int>(Level::Blocks));
  probe.delayCycles = level == Level::Blocks ? thresholds::kCyclesOfBlockDelay : thresholds::kCyclesOfWarpDelay;
  probe.holdCount = order.holds.size();
  for (std::uint32_t i = 0; i < probe.holdCount; ++i) {
    probe.holds[i] = {order.holds[i].block.value_or(probe::kAny),
                      order.holds[i].warp ? *order.holds[i].warp : probe::kAny};
  }
}

void describeStakes(probe::Probe& probe, std::span<const Stake> stakes, const Translation& translation) {
  for (const auto& [bytes, isWritten] : stakes.first(std::min<std::size_t>(stakes.size(), probe::kStakes))) {
    const std::uint64_t begin = translation.find(bytes).value_or(bytes.begin);
    probe.stakes[probe.stakeCount++] = {begin, begin + bytes.size(), isWritten};
  }
}

constexpr std::uint64_t kLineOfProbe = 1 << probe::kLineShift;

void describeEnds(probe::Probe& probe, const Program& program, VertexId launch) {
  for (const Pointer& pointer : pointersIntoBlocks(program, launch)) {
    const std::uint64_t end = pointer.block->bytes.end;
    const bool isKnown = std::ranges::count(std::span(probe.ends).first(probe.endCount), end) > 0;
    if (end % kLineOfProbe == 0 || isKnown || probe.endCount == probe::kEnds) continue;
    probe.ends[probe.endCount++] = end;
    const std::uint64_t bit = end / kLineOfProbe % probe::kBitsOfEndFilter;
    probe.endFilter[bit / 32] |= 1U << bit % 32;
  }
}

std::vector<Stake> passedEndsOf(const probe::Probe& probe) {
  std::vector<Stake> passed;
  for (std::uint32_t i = 0; i < probe.endCount; ++i) {
    for (const bool writes : {false, true}) {
      if (probe.passedEnds[i][writes] != 0)
        passed.push_back({{probe.ends[i], roundUp(probe.ends[i], kLineOfProbe)}, writes});
    }
  }
  return passed;
}

}  // namespace

Probes::Probes(ProbePool& pool, const Parts& parts) : pool_(pool), parts_(parts) {
  for (VertexId id = 0; id < parts.program.size(); ++id) {
    if (parts.program.vertex(id).work.isLaunch() && parts.observations.watchOf(id).failure)
      trackers_.try_emplace(id, pool, trackers_.size());
  }
  // At once, since patching waits for running kernels.
  for (const auto& [module, reach] : patchesFor(parts.program, parts.observations)) patch(module, reach);
}

GpuCode::Patches Probes::patchesFor(const Program& program, const ObservationLog& observations) {
  GpuCode::Patches reaches;
  for (VertexId id = 0; id < program.size() && observations.watchesAny(); ++id) {
    const Work::Reader work = program.vertex(id).work;
    if (!work.isLaunch() || !observations.watchOf(id).any()) continue;
    Sanitizer::Reach& reach = reaches[program.graph().objects().function(work.getLaunch().getFunction()).getModule()];
    if (observations.watchOf(id).failure) reach = Sanitizer::Reach::Failures;
  }
  return reaches;
}

void Probes::patch(std::uint32_t module, Sanitizer::Reach reach) {
  if (parts_.code.patchesOf(module)) return;
  parts_.code.patchesOf(module) = reach;
  pool_.sanitizer.patch(parts_.code.module(module), reach);
}

schema::Function::Reader Probes::functionOf(VertexId id) const {
  return parts_.program.graph().objects().function(parts_.program.vertex(id).work.getLaunch().getFunction());
}

std::vector<Bytes> Probes::readAll(const RangeSet& bytes) const {
  std::vector<Bytes> contents;
  for (const Range range : bytes.ranges()) contents.push_back(parts_.transfers.read(range));
  return contents;
}

void Probes::prepare(VertexId id, const KernelOrder& order) {
  const auto function = functionOf(id);
  CUmodule module = parts_.code.module(function.getModule());
  const Watch& watch = parts_.observations.watchOf(id);
  if (order.steers()) patch(function.getModule(), Sanitizer::Reach::Delays);
  if (!parts_.code.patchesOf(function.getModule()) || (!order.steers() && !watch.slows() && !watch.failure)) return;

  probe::Probe probe{};
  probe.onlyLines = watch.footprint == Watch::Grain::Coarse && watch.addresses.empty() && watch.stakes.empty() &&
                    !watch.failure && !order.steers();
  if (probe.onlyLines == 0) probe.entry = pool_.sanitizer.addressOf(module, function.getName().cStr());
  probe.unitShift = watch.footprint == Watch::Grain::Coarse ? probe::kLineShift : 0;
  probe.watchCount = std::min<std::size_t>(watch.addresses.size(), probe::kWatches);
  for (std::uint32_t i = 0; i < probe.watchCount; ++i) {
    probe.watches[i] = parts_.translation.find(Range::sized(watch.addresses[i], 1)).value_or(watch.addresses[i]);
  }
  describeStakes(probe, watch.stakes, parts_.translation);
  if (watch.bounds && watch.footprint == Watch::Grain::Coarse) describeEnds(probe, parts_.program, id);
  if (order.steers()) describeDelays(probe, order);
  if (watch.failure) probe.locator = trackers_.at(id).arm(parts_.gpu, parts_.memory);
  Open& open = open_[id];
  open.entry = probe.entry;
  if (watch.footprint != Watch::Grain::None) {
    open.tensors = bytesOfTensorMaps(view(parts_.program.vertex(id).work.getLaunch().getParameters()),
                                     [&](Range range) { return parts_.memory.isBacked(range); });
  }
  if (watch.footprint == Watch::Grain::Exact) open.tensorsBefore = readAll(open.tensors.bridged());
  open.slot = pool_.open(probe, watch.footprint != Watch::Grain::None);
}

void Probes::attach(VertexId id) const {
  const auto function = functionOf(id);
  if (!parts_.code.patchesOf(function.getModule())) return;
  const auto open = open_.find(id);
  pool_.sanitizer.setProbe(parts_.code.function(function.getId()), open == open_.end() ? 0 : open->second.slot.probe);
}

void Probes::afterWork(VertexId id) {
  const auto entry = open_.extract(id);
  if (!entry) return;
  const Open& open = entry.mapped();
  const Watch& watch = parts_.observations.watchOf(id);
  Observation& seen = parts_.observations.of(id);
  const probe::Probe& probe = pool_.close(open.slot, seen.footprint);
  for (RangeSet& bytes : seen.footprint.touched) bytes = parts_.translation.toRecorded(bytes);
  seen.footprint.coarse = watch.footprint == Watch::Grain::Coarse;
  seen.incomplete = probe.overflowed != 0;
  seen.passedEnds = passedEndsOf(probe);

  // Nothing says which way a tensor was copied, but for the bytes that changed.
  seen.footprint[Touch::GUESSED_READ].add(open.tensors);
  if (seen.footprint.coarse) seen.footprint[Touch::WRITE].add(open.tensors);
  const RangeSet compared = open.tensors.bridged();
  for (std::size_t i = 0; i < open.tensorsBefore.size(); ++i) {
    const Range range = compared.ranges()[i];
    addChanges(seen.footprint[Touch::WRITE], range.begin, open.tensorsBefore[i], parts_.transfers.read(range));
  }

  for (std::uint32_t i = 0; i < probe.watchCount; ++i) {
    for (const bool writes : {false, true}) {
      const probe::FirstAccess& first = probe.firstAccesses[i][writes];
      if (first.pc != 0) seen.firstAccesses.push_back({watch.addresses[i], writes, siteOf(id, probe.entry, first)});
    }
  }
  for (const std::uint64_t rival : std::span(probe.rivals).first(watch.stakes.empty() ? 0 : probe::kRivals)) {
    if (rival != 0) seen.rivals.insert(~rival);
  }
  if (probe.delayed.pc != 0 && std::has_single_bit(probe.delaySites))
    seen.delayed = siteOf(id, probe.entry, probe.delayed);
}

bool Probes::describeAndStop(Stall& stall) {
  std::erase_if(trackers_, [&](const auto& entry) { return !open_.contains(entry.first); });
  for (const auto& [id, tracker] : trackers_) {
    const auto name = [this, id = id](const probe::FirstAccess& first) {
      return siteOf(id, open_.at(id).entry, first);
    };
    tracker.describeWarps(id, parts_.program.vertex(id).work.getLaunch(), name, stall);
  }
  for (StuckGroup& group : stall.groups) {
    if (!group.word || group.word->shared || group.word->size == 0) continue;
    const Range actual =
        Range::sized(group.word->address, std::min<std::uint32_t>(group.word->size, sizeof(std::uint64_t)));
    pool_.copy(addressOf(&group.value.emplace()), group.word->address, actual.size());
    group.word->address = parts_.translation.recordedRange(actual).begin;
  }
  for (const auto& [id, tracker] : trackers_) tracker.stop();
  return !trackers_.empty();
}

std::optional<ThreadSite> Probes::place(DeviceFault& fault) {
  for (const auto& [id, tracker] : trackers_) {
    const auto bad = open_.contains(id) ? tracker.badAccess() : std::nullopt;
    if (!bad) continue;
    ThreadSite site = siteOf(id, open_.at(id).entry, bad->by);
    fault = DeviceFault(
        fmt::format("{}: a {} of {} at {:#x}{}, by {}", fault.what(), bad->writes ? "write" : "read",
                    counted(bad->size, "byte"), bad->address, bad->shared ? " in shared memory" : "", site.describe()),
        id);
    fault.address = bad->address;
    return site;
  }
  return std::nullopt;
}

ThreadSite Probes::siteOf(VertexId id, std::uint64_t entry, const probe::FirstAccess& first) {
  ThreadSite site{std::to_array(first.block), std::to_array(first.thread), {}, 0};
  const auto function = functionOf(id);
  const auto& operations = parts_.program.graph().operations();
  const auto load = std::ranges::find_if(
      operations, [&](const RecordedOp& op) { return moduleLoadedBy(op.get()) == function.getModule(); });
  const Bytes image = parts_.program.trace().payload(load->get().getPayload());
  const std::vector<CodeForm> forms = codeForms(image);
  const CodeForm* form = formFor(forms, parts_.gpu.architecture());
  const std::uint64_t offset = first.pc - entry;
  if (form == nullptr || form->isPtx) return site;

  Cubin cubin(form->unpack());
  const std::string name = text(function.getName());
  const std::uint64_t start = cubin.addressOf(name);
  const Cubin::Lines lines = cubin.readLines(".debug_line");
  const auto after = lines.upper_bound(start + offset);
  if (offset >= cubin.section(".text." + name).size() || after == lines.begin() || std::prev(after)->first < start)
    return site;
  // The compiler gives line 0 to what it has moved or merged. The line before it stands in.
  auto row = std::prev(after);
  const auto lacksLine = [](const Cubin::Position& position) { return position.line == 0; };
  while (std::ranges::any_of(row->second, lacksLine) && row != lines.begin() && std::prev(row)->first >= start) --row;
  for (const Cubin::Position position : row->second) {
    if (position.file == nullptr || lacksLine(position)) continue;
    const bool own = !isToolkitHeader(position.file);
    if (own || site.file.empty()) {
      site.file = position.file;
      site.line = position.line;
    }
    if (own) break;
  }
  return site;
}

}  // namespace rewarp
