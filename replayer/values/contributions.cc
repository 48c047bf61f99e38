#include "replayer/values/contributions.h"

#include "format/model/work_traits.h"
#include "replayer/run/fills.h"

namespace rewarp {

ElementType elementTypeOf(Collective::Type type) {
  using enum ElementType;
  constexpr std::array kTypes = {INT8,    UINT8,   INT32,   UINT32,   INT64,      UINT64,
                                 FLOAT16, FLOAT32, FLOAT64, BFLOAT16, FLOAT8E4M3, FLOAT8E5M2};
  return static_cast<std::size_t>(type) < kTypes.size() ? kTypes.at(static_cast<std::size_t>(type)) : UNKNOWN;
}

Contributions::Contributions(const CheckContext& context, std::span<const VertexId> order) : context_(context) {
  if (context.program.peerData().communicators().all().empty()) return;
  for (const VertexId id : order) {
    const Work::Reader work = context.program.vertex(id).work;
    if (!isCollective(work)) continue;
    Inspection hash{Inspection::Kind::Hash, context.program.keyOf(id), false, {}};
    Inspection scan{Inspection::Kind::Scan, hash.work, false, {}};
    for (const auto call : work.getCollectives().getCalls()) {
      if (!reduces(call.getKind())) continue;
      const RangeSet sent = RangeSet::of(sentBy(work.getCollectives(), call));
      hash.bytes.add(sent);
      if (isFloat(call.getType())) scan.floats.push_back({sent, elementTypeOf(call.getType())});
    }
    if (!hash.bytes.empty()) inspections_.push_back(std::move(hash));
    if (!scan.floats.empty()) inspections_.push_back(std::move(scan));
  }
}

void Contributions::watch(RunRequest& request) const {
  std::ranges::copy(inspections_, std::back_inserter(request.inspections));
}

Contributions::ByOperation Contributions::seenIn(const RunRequest& request, const Outcome& outcome) {
  ByOperation all;
  for (const InspectionResult& result : outcome.inspected) {
    Seen& seen = all[request.inspections.at(result.inspection).work.operation];
    if (result.scans.empty()) seen.hash = drawFrom(seen.hash, result.hash);
    for (const FloatScan& scan : result.scans) seen.nans += scan[FloatClass::Nan].count;
  }
  return all;
}

Contributions::ByOperation Contributions::seenInPlainRun() const {
  RunRequest request;
  watch(request);
  return seenIn(request, context_.executor.tryRun(request));
}

std::vector<OpId> Contributions::changedIn(const RunRequest& request, const Outcome& outcome) {
  if (inspections_.empty()) return {};
  if (!plain_) plain_ = seenInPlainRun();
  ByOperation doubtful = seenIn(request, outcome);
  std::vector<OpId> changed;
  std::erase_if(doubtful, [&](const auto& entry) {
    const auto plain = plain_->find(entry.first);
    if (plain == plain_->end() || plain->second.hash == entry.second.hash) return true;
    const bool gainsNans = plain->second.nans == 0 && entry.second.nans > 0;
    if (gainsNans) changed.push_back(entry.first);
    return gainsNans;
  });
  const auto keepThoseThatRepeat = [&](const ByOperation& first, const ByOperation& again) {
    std::erase_if(doubtful, [&](const auto& entry) {
      return !again.contains(entry.first) || again.at(entry.first).hash != first.at(entry.first).hash;
    });
  };
  const ByOperation filled = doubtful;
  for (int i = 0; i < kRepeatsOfFill && changed.empty() && !doubtful.empty(); ++i) {
    keepThoseThatRepeat(*plain_, seenInPlainRun());
    if (!doubtful.empty()) keepThoseThatRepeat(filled, seenIn(request, context_.executor.tryRun(request)));
  }
  if (changed.empty()) std::ranges::copy(doubtful | std::views::keys, std::back_inserter(changed));
  return changed;
}

}  // namespace rewarp
