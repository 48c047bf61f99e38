#include "replayer/diff/differences.h"

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"

namespace rewarp::diff {
namespace {

std::string keyAt(const Recordings& recordings, const Origin& origin) {
  std::string key = "difference";
  for (const int side : {sideOfA(recordings), 1 - sideOfA(recordings)}) {
    if (origin.steps[side]) key += ' ' + siteKeyOf(recordings[side]->program(), *origin.steps[side]);
  }
  return key;
}

}  // namespace

Difference differenceAt(const Recordings& recordings, const Origin& origin, std::string summary,
                        std::vector<std::string> facts) {
  Finding finding;
  finding.details = DifferenceDetails{.facts = std::move(facts)};
  finding.summary = std::move(summary);
  finding.key = keyAt(recordings, origin);
  const int a = sideOfA(recordings);
  for (const int side : {a, 1 - a}) {
    if (!origin.steps[side]) continue;
    Site& site = finding.sites.emplace_back(siteOf(recordings[side]->program(), *origin.steps[side]));
    site.description = recordings[side]->name() + ": " + site.description;
  }
  return {origin.position, std::move(finding)};
}

Difference differenceIn(const Recordings& recordings, const Origin& origin, const std::string& what,
                        const DataDifference& data) {
  Difference difference = differenceAt(recordings, origin, fmt::format("{} in {}", what, data.amount), data.facts);
  std::get<DifferenceDetails>(difference.finding.details).conflict = {.bytes = data.bytes, .allocation = data.holder};
  return difference;
}

void addFact(Difference& difference, std::string fact) {
  std::get<DifferenceDetails>(difference.finding.details).facts.push_back(std::move(fact));
}

Difference otherWork(const Recordings& recordings, const Origin& origin) {
  Both<std::string> actions;
  Both<std::string> shapes;
  bool areLaunches = true;
  for (const int side : {0, 1}) {
    const Program& program = recordings[side]->program();
    actions[side] = actionOf(program, origin.steps[side].value());
    shapes[side] = shapeOf(program, origin.steps[side].value());
    areLaunches &= program.vertex(origin.steps[side].value()).work.isLaunch();
  }
  if (actions[0] == actions[1]) {
    const std::string what = areLaunches ? "the launch shape of " + briefName(actions[0]) : "the size of " + actions[0];
    return differenceAt(recordings, origin, fmt::format("{} differs: {}", what, inEach(recordings, shapes)));
  }
  // Kernels of one template differ only in what a brief name leaves out.
  const Both<std::string> brief = {briefName(actions[0]), briefName(actions[1])};
  return differenceAt(recordings, origin,
                      fmt::format("the {} differs: {}", areLaunches ? "kernel" : "work",
                                  inEach(recordings, brief[0] == brief[1] ? actions : brief)));
}

Difference extraWork(const Recordings& recordings, const Origin& origin, int side, std::size_t count) {
  const Program& program = recordings[side]->program();
  const VertexId step = origin.steps[side].value();
  const std::string action = briefName(actionOf(program, step));
  const std::string& other = recordings[1 - side]->name();
  Difference difference = differenceAt(
      recordings, origin,
      fmt::format(
          "only {} has {}{}{}", recordings[side]->name(), program.vertex(step).work.isLaunch() ? "a launch of " : "",
          action,
          count > 1 ? fmt::format(", and {}", counted(count - 1, "more piece of work", "more pieces of work")) : ""));
  addFact(difference, origin.steps[1 - side] ? fmt::format("the site in {} is that with which it goes on", other)
                                             : fmt::format("{} has no later work that is in line", other));
  return difference;
}

bool KnownDifferences::admit(const Difference& difference) {
  if (std::ranges::count(findings_, difference.finding.key, &Finding::key) > 0) return true;
  if (!suppressions_.suppresses(difference.finding)) {
    // Alike ones are counted, so it is known only if it is so beside those before it.
    std::vector<Finding> fresh = findings_;
    std::erase_if(fresh, [&](const Finding& finding) { return suppressions_.suppresses(finding); });
    fresh.push_back(difference.finding);
    known_.takeFrom(fresh);
    if (!fresh.empty()) return false;
  }
  findings_.push_back(difference.finding);
  return true;
}

bool KnownDifferences::covers(const Origin& origin) const {
  return !findings_.empty() && std::ranges::count(findings_, keyAt(recordings_, origin), &Finding::key) > 0;
}

}  // namespace rewarp::diff
