#include "replayer/schedule/schedule.h"

#include "format/base/error.h"
#include "format/base/file.h"
#include "replayer/schedule/fields.h"

namespace rewarp {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 5> kActionNames = {"run", "overlap", "join", "shuffle", "advance"};
constexpr std::array<std::string_view, 11> kAnalysisNames = {"operations", "kernels",   "status",   "timeout",
                                                             "atomics",    "undefined", "volatile", "uninitialised",
                                                             "bounds",     "lifetime",  "nan"};
constexpr int kMaxNesting = 16;
constexpr std::uint64_t kMostScheduleItems = 1 << 23;
constexpr std::uint64_t kMostScheduleValues = 1024;

// Null for an action that has none.
const char* nameOfValue(Decision::Action action) {
  return action == Decision::Action::Shuffle ? "seed" : action == Decision::Action::Advance ? "rounds" : nullptr;
}

Decision decodeDecision(const Json& json, const Schedule& earlier) {
  Fields fields(json);
  Decision decision{.step = fields.number("step")};
  if (decision.step < (earlier.decisions.empty() ? 1 : earlier.decisions.back().step)) {
    throw InvalidSchedule("steps count from 1 and never go back");
  }
  decision.action = static_cast<Decision::Action>(Fields::oneOf(fields.word("action"), "action", kActionNames));
  decision.operation = fields.number("operation");
  if (const char* value = nameOfValue(decision.action)) {
    if (earlier.engine != "cpu")
      throw InvalidSchedule(fmt::format(R"("{}" needs the engine "cpu")", fields.word("action")));
    decision.value = fields.number(value);
  }
  decision.node = fields.node("node");
  fields.requireNoOthers();
  return decision;
}

HandOver decodeHandOver(const Json& json) {
  Fields fields(json);
  HandOver handOver{{fields.number("operation"), fields.node("node")}};
  for (const Json& block : fields.has("blocks") ? fields.list("blocks") : Json::array()) {
    if (!block.is_number_unsigned()) throw InvalidSchedule(R"("blocks" must be whole numbers, 0 or more)");
    handOver.blocks.push_back(block);
  }
  if (fields.has("rounds")) handOver.rounds = fields.number("rounds");
  fields.requireNoOthers();
  return handOver;
}

// Parses the text but for the items of its long lists, since a parsed item takes ten times its room. `take` gets
// each item, with its list's name, as soon as it is whole.
Json parseAroundItems(ByteView text, const std::function<void(const std::string&, const Json&)>& take) {
  using Event = Json::parse_event_t;
  std::string member;
  bool inList = false;
  std::uint64_t items = 0;
  std::uint64_t values = 0;
  std::uint64_t valuesOfItem = 0;
  return Json::parse(text.begin(), text.end(), [&](int depth, Event event, Json& parsed) {
    const bool opens = event == Event::object_start || event == Event::array_start;
    if (opens && depth >= kMaxNesting)
      throw InvalidSchedule(fmt::format("it nests deeper than {} levels", kMaxNesting));
    if (depth == 1 && event == Event::key) member = parsed;
    if (depth == 1)
      inList = event == Event::array_start && (member == "decisions" || member == "rules" || member == "hand_over");
    const bool inItem = inList && depth > 1;
    if ((opens || event == Event::value) && ++(inItem ? valuesOfItem : values) > kMostScheduleValues)
      throw InvalidSchedule(fmt::format("it has over {} values in one item, or outside its list", kMostScheduleValues));
    if (!inItem || depth > 2 || opens) return true;
    if (++items > kMostScheduleItems)
      throw InvalidSchedule(fmt::format("it has over {} decisions or rules", kMostScheduleItems));
    take(member, parsed);
    valuesOfItem = 0;
    return false;
  });
}

void decodeItem(const std::string& list, const Json& item, Schedule& schedule) {
  const auto add = [](const char* name, auto& items, const auto& decodeOne) {
    try {
      items.push_back(decodeOne());
    } catch (const InvalidSchedule& error) {
      throw InvalidSchedule(fmt::format("{} {}: {}", name, items.size() + 1, error.what()));
    }
  };
  if (list == "rules") return add("rule", schedule.rules, [&] { return decodeRule(item, schedule.engine); });
  if (list == "hand_over") return add("hand-over", schedule.handOvers, [&] { return decodeHandOver(item); });
  add("decision", schedule.decisions, [&] { return decodeDecision(item, schedule); });
}

bool needsProxyVersion(const Schedule& schedule) {
  return std::ranges::any_of(schedule.rules, &Rule::timesMemory) || schedule.analyses.contains(Analysis::Undefined) ||
         schedule.analyses.contains(Analysis::Volatile) || std::ranges::any_of(schedule.analyses, checksValues);
}

// The oldest that means the same, so that as many releases as can be read the file.
std::uint32_t versionToWrite(const Schedule& schedule) {
  if (!schedule.handOvers.empty()) return kHandOverVersion;
  if (needsProxyVersion(schedule)) return kProxyVersion;
  const bool looksInsideKernels =
      schedule.analyses.contains(Analysis::Kernels) || std::ranges::any_of(schedule.rules, [](const Rule& rule) {
        return rule.movesKernelThreads() || rule.kind == Rule::Kind::Overlap || rule.kind == Rule::Kind::StartEarly;
      });
  const bool isOfGpuAlone = schedule.engine != "cpu" && !schedule.analyses.contains(Analysis::Kernels);
  if (schedule.version == kProxyVersion && (!looksInsideKernels || isOfGpuAlone)) return kRuleVersion;
  return std::max(schedule.version, schedule.engine == "cpu" ? 2U : 1U);
}

// What an item means depends on members that may follow it, so the text is parsed twice.
Schedule decode(ByteView text) {
  const Json json = parseAroundItems(text, [](const std::string&, const Json&) {});
  Fields fields(json);
  const std::uint64_t version = fields.number("version");
  if (version == 0 || version > kScheduleVersion) {
    throw InvalidSchedule(fmt::format("it has version {}, and this rewarp reads 1 to {}", version, kScheduleVersion));
  }
  Schedule schedule{fields.word("trace"), fields.word("engine"), {}, 0, static_cast<std::uint32_t>(version)};
  if (fields.has("resident_blocks")) schedule.residentBlocks = fields.number("resident_blocks");
  if (fields.has("decisions") || version < kRuleVersion) fields.list("decisions");
  if (fields.has("rules")) fields.list("rules");
  if (version >= kHandOverVersion && fields.has("hand_over")) fields.list("hand_over");
  parseAroundItems(text, [&](const std::string& list, const Json& item) { decodeItem(list, item, schedule); });
  for (const Json& name : fields.has("analyses") ? fields.list("analyses") : Json::array()) {
    schedule.analyses.insert(static_cast<Analysis>(Fields::oneOf(name, "analyses", kAnalysisNames)));
  }
  const bool mayHandOver = version >= kHandOverVersion && schedule.engine == "cpu" && schedule.decisions.empty();
  if (!schedule.handOvers.empty() && !mayHandOver) {
    throw InvalidSchedule(
        fmt::format(R"("hand_over" needs "version": {}, the engine "cpu" and no decisions)", kHandOverVersion));
  }
  if (version >= kRuleVersion) {
    if (fields.has("finding")) schedule.finding = fields.word("finding");
    fields.requireNoOthers();
  } else if (!schedule.rules.empty() || !schedule.analyses.empty()) {
    throw InvalidSchedule(fmt::format("rules and analyses need \"version\": {}", kRuleVersion));
  }
  if (version < kProxyVersion && needsProxyVersion(schedule))
    throw InvalidSchedule(
        fmt::format(R"("late", "stale", "undefined" and "volatile" need "version": {})", kProxyVersion));
  if (!schedule.rules.empty() && !schedule.decisions.empty())
    throw InvalidSchedule("it may have rules or decisions, but not both");
  return schedule;
}

std::string formatDecision(const Decision& decision) {
  std::string text = fmt::format(R"({{"step": {}, "action": "{}", "operation": {})", decision.step,
                                 kActionNames.at(static_cast<std::size_t>(decision.action)), decision.operation);
  if (decision.node != kNoNode) text += fmt::format(R"(, "node": {})", decision.node);
  if (const char* value = nameOfValue(decision.action)) text += fmt::format(R"(, "{}": {})", value, decision.value);
  return text + '}';
}

std::string formatHandOver(const HandOver& handOver) {
  std::string text = fmt::format(R"({{"operation": {})", handOver.launch.operation);
  if (handOver.launch.node != kNoNode) text += fmt::format(R"(, "node": {})", handOver.launch.node);
  if (!handOver.blocks.empty()) text += fmt::format(R"(, "blocks": [{}])", fmt::join(handOver.blocks, ", "));
  if (handOver.rounds != 0) text += fmt::format(R"(, "rounds": {})", handOver.rounds);
  return text + '}';
}

// One to a line, so that people can delete lines.
template <class Item, class Format>
std::string formatList(const char* name, const std::vector<Item>& items, Format format) {
  std::string text = fmt::format("  \"{}\": [", name);
  for (const Item& item : items) text += (&item == items.data() ? "\n    " : ",\n    ") + format(item);
  return text + "\n  ]";
}

std::string quoted(const std::string& text) { return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

Schedule parseSchedule(ByteView text, const std::string& name) try {
  return decode(text);
} catch (const InvalidSchedule& error) {
  fail(Status::BadFile, "{} is not a valid schedule: {}", name, error.what());
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  fail(Status::BadFile, "{} is not a valid schedule: {}", name, what.substr(what.find("] ") + 2, 300));
}

std::string_view nameOf(Analysis analysis) { return kAnalysisNames.at(static_cast<std::size_t>(analysis)); }

std::string hashOfKey(const std::string& key) { return fmt::format("{:016x}", hash64(bytesOfText(key))); }

Schedule readSchedule(const std::string& path) {
  const InputFile file(path);
  if (file.size() > kMaxScheduleBytes) {
    fail(Status::BadFile, "{} is not a valid schedule: it is over {} MiB", path, kMaxScheduleBytes / kMiB);
  }
  return parseSchedule(file.read(0, file.size()), path);
}

std::string formatSchedule(const Schedule& schedule) {
  const std::uint32_t version = versionToWrite(schedule);
  std::string text = fmt::format("{{\n  \"version\": {},\n  \"trace\": {},\n  \"engine\": {},\n", version,
                                 quoted(schedule.traceId), quoted(schedule.engine));
  if (schedule.residentBlocks != 0) text += fmt::format("  \"resident_blocks\": {},\n", schedule.residentBlocks);
  std::vector<std::string_view> analyses(schedule.analyses.size());
  std::ranges::transform(schedule.analyses, analyses.begin(), [](Analysis analysis) { return nameOf(analysis); });
  if (!analyses.empty()) text += fmt::format("  \"analyses\": [\"{}\"],\n", fmt::join(analyses, "\", \""));
  if (!schedule.finding.empty()) text += fmt::format("  \"finding\": {},\n", quoted(schedule.finding));
  if (!schedule.handOvers.empty()) text += formatList("hand_over", schedule.handOvers, formatHandOver) + ",\n";
  const bool ruled = version >= kRuleVersion && schedule.decisions.empty();
  return text +
         (ruled ? formatList("rules", schedule.rules, formatRule)
                : formatList("decisions", schedule.decisions, formatDecision)) +
         "\n}\n";
}

}  // namespace rewarp
