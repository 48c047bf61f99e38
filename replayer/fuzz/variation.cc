#include "replayer/fuzz/variation.h"

#include "format/model/thresholds.h"
#include "replayer/analysis/host_notes.h"
#include "replayer/engines/common/mapping_aliases.h"

namespace rewarp {
namespace {

// Spread evenly, from the first to the last.
std::vector<VertexId> samplesOf(const std::vector<VertexId>& launches, std::size_t most) {
  if (launches.size() <= most) return launches;
  std::vector<VertexId> samples(most);
  for (std::size_t i = 0; i < most; ++i) samples[i] = launches[i * (launches.size() - 1) / (most - 1)];
  return samples;
}

}  // namespace

std::vector<Outcome> Variation::runAll(const std::vector<RunRequest>& requests) {
  std::set<OpId> drifting;
  for (const auto& [output, source] : sources_) {
    if (varying_.at(functionOf(source)).cause == VaryingKernel::Cause::FloatAtomics) drifting.insert(output);
  }
  if (drifting.empty()) return executor_.runAll(requests);
  std::vector<RunRequest> told = requests;
  for (RunRequest& request : told) request.drifting = drifting;
  return executor_.runAll(told);
}

void Variation::noteRecordedOrder(const Outcome& outcome) {
  const WorkSpan* first = nullptr;
  for (const WorkSpan& one : outcome.spans) {
    if (one.span.end == UINT64_MAX && (first == nullptr || one.span.begin < first->span.begin)) first = &one;
  }
  if (first != nullptr) failing_ = first->work;
}

void Variation::useFootprints(const Footprints& footprints) {
  if (!flow_) footprints_ = footprints;
}

const DataFlow& Variation::flow() {
  if (flow_) return *flow_;
  if (!hasFootprints() && (options_.seesInsideKernels() || options_.patchesOnDemand)) {
    Outcome run = tryRun({.schedule = {}, .watch = {{Watch::Grain::Coarse}}, .stopsBefore = failing_});
    noteRecordedOrder(run);
    footprints_ = std::move(run.footprints);
    for (const auto& [work, span] : run.spans) {
      if (span.waited) footprints_.markWaited(work);
    }
  }
  return flow_.emplace(program_, footprints_);
}

std::optional<Control> Variation::controlOf(Control::Kind kind, const std::vector<VertexId>& works) {
  Control control{kind, {}, {}};
  for (const VertexId id : works) {
    const Footprint* footprint = flow().footprintOf(id);
    const Work::Reader work = program_.vertex(id).work;
    const bool endsAlone =
        work.isCollectives() && program_.peerData().of(program_.keyOf(id)).origin != PeerData::Origin::Local;
    const bool canRepeat =
        work.isLaunch() || endsAlone || work.isCopy() || work.isFill() || program_.vertex(id).point == Point::Submit;
    if (footprint == nullptr || footprint->waited || !program_.isChoice(id) || !canRepeat) return std::nullopt;
    control.works.push_back({program_.keyOf(id), MappingAliases::withoutAliases(flow().downloadedBy(id))});
    control.written.add(MappingAliases::withoutAliases(flow().writtenBy(id)));
    const Operation::Reader op = program_.vertex(id).op->get();
    if (op.isHostWrite()) control.written.add(Range::sized(op.getHostWrite().getAddress(), op.getPayload().getSize()));
  }
  if (options_.capabilities().roundsFootprints) control.written = control.written.bridged();
  if (control.written.size() > thresholds::kLargestControl) return std::nullopt;
  return control;
}

std::optional<ThreadSite> Variation::findWriter(VertexId launch, std::uint64_t address) {
  const WorkKey work = program_.keyOf(launch);
  RunRequest request{.schedule = {}, .stopsBefore = failing_};
  request.watch.instead[work].addresses = {address};
  Outcome run = tryRun(request);
  for (const FirstAccess& first : run.seen[work].firstAccesses) {
    if (first.writes) return first.site;
  }
  return std::nullopt;
}

Variation::Kernels Variation::kernelsWhere(const std::function<bool(VertexId)>& wanted) {
  Kernels kernels;
  std::unordered_map<std::uint32_t, std::size_t> places;
  for (const VertexId id : flow().launches()) {
    if (failing_ == program_.keyOf(id)) break;
    if (!wanted(id)) continue;
    const auto [place, isNew] = places.try_emplace(functionOf(id), kernels.size());
    if (isNew) kernels.emplace_back();
    kernels[place->second].push_back(id);
  }
  return kernels;
}

bool Variation::explains(const std::set<OpId>& outputs) const {
  return std::ranges::all_of(outputs, [&](OpId output) { return sources_.contains(output); });
}

const VaryingKernel* Variation::sourceOf(OpId output) const {
  const auto source = sources_.find(output);
  return source == sources_.end() ? nullptr : &varying_.at(functionOf(source->second));
}

VaryingKernel::Cause Variation::causeOf(VertexId launch, const ControlResult& shown) {
  using Cause = VaryingKernel::Cause;
  const KernelTraits traits = traits_.of(launch);
  if (traits.addsFloats) return Cause::FloatAtomics;
  if (!traits.hasAtomics) return Cause::Unknown;
  if (shown.isPermutation) return Cause::AtomicOrder;
  // A loop of compare-and-swap adds floats too.
  const Footprint& footprint = *flow().footprintOf(launch);
  const auto isAtomic = [&](Range range) { return footprint[Touch::ATOMIC_WRITE].meets(range); };
  const bool rounds = std::max(shown.natural, shown.steered) == Spread::Slight;
  return rounds && std::ranges::all_of(shown.changed.ranges(), isAtomic) ? Cause::FloatAtomics : Cause::Unknown;
}

std::vector<VaryingKernel> Variation::tryLaunches(Control::Kind kind, const Kernels& kernels, std::size_t samples) {
  RunRequest request{.schedule = {}, .stopsBefore = failing_};
  std::vector<VertexId> launches;
  for (const std::vector<VertexId>& kernel : kernels) {
    if (varying_.contains(functionOf(kernel.front()))) continue;
    for (const VertexId id : samplesOf(kernel, samples)) {
      if (tried_.contains({id, kind})) continue;
      launches.push_back(id);
      if (auto control = controlOf(kind, {id})) request.controls.push_back(std::move(*control));
    }
  }
  std::map<VertexId, ControlResult> results;
  if (!request.controls.empty()) {
    for (ControlResult& result : tryRun(request).controls)
      results[program_.find(request.controls[result.control].works.front().work).value_or(0)] = std::move(result);
  }
  std::vector<VaryingKernel> found;
  for (const VertexId id : launches) {
    tried_.emplace(id, kind);
    const auto result = results.find(id);
    const Footprint* footprint = flow().footprintOf(id);
    const bool mayHaveAdded = footprint == nullptr || !(*footprint)[Touch::ATOMIC_WRITE].empty();
    if (result == results.end() && mayHaveAdded && traits_.of(id).addsFloats)
      found.push_back({VaryingKernel::Cause::FloatAtomics, id});
    if (result != results.end() && result->second.varies())
      found.push_back({causeOf(id, result->second), id, result->second});
  }
  return found;
}

void Variation::adopt(const std::vector<VaryingKernel>& found) {
  if (found.empty()) return;
  for (const VaryingKernel& kernel : found) varying_.try_emplace(functionOf(kernel.launch), kernel);
  // An output keeps the first source that was found for it, so that it is judged alike in each run.
  DataFlow::Sources sources;
  for (const VertexId id : flow().launches()) {
    if (varying_.contains(functionOf(id))) sources[id] = flow().writtenBy(id);
  }
  sources_.merge(flow().outputsOf(sources));
}

// Two launches that each add once to a word have a fixed result, but not together.
bool Variation::addsBesideAnotherStream(const std::vector<VertexId>& launches, const Kernels& all) {
  const auto queueOf = [&](VertexId id) {
    return std::pair(program_.vertex(id).op->get().getStream(), program_.vertex(id).node);
  };
  const auto addedBy = [&](VertexId id) {
    const Footprint* footprint = flow().footprintOf(id);
    return footprint == nullptr ? RangeSet() : (*footprint)[Touch::ATOMIC_WRITE];
  };
  std::map<std::pair<std::uint32_t, std::int32_t>, RangeSet> added;
  for (const std::vector<VertexId>& kernel : all) {
    for (const VertexId id : kernel) added[queueOf(id)].add(addedBy(id));
  }
  return std::ranges::any_of(launches, [&](VertexId id) {
    const RangeSet own = addedBy(id);
    return std::ranges::any_of(
        added, [&](const auto& other) { return other.first != queueOf(id) && own.firstCommon(other.second); });
  });
}

void Variation::searchHostAtomics() {
  std::vector<VaryingKernel> found;
  for (const VertexId id : launchesBesideHostAtomics(program_)) {
    if (!varying_.contains(functionOf(id))) found.push_back({VaryingKernel::Cause::HostAtomics, id});
  }
  adopt(found);
}

void Variation::searchFloatAtomics(const std::set<OpId>& outputs) {
  const auto adds = [&](VertexId id) { return traits_.of(id).addsFloats; };
  if (explains(outputs) || std::ranges::none_of(std::views::iota(VertexId{0}, VertexId(program_.size())), adds)) return;
  const Kernels kernels = kernelsWhere(adds);
  adopt(tryLaunches(Control::Kind::Shuffle, kernels, thresholds::kLaunchesTriedForVariation));
  if (explains(outputs)) return;
  adopt(tryLaunches(Control::Kind::Shuffle, kernels, thresholds::kLaunchesTriedForDrift));
  for (const std::vector<VertexId>& kernel : kernels) {
    if (!varying_.contains(functionOf(kernel.front())) && addsBesideAnotherStream(kernel, kernels))
      adopt({{VaryingKernel::Cause::FloatAtomics, kernel.front()}});
  }
}

void Variation::searchOtherKernels(const std::set<OpId>& outputs) {
  for (const Control::Kind kind : {Control::Kind::Repeat, Control::Kind::Shuffle}) {
    if (explains(outputs)) return;
    if (kind == Control::Kind::Repeat && options_.capabilities().isRepeatable) continue;
    const Kernels kernels = kernelsWhere([&](VertexId id) { return !traits_.of(id).addsFloats; });
    for (std::size_t first = 0; first < kernels.size() && !explains(outputs);
         first += thresholds::kKernelsTriedAtOnce) {
      const auto batch =
          std::span(kernels).subspan(first).first(std::min(kernels.size() - first, thresholds::kKernelsTriedAtOnce));
      for (const VaryingKernel& kernel :
           tryLaunches(kind, {batch.begin(), batch.end()}, thresholds::kLaunchesTriedForVariation)) {
        // Many a correct kernel whose threads talk through memory leaves its scratch in no fixed state.
        const KernelTraits traits = traits_.of(kernel.launch);
        const DataFlow::Sources changed = {{kernel.launch, kernel.shown.value_or(ControlResult()).changed}};
        const bool isScratch =
            (traits.hasAtomics || traits.hasFences) && flow().fateOf(changed) != DataFlow::Fate::Read;
        if (!explains(outputs) && !isScratch) adopt({kernel});
      }
    }
  }
}

std::optional<VertexId> Variation::floatAtomicsBefore(OpId output) {
  if (!afterFloatAtomics_) {
    DataFlow::Sources sources;
    for (VertexId id = 0; id < program_.size(); ++id) {
      if (traits_.of(id).addsFloats) sources[id] = flow().writtenBy(id);
    }
    afterFloatAtomics_ = sources.empty() ? std::map<OpId, VertexId>() : flow().outputsOf(sources);
  }
  const auto source = afterFloatAtomics_->find(output);
  return source == afterFloatAtomics_->end() ? std::nullopt : std::optional(source->second);
}

}  // namespace rewarp
