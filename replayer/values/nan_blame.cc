#include "replayer/values/nan_blame.h"

#include "replayer/analysis/sites.h"

namespace rewarp::first_nan {
namespace {

template <class Bits>
bool holdsBits(ByteView bytes, Bits bits) {
  for (std::size_t at = 0; at + sizeof(Bits) <= bytes.size(); at += sizeof(Bits)) {
    if (loadUnaligned<Bits>(&bytes[at]) == bits) return true;
  }
  return false;
}

bool holdsPlusInfinity(ByteView parameters, ElementType type) {
  const double wide = std::numeric_limits<double>::infinity();
  return holdsBits(parameters, wide) || holdsBits(parameters, static_cast<float>(wide)) ||
         (type == ElementType::FLOAT16 && holdsBits<std::uint16_t>(parameters, 0x7C00)) ||
         (type == ElementType::BFLOAT16 && holdsBits<std::uint16_t>(parameters, 0x7F80));
}

// The first that has other values than the trail starts with, or else the number of links.
std::size_t firstChange(const Trail& trail) {
  const auto differs = [&](const Link& link) { return link.values.kind != trail.links.front().values.kind; };
  return std::ranges::find_if(trail.links, differs) - trail.links.begin();
}

}  // namespace

bool isSeenByScaler(const Surveyor& surveyor, const Survey& survey, StepId step,
                    const std::function<bool(StepId, const Values&)>& finds) {
  for (; step < surveyor.flow().steps().size() && !updatesLossScale(surveyor, step); ++step) {
    if (!checksForOverflow(surveyor, step) || !survey.found.contains(step)) continue;
    for (const Values& values : valuesIn(surveyor.flow()[step].found, survey.found.at(step))) {
      if (finds(step, values)) return true;
    }
  }
  return false;
}

// The output is computed from gradients that the scaler rejects, as a logged norm is. It would be another matter if
// they outlived that step.
bool Blamer::isOfSkippedStep(const Trail& trail) const {
  const auto isLaunch = [&](const Link& link) { return surveyor_.flow()[link.step].isLaunch; };
  const auto first = std::ranges::find_if(trail.links, isLaunch);
  if (first == trail.links.end()) return false;
  const StepId last = std::ranges::find_if(trail.links.rbegin(), trail.links.rend(), isLaunch)->step;
  for (StepId step = first->step; step < last; ++step) {
    if (updatesLossScale(surveyor_, step)) return false;
  }
  return isSeenByScaler(surveyor_, survey_, first->step, [&](StepId check, const Values& checked) {
    return std::ranges::any_of(trail.links, [&](const Link& link) {
      return (link.step == check || link.step == checked.piece.writer) &&
             checked.piece.bytes.firstCommon(link.values.piece.bytes);
    });
  });
}

std::string Blamer::keyOf(const Link& origin) const {
  return fmt::format("{} {}", static_cast<int>(origin.values.kind),
                     siteKeyOf(surveyor_.program(), surveyor_.flow()[origin.step].vertex));
}

std::string Blamer::excuseFor(const Trail& trail) const {
  const auto computes = [&](const Link& link) {
    return surveyor_.flow()[link.step].isLaunch || surveyor_.vertexOf(link.step).work.isCollectives();
  };
  if (trail.source == Trail::Source::Unwritten && std::ranges::none_of(trail.links, computes))
    return "leftovers in memory that nothing wrote";
  if (firstChange(trail) == trail.links.size() && isDeliberate(trail.links.front()))
    return "a constant, such as a mask";
  return isOfSkippedStep(trail) ? "the overflow of a step that the loss scaler skips" : "";
}

bool Blamer::isOnPurpose(const Trail& trail, const Witness& witness) {
  const Link& origin = trail.links.front();
  const FloatClass kind = origin.values.kind;
  if (kind == FloatClass::Nan || trail.source == Trail::Source::Unwritten) return false;
  if (trail.source == Trail::Source::Fill) return true;
  // The host may start distances or bounds as infinite. If they turn into a NaN, they were bad data.
  if (trail.source == Trail::Source::Upload && firstChange(trail) == trail.links.size()) return true;
  if (trail.source != Trail::Source::Launch) return kind == FloatClass::MinusInfinity;
  const auto isBy = [&](NonFiniteStep::Kind step) {
    return witness.instruction && witness.instruction->first.kind == step;
  };
  if (isBy(NonFiniteStep::Kind::Made)) return false;
  const bool isConstant = isBy(NonFiniteStep::Kind::Constant);
  if (isConstant && kind == FloatClass::MinusInfinity && !witness.mayHaveMathLiterals) return true;
  // A literal that is only moved leaves no record before its store.
  if (kind == FloatClass::PlusInfinity && witness.hasOwnInfinity && (isConstant || isBy(NonFiniteStep::Kind::Stored)))
    return true;
  // Integers can overflow a float too, but a mask that is made from them has no other trace than its sign.
  const ByteView parameters = view(surveyor_.vertexOf(origin.step).work.getLaunch().getParameters());
  return (isConstant || kind == FloatClass::MinusInfinity || holdsPlusInfinity(parameters, origin.values.piece.type)) &&
         tracer_.areIndependent({origin}).front();
}

std::optional<Blame> Blamer::judge(const Link& output) {
  const auto isExcused = [&](const Trail& trail) {
    const std::string excuse = excuseFor(trail);
    if (!excuse.empty()) excuses_.try_emplace(excuse, output);
    return !excuse.empty();
  };
  if (isExcused(tracer_.guess(output))) return std::nullopt;
  Blame blame{tracer_.trace(output)};
  const Trail& trail = blame.trail;
  if (isExcused(trail)) return std::nullopt;
  const auto isLaunch = [&](const Link& link) { return surveyor_.flow()[link.step].isLaunch; };
  // Only a rounded footprint made these bytes pass for floats.
  const auto hasOwnType = [&](const Link& link) {
    const Block* block = link.values.piece.block;
    return isLaunch(link) || surveyor_.vertexOf(link.step).work.isCollectives() ||
           (block != nullptr && isFloating(block->type));
  };
  if (std::ranges::none_of(trail.links, hasOwnType)) return std::nullopt;

  if (trail.source == Trail::Source::Launch) blame.witness = witnessOf(surveyor_, trail.links.front());
  if (isDeliberate(trail.links.front()) || isOnPurpose(trail, blame.witness)) {
    deliberate_.insert(keyOf(trail.links.front()));
    if (isExcused(trail)) return std::nullopt;
    blame.link = firstChange(trail);
    blame.witness = isLaunch(blame.blamed()) ? witnessOf(surveyor_, blame.blamed()) : Witness();
  }
  return blame;
}

}  // namespace rewarp::first_nan
