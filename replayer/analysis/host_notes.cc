#include "replayer/analysis/host_notes.h"

#include <fmt/core.h>

#include <set>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/system_scope.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostCallOrdersShown = 3;

// Empty for what is no call, such as the start of a callback.
std::string describeCallOf(const Program& program, Operation::Reader op) {
  const TraceReader& trace = program.trace();
  const std::string origin = describeOrigin(trace.site(op.getSite()), trace.site(op.getPythonSite()));
  if (op.isHostRead()) return origin.empty() ? "" : "a read in " + origin;
  return origin.empty() ? "" : fmt::format("{} from {}", trace.callName(op.getCall()), origin);
}

// The launch whose atomics met the host's, if the operation tells of one.
std::optional<VertexId> launchMetBy(const Program& program, Operation::Reader op) {
  if (!op.isHostAtomics()) return std::nullopt;
  const auto met = op.getHostAtomics().getKernel();
  const auto kernel = program.find({met.getOperation(), met.getNode()});
  return kernel && program.vertex(*kernel).work.isLaunch() ? kernel : std::nullopt;
}

}  // namespace

std::string placeOfHostWrite(const Program& program, VertexId write) {
  const RecordedOp& noticed = *program.vertex(write).op;
  const OpId since = noticed.get().getSince();
  const auto earlier = since < noticed.id ? program.find({since}) : std::nullopt;
  const std::string after = earlier ? describeCallOf(program, program.vertex(*earlier).op->get()) : "";
  const std::string before = describeCallOf(program, noticed.get());
  return fmt::format("{}{}{}{}{}", after.empty() ? "" : " after ", after, after.empty() || before.empty() ? "" : " and",
                     before.empty() ? "" : " before ", before);
}

std::string mentionMissedTurns(const Program& program) {
  const auto& ops = program.graph().operations();
  const auto missesTurn = [](const RecordedOp& op) { return op.get().isMissedTurn(); };
  const auto first = std::ranges::find_if(ops, missesTurn);
  if (first == ops.end()) return {};
  return fmt::format(
      ". The recorder gave up waiting for a turn {}, first at operation {} ({}), so the trace may have two threads' "
      "work in the wrong order",
      counted(std::ranges::count_if(ops, missesTurn), "time"), first->id,
      program.trace().callName(first->get().getCall()));
}

std::set<VertexId> launchesBesideHostAtomics(const Program& program) {
  std::set<VertexId> launches;
  for (const RecordedOp& op : program.graph().operations()) {
    if (const auto kernel = launchMetBy(program, op.get())) launches.insert(*kernel);
  }
  return launches;
}

void noteHostAtomics(const Program& program, Report& report) {
  SiteKeys keys;
  SystemScope systemScope(program);
  std::set<std::uint64_t> named;
  for (const RecordedOp& op : program.graph().operations()) {
    const auto kernel = launchMetBy(program, op.get());
    if (!kernel || !named.insert(keys.of(program, *kernel).hash).second) continue;
    const auto met = op.get().getHostAtomics();
    const std::string place = allocationAt(program, met.getAddress(), met.getKernel().getOperation());
    report.notes.push_back(fmt::format(
        "the host and the atomics of {} change the same words at once, first {}. Replay takes those words from the "
        "recording, and outputs that descend from that launch count as rounding{}",
        siteOf(program, *kernel).description, place.empty() ? fmt::format("at {:#x}", met.getAddress()) : place,
        systemScope.isUsedBy(*kernel) ? ""
                                      : ". Those atomics lack the scope of the system, so a GPU may lose updates: use "
                                        "atomicAdd_system and its kin"));
  }
}

std::string describeCallOrder(const Program& program, const Rule& rule) {
  if (rule.kind == Rule::Kind::HoldThread) return fmt::format("host thread {} is late", rule.value);
  if (rule.kind != Rule::Kind::CallBefore) return {};
  const Site first = siteOf(program, program.find(rule.work).value_or(0));
  const Site second = siteOf(program, program.find(rule.other).value_or(0));
  return fmt::format("host thread {} makes {} before thread {} makes {}", first.thread, first.description,
                     second.thread, second.description);
}

void explainCallOrder(const Program& program, const std::vector<Rule>& rules, Finding& finding) {
  std::size_t shown = 0;
  for (const Rule& rule : rules) {
    if (!rule.movesCalls() || ++shown > kMostCallOrdersShown) continue;
    finding.summary += (shown == 1 ? ". It happens when " : " and ") + describeCallOrder(program, rule);
    if (rule.kind == Rule::Kind::CallBefore && finding.fix.empty()) finding.fix = kFixOfCallOrder;
  }
  if (shown > kMostCallOrdersShown) finding.summary += ", and more";
  keyBySwappedCalls(program, rules, finding);
}

void keyBySwappedCalls(const Program& program, const std::vector<Rule>& rules, Finding& finding) {
  std::set<std::string> functions;
  for (const Rule& rule : rules) {
    if (rule.kind != Rule::Kind::CallBefore) continue;
    for (const WorkKey call : {rule.work, rule.other}) {
      const VertexId id = program.find(call).value_or(0);
      const Operation::Reader op = program.vertex(id).op->get();
      const auto frame = op.getPythonSite() != 0 ? pythonFrame(program.trace().site(op.getPythonSite()))
                                                 : callerFrame(program.trace().site(op.getSite()));
      functions.insert(frame.getFunction().size() > 0 ? text(frame.getFunction()) : siteKeyOf(program, id));
    }
  }
  if (functions.empty()) return;
  finding.key = "swapped calls\n" + nameOf(finding.kind());
  for (const std::string& function : functions) finding.key += '\n' + function;
}

}  // namespace rewarp
