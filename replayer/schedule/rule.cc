#include "replayer/schedule/rule.h"

#include "replayer/schedule/fields.h"

namespace rewarp {
namespace {

constexpr std::array<std::string_view, 11> kRuleNames = {"before",  "hold_stream", "call_before", "hold_thread",
                                                         "hold",    "shuffle",     "delay",       "start_early",
                                                         "overlap", "late",        "stale"};
// By Agent, from its second.
constexpr std::array<std::string_view, 4> kLateWorkNames = {"small_copies", "group_copies", "barrier_copies",
                                                            "products"};
constexpr std::uint32_t kLastWarp = 31;

ThreadHold decodeHold(Fields& fields) {
  ThreadHold hold;
  if (fields.has("block")) hold.block = fields.number("block");
  if (fields.has("warp")) hold.warp = fields.number("warp", kLastWarp);
  if (fields.has("lanes")) hold.lanes = fields.number("lanes", UINT32_MAX);
  if (fields.has("instruction")) hold.instruction = fields.number("instruction", INT32_MAX);
  return hold;
}

}  // namespace

Rule decodeRule(const nlohmann::json& json, std::string_view engine) {
  using enum Rule::Kind;
  Fields fields(json);
  Rule rule{static_cast<Rule::Kind>(Fields::oneOf(fields.word("rule"), "rule", kRuleNames))};
  if (rule.kind == HoldStream || rule.kind == HoldThread) {
    rule.value = fields.number(rule.kind == HoldStream ? "stream" : "thread", UINT32_MAX);
  } else {
    rule.work = {fields.number("operation"), rule.kind == CallBefore ? kNoNode : fields.node("node")};
  }
  if (rule.kind == Before || rule.kind == CallBefore) {
    rule.other = {fields.number("other"), rule.kind == CallBefore ? kNoNode : fields.node("other_node")};
  } else if (rule.kind == Hold) {
    rule.hold = decodeHold(fields);
  } else if (rule.kind == Shuffle || rule.kind == Delay) {
    rule.value = fields.number("seed");
    if (fields.has("level")) {
      rule.level =
          kKernelLevels.at(Fields::oneOf(json["level"], "level", std::span(kLevelNames).last(kKernelLevels.size())));
    }
    if (rule.kind == Delay && fields.has("sites")) rule.sites = fields.number("sites");
  } else if (rule.timesMemory()) {
    if (fields.has("seed")) rule.value = fields.number("seed");
    if (rule.kind == Late && fields.has("only"))
      rule.only = static_cast<Agent>(1 + Fields::oneOf(json["only"], "only", kLateWorkNames));
  }
  fields.requireNoOthers();
  const bool needsCpu = rule.kind == Shuffle || rule.hold.instruction || rule.hold.lanes != UINT32_MAX;
  if (needsCpu && engine != "cpu") throw InvalidSchedule(R"(shuffles, lanes and instructions need the engine "cpu")");
  if (rule.timesMemory() && engine != "cpu") throw InvalidSchedule(R"("late" and "stale" need the engine "cpu")");
  if (rule.kind == Delay && engine != "gpu") throw InvalidSchedule(R"("delay" needs the engine "gpu")");
  return rule;
}

std::string formatRule(const Rule& rule) {
  using enum Rule::Kind;
  std::string text = fmt::format(R"({{"rule": "{}")", kRuleNames.at(static_cast<std::size_t>(rule.kind)));
  const auto add = [&](bool wanted, const char* name, const auto& value) {
    if (wanted) text += fmt::format(R"(, "{}": {})", name, value);
  };
  add(rule.kind == HoldStream, "stream", rule.value);
  add(rule.kind == HoldThread, "thread", rule.value);
  add(rule.work.operation != 0, "operation", rule.work.operation);
  add(rule.work.node != kNoNode, "node", rule.work.node);
  add(rule.other.operation != 0, "other", rule.other.operation);
  add(rule.other.node != kNoNode, "other_node", rule.other.node);
  add(rule.hold.block.has_value(), "block", rule.hold.block.value_or(0));
  add(rule.hold.warp.has_value(), "warp", rule.hold.warp.value_or(0));
  add(rule.hold.lanes != UINT32_MAX, "lanes", rule.hold.lanes);
  add(rule.hold.instruction.has_value(), "instruction", rule.hold.instruction.value_or(0));
  add(rule.kind == Shuffle || rule.kind == Delay || (rule.timesMemory() && rule.value != 0), "seed", rule.value);
  if (rule.level) add(true, "level", fmt::format("\"{}\"", kLevelNames.at(static_cast<std::size_t>(*rule.level))));
  if (rule.only != Agent::Thread)
    add(true, "only", fmt::format("\"{}\"", kLateWorkNames.at(static_cast<std::size_t>(rule.only) - 1)));
  add(rule.sites != UINT64_MAX, "sites", rule.sites);
  return text + '}';
}

}  // namespace rewarp
