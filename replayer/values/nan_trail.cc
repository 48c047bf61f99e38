#include "replayer/values/nan_trail.h"

#include "format/model/thresholds.h"

namespace rewarp::first_nan {
namespace {

// A library may pass floats through several workspaces in turn.
constexpr int kMostOpaqueLinks = 4;

// The lower, the likelier that values of the first class lead to those of the second. Minus infinity is mostly a mask.
int distanceOf(FloatClass from, FloatClass to) {
  if (from == to) return 0;
  return from == FloatClass::PlusInfinity ? 1 : from == FloatClass::MinusInfinity ? 2 : 3;
}

// Where a copy takes the byte from that it puts there.
std::uint64_t sourceOfByte(schema::Copy::Reader copy, std::uint64_t address) {
  const Region to = Region::of(copy.getTo(), copy.getExtent());
  const Region from = Region::of(copy.getFrom(), copy.getExtent());
  if (to.isLinear() || to.pitch == 0) return address - to.address + from.address;
  const std::uint64_t line = (address - to.address) / to.pitch;
  const std::uint64_t row = to.depth == 1 ? line : line / to.rows * to.height + line % to.rows;
  return from.startOfRow(row) + (address - to.address) % to.pitch;
}

}  // namespace

std::vector<Values> valuesIn(const std::vector<Piece>& pieces, const std::vector<FloatScan>& scans) {
  std::vector<Values> values;
  for (const FloatClass kind : kNonFiniteClasses) {
    for (std::size_t i = 0; i < scans.size(); ++i) {
      if (scans[i][kind].count > 0) values.push_back({pieces.at(i), kind, scans[i][kind].first, scans[i][kind].count});
    }
  }
  return values;
}

Tracer::LinkKey Tracer::keyOf(const Link& link) {
  const std::vector<Range>& ranges = link.values.piece.bytes.ranges();
  return {link.step, hash64({reinterpret_cast<const std::uint8_t*>(ranges.data()), ranges.size() * sizeof(Range)}),
          link.values.kind};
}

std::vector<Values> Tracer::valuesFoundBy(StepId step) const {
  const auto scans = survey_.found.find(step);
  return scans == survey_.found.end() ? std::vector<Values>() : valuesIn(surveyor_.flow()[step].found, scans->second);
}

std::vector<Tracer::Suspect> Tracer::suspectsOf(const Link& link) const {
  const Values& own = link.values;
  const auto after = survey_.written.find(link.step);
  const std::vector<Values> left = after == survey_.written.end()
                                       ? std::vector<Values>()
                                       : valuesIn(surveyor_.flow()[link.step].written, after->second);
  std::vector<Suspect> suspects;
  for (Values& found : valuesFoundBy(link.step)) {
    const bool isRead = found.piece.role == Piece::Role::Read;
    const bool isInPlace = !link.isOpaque && found.kind == own.kind && found.piece.bytes.firstCommon(own.piece.bytes);
    if (found.piece.role == Piece::Role::Written && !isInPlace) continue;
    const auto isSame = [&](const Values& one) {
      return one.kind == found.kind && one.address == found.address && one.count == found.count;
    };
    Suspect::Grade grade = Suspect::Grade::Leftover;
    if (found.piece.writer && (isRead || !isInPlace)) grade = Suspect::Grade::Input;
    if (found.piece.writer && !isRead && isInPlace && std::ranges::any_of(left, isSame))
      grade = Suspect::Grade::Untouched;
    suspects.push_back({std::move(found), grade});
  }
  // The oldest input is the shortest way back.
  std::ranges::stable_sort(suspects, {}, [&](const Suspect& one) {
    return std::tuple(one.grade, distanceOf(one.values.kind, own.kind), one.values.piece.writer);
  });
  return suspects;
}

std::optional<Tracer::Suspect> Tracer::causeOf(const Link& link) const {
  std::vector<Suspect> suspects = suspectsOf(link);
  if (const auto verdict = verdicts_.find(keyOf(link)); verdict != verdicts_.end() && verdict->second.isKnown)
    return verdict->second.cause ? std::optional(suspects.at(*verdict->second.cause)) : std::nullopt;
  if (suspects.empty() || suspects.front().grade == Suspect::Grade::Leftover) return std::nullopt;
  return std::move(suspects.front());
}

std::optional<Link> Tracer::opaqueSourceOf(StepId step, int depth) const {
  const FloatFlow& flow = surveyor_.flow();
  for (const Piece& piece : flow[step].found) {
    if (!piece.isOpaque() || piece.role == Piece::Role::Written || !piece.writer || !flow[*piece.writer].isLaunch)
      continue;
    Link link{*piece.writer, {}, true};
    const std::vector<Suspect> suspects = suspectsOf(link);
    if (!suspects.empty() && suspects.front().grade == Suspect::Grade::Input) {
      link.values = suspects.front().values;
      return link;
    }
    if (depth + 1 == kMostOpaqueLinks) continue;
    if (auto further = opaqueSourceOf(link.step, depth + 1)) return further;
  }
  return std::nullopt;
}

// A NaN that is the only suspect hardly ever leaves a NaN by chance, and the control run would show it.
bool Tracer::needsExperiment(const Link& link) const {
  const std::vector<Suspect> suspects = suspectsOf(link);
  if (suspects.empty()) return false;
  const Suspect& first = suspects.front();
  return suspects.size() > 1 || first.grade != Suspect::Grade::Input || first.values.kind != FloatClass::Nan ||
         link.values.kind != FloatClass::Nan;
}

std::optional<Values> Tracer::passLaunch(Link link, Trail& trail, std::vector<Link>& doubtful) const {
  const auto verdict = verdicts_.find(keyOf(link));
  const bool isKnown = verdict != verdicts_.end() && verdict->second.isKnown;
  if (!isKnown && needsExperiment(link)) {
    trail.isProven = false;
    if (verdict == verdicts_.end()) doubtful.push_back(link);
  }
  trail.isProven &= surveyor_.flow()[link.step].isDetailed;
  if (std::optional<Suspect> cause = causeOf(link)) {
    Values& found = cause->values;
    const RangeSet common = found.piece.bytes.commonWith(link.values.piece.bytes);
    if (found.piece.role == Piece::Role::Read || common.empty()) {
      trail.links.push_back(std::move(link));
    } else {
      // It left them as they were.
      found.piece.bytes = common;
      if (common.meets(Range::sized(link.values.address, 1))) found.address = link.values.address;
    }
    return std::move(found);
  }
  if (isKnown) {
    link.values.address = verdict->second.own.first;
    link.values.count = verdict->second.own.count;
  }
  const std::optional<Link> opaque = opaqueSourceOf(link.step);
  trail.links.push_back(std::move(link));
  trail.source = Trail::Source::Launch;
  if (!opaque) return std::nullopt;
  trail.links.push_back(*opaque);
  return opaque->values;
}

std::optional<Values> Tracer::passCopy(const Link& link, Trail& trail) const {
  trail.links.push_back(link);
  const auto copy = surveyor_.vertexOf(link.step).work.getCopy();
  const auto kind = copy.getFrom().getKind();
  trail.source = kind == schema::Place::Kind::ARRAY ? Trail::Source::Array : Trail::Source::Upload;
  if (kind == schema::Place::Kind::ARRAY || kind == schema::Place::Kind::STAGED) return std::nullopt;
  const Values& own = link.values;
  const std::uint64_t size = sizeOf(own.piece.type);
  const std::uint64_t address = sourceOfByte(copy, own.address);
  for (const Piece& piece : surveyor_.flow()[link.step].found) {
    if (piece.role != Piece::Role::Read || !piece.bytes.meets(Range::sized(address + size - 1, 1))) continue;
    Values source{piece, own.kind, address, own.count};
    source.piece.type = own.piece.type;
    const bool isLinear = Region::of(copy.getTo(), copy.getExtent()).isLinear();
    RangeSet shifted;
    for (const Range range : own.piece.bytes.ranges())
      shifted.add(Range::sized(range.begin - own.address + address, range.size()));
    if (isLinear) source.piece.bytes = piece.bytes.commonWith(shifted);
    if (piece.writer || kind == schema::Place::Kind::DEVICE) return source;
  }
  return std::nullopt;
}

std::optional<Values> Tracer::passCollective(const Link& link, Trail& trail) const {
  trail.links.push_back(link);
  trail.source = Trail::Source::Collective;
  for (Suspect& suspect : suspectsOf(link)) {
    const bool mayLead = suspect.values.kind == link.values.kind || suspect.values.kind == FloatClass::PlusInfinity;
    if (suspect.values.piece.role == Piece::Role::Read && mayLead) return std::move(suspect.values);
  }
  return std::nullopt;
}

Trail Tracer::guess(const Link& output, std::vector<Link>& doubtful) const {
  Trail trail{.links = {output}};
  for (std::optional<Values> values = output.values; values;) {
    if (!values->piece.writer) {
      trail.source = Trail::Source::Unwritten;
      trail.unwritten = std::move(values);
      break;
    }
    const Link link{*values->piece.writer, std::move(*values)};
    const Vertex& vertex = surveyor_.vertexOf(link.step);
    if (vertex.work.isLaunch()) {
      values = passLaunch(link, trail, doubtful);
    } else if (vertex.work.isCopy()) {
      values = passCopy(link, trail);
    } else if (vertex.work.isCollectives()) {
      values = passCollective(link, trail);
    } else {
      trail.source = vertex.op->get().isMemory() ? Trail::Source::Snapshot
                     : vertex.isHostWrite()      ? Trail::Source::Upload
                                                 : Trail::Source::Fill;
      // The copy that takes a host write to the device has the line that the user knows.
      const bool isCopied = vertex.isHostWrite() && surveyor_.vertexOf(trail.links.back().step).work.isCopy();
      if (!isCopied || trail.links.size() == 1) trail.links.push_back(link);
      break;
    }
  }
  std::ranges::reverse(trail.links);
  return trail;
}

Trail Tracer::guess(const Link& output) const {
  std::vector<Link> doubtful;
  return guess(output, doubtful);
}

Trail Tracer::trace(const Link& output) {
  for (std::size_t runs = 0;; ++runs) {
    std::vector<Link> doubtful;
    Trail trail = guess(output, doubtful);
    if (doubtful.empty() || runs == thresholds::kMostRunsOfTrail) return trail;
    doubtful.resize(std::min(doubtful.size(), thresholds::kMostExperimentsOfRun));
    test(doubtful);
  }
}

std::optional<Inspection> Tracer::experimentAt(const Link& link, Inspection::Kind kind,
                                               std::vector<Floats> inputs) const {
  Inspection experiment{
      .kind = kind, .work = surveyor_.keyOf(link.step), .bytes = surveyor_.flow().bytesWrittenBy(link.step)};
  RangeSet changing = experiment.bytes;
  for (const Floats& input : inputs) changing.add(input.bytes);
  const Footprint* footprint = surveyor_.context().watched.footprints.find(experiment.work);
  if (footprint == nullptr || footprint->waited || changing.size() > thresholds::kLargestControl) return std::nullopt;
  experiment.floats = std::move(inputs);
  experiment.floats.insert(experiment.floats.begin(), link.values.floats());
  return experiment;
}

void Tracer::test(const std::vector<Link>& links) {
  RunRequest request;
  std::vector<const Link*> tested;
  StepId last = 0;
  for (const Link& link : links) {
    std::vector<Floats> inputs;
    for (const Suspect& suspect : suspectsOf(link)) inputs.push_back(suspect.values.floats());
    if (inputs.empty() || !verdicts_.try_emplace(keyOf(link)).second) continue;
    std::optional<Inspection> experiment = experimentAt(link, Inspection::Kind::Attribute, std::move(inputs));
    if (!experiment) continue;
    request.inspections.push_back(std::move(*experiment));
    tested.push_back(&link);
    last = std::max(last, link.step);
  }
  if (tested.empty()) return;
  for (const InspectionResult& result : surveyor_.run(std::move(request), last).inspected) {
    const Link& link = *tested.at(result.inspection);
    // A run that has drifted may lack the values.
    if (result.scans.front()[link.values.kind].count > 0)
      verdicts_[keyOf(link)] = {true, result.cause, result.scans.back()[link.values.kind]};
  }
}

std::vector<bool> Tracer::areIndependent(const std::vector<Link>& links) {
  std::vector<bool> answers(links.size());
  RunRequest request;
  std::vector<std::size_t> asked;
  StepId last = 0;
  for (std::size_t i = 0; i < links.size(); ++i) {
    std::vector<Floats> inputs;
    bool readsOpaque = false;
    for (const Piece& piece : surveyor_.flow()[links[i].step].found) {
      if (piece.role == Piece::Role::Written) continue;
      if (piece.hasFloats()) inputs.push_back(piece.floats(kNonFiniteBits | bitOf(FloatClass::Finite)));
      readsOpaque |= piece.type == ElementType::UNKNOWN;
    }
    answers[i] = inputs.empty() && !readsOpaque;
    if (inputs.empty() || readsOpaque) continue;
    if (auto experiment = experimentAt(links[i], Inspection::Kind::Flatten, std::move(inputs))) {
      request.inspections.push_back(std::move(*experiment));
      asked.push_back(i);
      last = std::max(last, links[i].step);
    }
  }
  if (asked.empty()) return answers;
  for (const InspectionResult& result : surveyor_.run(std::move(request), last).inspected) {
    const std::size_t i = asked.at(result.inspection);
    answers[i] =
        std::ranges::all_of(result.scans, [&](const FloatScan& scan) { return scan[links[i].values.kind].count > 0; });
  }
  return answers;
}

}  // namespace rewarp::first_nan
