// From input that has an effect to the argument, upload or result that is to blame.
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/diff/examiner_case.h"

namespace rewarp::diff {

// Tries each origin's input and each argument alone, the earliest first, and last all of them once more.
std::optional<Difference> Examiner::narrow(const Case& one) {
  const Origin here = originOf(one.question.pair);
  std::vector<Origin> origins;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    const Origin& origin = one.question.suspects[i].origin;
    if (one.inputs[i].differs() && std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  }
  std::ranges::sort(origins, {}, &Origin::position);

  struct Part {
    const Origin* origin = nullptr;
    const ArgumentChange* change = nullptr;
  };
  std::vector<Part> parts;
  parts.reserve(origins.size());
  for (const Origin& origin : origins) parts.push_back({&origin});
  auto firstHere = std::ranges::find_if(parts, [&](Part part) { return part.origin->position >= here.position; });
  for (const ArgumentChange& change : one.changes) firstHere = parts.insert(firstHere, {nullptr, &change}) + 1;
  std::vector<Inspection> inspections;
  for (const Part part : parts) {
    const auto isWanted = [&](const Suspect& suspect) {
      return part.origin != nullptr && suspect.origin == *part.origin;
    };
    inspections.push_back(substitutionOf(one, {part.change, part.change == nullptr ? 0U : 1U}, isWanted).value());
  }
  if (parts.size() > 1)
    inspections.push_back(substitutionOf(one, one.changes, [](const Suspect&) { return true; }).value());
  const auto results = parts.size() > 1 ? recordings_[0]->inspect(std::move(inspections)) : std::vector{one.tried};

  const std::size_t first = std::ranges::find_if(results, hasEffect) - results.begin();
  if (first == results.size()) return std::nullopt;
  std::vector<ArgumentChange> changes;
  for (std::size_t i = first; i < parts.size(); ++i) {
    if (parts[i].change != nullptr && hasEffect(results[i])) changes.push_back(*parts[i].change);
  }
  const Origin* origin = first < parts.size() ? parts[first].origin : one.changes.empty() ? origins.data() : nullptr;
  Difference difference =
      origin != nullptr ? blameInput(one, *origin) : blameArguments(one, changes.empty() ? one.changes : changes);
  addFact(difference, "effect: " + effectOf(one, *results[first]));
  if (one.hasOtherResult() && !one.isDrifted) {
    const DataDifference data = describeData(recordings_, one.pair.steps, one.after, one.pair.steps[0]);
    addFact(difference, fmt::format("that result differs in {}", data.amount));
    for (const std::string& fact : data.facts) addFact(difference, "  " + fact);
  }
  return difference;
}

std::string Examiner::effectOf(const Case& one, const InspectionResult& result) const {
  const Program& program = recordings_[0]->program();
  const VertexId step = one.pair.steps[0];
  std::string work = fmt::format("{}'s {}", recordings_[0]->name(), siteOf(program, step).description);
  if (!one.isLaunch) return work;
  return fmt::format(
      "given {}'s bytes, {} {}", recordings_[1]->name(), work,
      result.effect == Effect::Fails
          ? "faults or does not end"
          : "gives another result, at " + describeAddress(program, step, result.changed.ranges().front().begin));
}

Difference Examiner::blameArguments(const Case& one, std::span<const ArgumentChange> changes) const {
  std::vector<std::string> described;
  for (const ArgumentChange& change : changes) {
    // Both halves of a double may have changed.
    std::string words = describeChange(recordings_, one.pair, change);
    if (described.size() < kArgumentsListed && std::ranges::count(described, words) == 0)
      described.push_back(std::move(words));
  }
  return differenceAt(
      recordings_, originOf(one.question.pair),
      fmt::format("the arguments of {} differ: {}", briefName(recordings_[0]->program().kernelName(one.pair.steps[0])),
                  described.front()),
      {described.begin() + 1, described.end()});
}

std::vector<Contents> Examiner::resultOf(std::size_t pair) {
  Look look(recordings_);
  std::vector<Contents> result(pairs_[pair].writes.size());
  for (std::size_t i = 0; i < result.size(); ++i)
    look.add(pairs_[pair].steps, true, pairs_[pair].writes[i].bytes, result[i]);
  look.take();
  for (Contents& contents : result) ignoreAddresses(recordings_, contents);
  return result;
}

Difference Examiner::blameInput(const Case& one, const Origin& origin) {
  std::vector<Contents> inputs;
  const Suspect* first = nullptr;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    if (one.question.suspects[i].origin != origin || one.inputs[i].bytes[0].empty()) continue;
    inputs.push_back(one.inputs[i]);
    if (first == nullptr && one.inputs[i].differs()) first = &one.question.suspects[i];
  }
  const VertexId reader = one.pair.steps[0];
  if (first->source != kNoPair) {
    const Both<VertexId> steps = pairs_[first->source].steps;
    const std::vector<Contents> result = resultOf(first->source);
    const Work::Reader work = recordings_[0]->program().vertex(steps[0]).work;
    const std::string what =
        isUpload(work) ? "the upload differs"
                       : fmt::format("the result of {} differs", actionOf(recordings_[0]->program(), steps[0]));
    if (std::ranges::any_of(result, &Contents::differs))
      return differenceIn(recordings_, origin, what, describeData(recordings_, steps, result, reader));
  }
  const bool isHere = origin == originOf(one.question.pair);
  const std::string what =
      isHere ? fmt::format("the input of {} differs", briefName(actionOf(recordings_[0]->program(), reader)))
             : "what the host writes differs";
  Difference difference =
      differenceIn(recordings_, origin, what, describeData(recordings_, one.pair.steps, inputs, reader));
  if (!isHere) return difference;
  for (const int side : {sideOfA(recordings_), 1 - sideOfA(recordings_)}) {
    const Program& program = recordings_[side]->program();
    const std::optional<VertexId> writer = first->writers[side].vertex;
    addFact(difference, fmt::format("in {} it is {}, {}", recordings_[side]->name(),
                                    describeAddress(program, one.pair.steps[side], first->bytes[side].begin),
                                    writer              ? "written by " + siteOf(program, *writer).description
                                    : isWindow(program) ? "as the snapshot has it"
                                                        : "which nothing has written"));
  }
  return difference;
}

}  // namespace rewarp::diff
