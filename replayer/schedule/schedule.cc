#include "replayer/schedule/schedule.h"

#include <array>
#include <nlohmann/json.hpp>

#include "format/error.h"
#include "format/file.h"

namespace rewarp {
namespace {

using Json = nlohmann::json;

struct ActionName {
  std::string_view name;
  const char* value = nullptr;
};

constexpr std::array<ActionName, 5> kActionNames = {
    {{"run"}, {"overlap"}, {"join"}, {"shuffle", "seed"}, {"advance", "rounds"}}};
constexpr int kMaxNesting = 16;

struct Invalid : std::runtime_error {
  using std::runtime_error::runtime_error;
};

const Json& member(const Json& object, const char* name, Json::value_t type, const char* typeName) {
  if (!object.contains(name) || object[name].type() != type)
    throw Invalid(fmt::format("\"{}\" must be {}", name, typeName));
  return object[name];
}

std::uint64_t number(const Json& object, const char* name) {
  return member(object, name, Json::value_t::number_unsigned, "a whole number, 0 or more");
}

std::string word(const Json& object, const char* name) { return member(object, name, Json::value_t::string, "text"); }

Decision decode(const Json& json, std::uint64_t earliestStep, std::string_view engine) {
  Decision decision{.step = number(json, "step"), .operation = number(json, "operation")};
  if (decision.step < earliestStep) throw Invalid("steps count from 1 and never go back");
  const auto* action = std::ranges::find(kActionNames, word(json, "action"), &ActionName::name);
  if (action == kActionNames.end())
    throw Invalid(R"("action" must be "run", "overlap", "join", "shuffle" or "advance")");
  if (action->value != nullptr && engine != "cpu")
    throw Invalid(fmt::format(R"("{}" needs the engine "cpu")", action->name));
  if (action->value != nullptr) decision.value = number(json, action->value);
  decision.action = static_cast<Decision::Action>(action - kActionNames.begin());
  if (json.contains("node")) {
    if (number(json, "node") > INT32_MAX) throw Invalid("\"node\" is too large");
    decision.node = static_cast<std::int32_t>(number(json, "node"));
  }
  if (json.size() != 3U + (decision.node != kNoNode) + (action->value != nullptr)) {
    throw Invalid(fmt::format("it may only have step, action, operation{} and node",
                              action->value != nullptr ? std::string(", ") + action->value : ""));
  }
  return decision;
}

Schedule decode(const Json& json) {
  if (const std::uint64_t version = number(json, "version"); version == 0 || version > kScheduleVersion) {
    throw Invalid(fmt::format("it has version {}, and this rewarp reads 1 to {}", version, kScheduleVersion));
  }
  Schedule schedule{word(json, "trace"), word(json, "engine"), {}};
  if (json.contains("resident_blocks")) schedule.residentBlocks = number(json, "resident_blocks");
  for (const Json& decision : member(json, "decisions", Json::value_t::array, "a list")) {
    try {
      schedule.decisions.push_back(
          decode(decision, schedule.decisions.empty() ? 1 : schedule.decisions.back().step, schedule.engine));
    } catch (const Invalid& error) {
      throw Invalid(fmt::format("decision {}: {}", schedule.decisions.size() + 1, error.what()));
    }
  }
  return schedule;
}

std::string quoted(const std::string& text) { return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace); }

// Counts by itself: the parser's own hook for this takes quadratic time on long lists.
void requireShallow(ByteView text) {
  int depth = 0;
  bool inString = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (inString && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      inString = !inString;
    } else if (!inString) {
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
      if (depth > kMaxNesting) throw Invalid(fmt::format("it nests deeper than {} levels", kMaxNesting));
    }
  }
}

}  // namespace

Schedule readSchedule(const std::string& path) {
  const InputFile file(path);
  try {
    if (file.size() > kMaxScheduleBytes) throw Invalid(fmt::format("it is over {} MiB", kMaxScheduleBytes / kMiB));
    const Bytes text = file.read(0, file.size());
    requireShallow(text);
    return decode(Json::parse(text));
  } catch (const Invalid& error) {
    fail(Status::BadFile, "{} is not a valid schedule: {}", path, error.what());
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail(Status::BadFile, "{} is not a valid schedule: {}", path, what.substr(what.find("] ") + 2, 300));
  }
}

// One decision to a line, so that people can delete lines.
std::string formatSchedule(const Schedule& schedule) {
  // The oldest version that can say it, for the sake of older readers.
  std::string text = fmt::format("{{\n  \"version\": {},\n  \"trace\": {},\n  \"engine\": {},\n",
                                 schedule.engine == "cpu" ? 2 : 1, quoted(schedule.traceId), quoted(schedule.engine));
  if (schedule.residentBlocks != 0) text += fmt::format("  \"resident_blocks\": {},\n", schedule.residentBlocks);
  text += "  \"decisions\": [";
  for (const Decision& decision : schedule.decisions) {
    const ActionName& action = kActionNames.at(static_cast<std::size_t>(decision.action));
    text += fmt::format(R"({}    {{"step": {}, "action": "{}", "operation": {})", text.back() == '[' ? "\n" : ",\n",
                        decision.step, action.name, decision.operation);
    if (decision.node != kNoNode) text += fmt::format(R"(, "node": {})", decision.node);
    if (action.value != nullptr) text += fmt::format(R"(, "{}": {})", action.value, decision.value);
    text += '}';
  }
  return text + "\n  ]\n}\n";
}

}  // namespace rewarp
