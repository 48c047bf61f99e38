#include "replayer/values/nan_notes.h"

#include <cmath>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/nan_words.h"

namespace rewarp::first_nan {
namespace {

constexpr std::size_t kMostAbsorbedLines = 64;
constexpr std::size_t kMostAbsorbedNotes = 8;

struct Birth {
  Link link;  // the first of its line
  std::set<StepId> steps{};
};

// A NaN or an infinity that comes of a mask is new.
bool passesOn(const Tracer::Suspect& suspect, const Link& link) {
  return suspect.values.kind != FloatClass::MinusInfinity || link.values.kind == FloatClass::MinusInfinity;
}

std::vector<Birth> likelyBirths(const Surveyor& surveyor, const Survey& first, const Survey& last,
                                const Tracer& tracer) {
  std::vector<Birth> births;
  std::map<std::uint64_t, std::size_t> places;
  SiteKeys keys;
  for (const auto& [step, scans] : last.written) {
    const Step& own = surveyor.flow()[step];
    if (!own.isLaunch || !own.isDetailed || !first.written.contains(step)) continue;
    for (Values& values : valuesIn(own.written, scans)) {
      const Link link{step, std::move(values)};
      const std::optional<Tracer::Suspect> cause = tracer.causeOf(link);
      if (cause ? passesOn(*cause, link) : tracer.opaqueSourceOf(step).has_value()) continue;
      const std::uint64_t key = keys.of(surveyor.program(), own.vertex).hash;
      if (!places.contains(key) && births.size() == kMostAbsorbedLines) continue;
      if (places.try_emplace(key, births.size()).second) births.push_back({link});
      births[places[key]].steps.insert(step);
    }
  }
  return births;
}

std::string noteOnBirth(const Surveyor& surveyor, const Survey& survey, const Birth& birth) {
  const Link& link = birth.link;
  const bool isSkipped = isSeenByScaler(surveyor, survey, link.step, [](StepId, const Values&) { return true; });
  return fmt::format(
      "absorbed: {} makes {}{}. {}", siteOf(surveyor.program(), surveyor.flow()[link.step].vertex).description,
      describeValues(surveyor, link.step, link.values),
      birth.steps.size() == 1 ? "" : fmt::format("; that line does so in {} launches", birth.steps.size()),
      isSkipped ? "The loss scaler skips that step" : "No output is a NaN or infinite through it");
}

// Whether the recording has a NaN where replay has none at all. The trace keeps only the first bytes.
bool hasNanOnlyInRecording(const Surveyor& surveyor, const Survey& survey, StepId step) {
  const Vertex& vertex = surveyor.vertexOf(step);
  const RecordedOp* download = vertex.work.isCopy() ? surveyor.program().downloadOf(vertex.op->id) : vertex.op;
  const auto& unequal = surveyor.context().watched.unequal;
  if (download == nullptr || std::ranges::find(unequal, download->id, &UnequalOutput::id) == unequal.end() ||
      survey.nonFiniteIn(step) > 0 || !survey.found.contains(step))
    return false;
  const auto check = checkOf(download->get());
  const Region region =
      Region::of(vertex.work.isCopy() ? vertex.work.getCopy().getFrom() : check.getPlace(), check.getExtent());
  if (!region.isLinear()) return false;
  const Bytes kept = surveyor.program().trace().payload(download->get().getPayload());
  for (const Piece& piece : surveyor.flow()[step].found | std::views::filter(&Piece::hasFloats)) {
    const std::uint64_t size = sizeOf(piece.type);
    for (const Range whole : piece.bytes.ranges()) {
      const Range range = whole.clippedTo(Range::sized(region.address, kept.size()));
      for (std::uint64_t at = range.begin; at + size <= range.end && piece.writer; at += size) {
        if (std::isnan(valueOf(piece.type, &kept[at - region.address]))) return true;
      }
    }
  }
  return false;
}

// Some steps, by their number and the first.
struct Tally {
  std::uint64_t count = 0;
  StepId first = 0;

  void add(StepId step) {
    if (count++ == 0) first = step;
  }
};

}  // namespace

std::vector<std::string> notesOnAbsorbed(Surveyor& surveyor, const Survey& first, const Survey& last, Blamer& blamer) {
  Tracer& tracer = blamer.tracer();
  std::vector<Birth> births = likelyBirths(surveyor, first, last, tracer);
  const auto linksOf = [&] {
    const auto links = births | std::views::transform(&Birth::link);
    return std::vector<Link>(links.begin(), links.end());
  };
  tracer.test(linksOf());
  std::erase_if(births, [&](const Birth& birth) {
    const std::optional<Tracer::Suspect> cause = tracer.causeOf(birth.link);
    return blamer.isDeliberate(birth.link) || (cause && passesOn(*cause, birth.link));
  });
  const std::vector<bool> areConstants = tracer.areIndependent(linksOf());
  std::vector<std::string> notes;
  std::size_t unlisted = 0;
  for (std::size_t i = 0; i < births.size(); ++i) {
    if (areConstants[i]) continue;
    if (notes.size() < kMostAbsorbedNotes) {
      notes.push_back(noteOnBirth(surveyor, last, births[i]));
    } else {
      ++unlisted;
    }
  }
  if (unlisted > 0)
    notes.push_back(fmt::format("absorbed: the NaNs or infinities of {}", counted(unlisted, "more line")));
  return notes;
}

std::vector<std::string> gapsOfSurvey(const Surveyor& surveyor, const Survey& survey) {
  const FloatFlow& flow = surveyor.flow();
  Tally untyped;
  Tally unseen;
  Tally unrepeated;
  // What only the host or a memset has written is no result.
  const auto isUntyped = [&](const Piece& piece) {
    if (piece.type != ElementType::UNKNOWN || piece.role != Piece::Role::Read || !piece.writer) return false;
    const Work::Reader writer = surveyor.vertexOf(*piece.writer).work;
    return writer.isLaunch() ||
           (writer.isCopy() && writer.getCopy().getFrom().getKind() == schema::Place::Kind::DEVICE);
  };
  for (StepId step = 0; step < flow.steps().size(); ++step) {
    if (!flow[step].hasFootprint) unseen.add(step);
    if (!flow[step].isOutput) continue;
    if (std::ranges::any_of(flow[step].found, isUntyped)) untyped.add(step);
    const bool hasOwnCode = surveyor.context().options.replacements.empty();
    if (hasOwnCode && unrepeated.count == 0 && hasNanOnlyInRecording(surveyor, survey, step)) unrepeated.add(step);
  }
  const auto firstOf = [&](const Tally& tally) {
    return siteOf(surveyor.program(), flow[tally.first].vertex).description;
  };
  std::vector<std::string> gaps;
  if (untyped.count > 0) {
    gaps.push_back(fmt::format("NaNs in bytes of no known type, which {} output{}. The first is {}", untyped.count,
                               untyped.count == 1 ? " holds" : "s hold", firstOf(untyped)));
  }
  if (unseen.count > 0) {
    gaps.push_back(
        fmt::format("NaNs that launches with no footprint pass on, other than where their parameters point. "
                    "The first of {} is {}",
                    unseen.count, firstOf(unseen)));
  }
  if (unrepeated.count > 0) {
    gaps.push_back(
        fmt::format("the NaN that the recording has in {}, since replay makes none there. It may come of "
                    "uninitialised memory or of a race: try `rewarp fuzz`",
                    firstOf(unrepeated)));
  }
  if (!survey.failure.empty()) gaps.push_back("NaNs from where the run that looks for them fails: " + survey.failure);
  return gaps;
}

}  // namespace rewarp::first_nan
