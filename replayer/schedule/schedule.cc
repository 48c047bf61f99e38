#include "replayer/schedule/schedule.h"

#include <array>
#include <nlohmann/json.hpp>

#include "format/error.h"
#include "format/file.h"

namespace rewarp {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 3> kActionNames = {"run", "overlap", "join"};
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

Decision decode(const Json& json, std::uint64_t earliestStep) {
  Decision decision{.step = number(json, "step"), .operation = number(json, "operation")};
  if (decision.step < earliestStep) throw Invalid("steps count from 1 and never go back");
  const auto* action = std::ranges::find(kActionNames, word(json, "action"));
  if (action == kActionNames.end()) throw Invalid(R"("action" must be "run", "overlap" or "join")");
  decision.action = static_cast<Decision::Action>(action - kActionNames.begin());
  if (json.contains("node")) {
    if (number(json, "node") > INT32_MAX) throw Invalid("\"node\" is too large");
    decision.node = static_cast<std::int32_t>(number(json, "node"));
  }
  if (json.size() != 3U + (decision.node != kNoNode))
    throw Invalid("it may only have step, action, operation and node");
  return decision;
}

Schedule decode(const Json& json) {
  if (const std::uint64_t version = number(json, "version"); version == 0 || version > kScheduleVersion) {
    throw Invalid(fmt::format("it has version {}, and this rewarp reads 1 to {}", version, kScheduleVersion));
  }
  Schedule schedule{word(json, "trace"), word(json, "engine"), {}};
  for (const Json& decision : member(json, "decisions", Json::value_t::array, "a list")) {
    try {
      schedule.decisions.push_back(decode(decision, schedule.decisions.empty() ? 1 : schedule.decisions.back().step));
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
  std::string text = fmt::format("{{\n  \"version\": {},\n  \"trace\": {},\n  \"engine\": {},\n  \"decisions\": [",
                                 kScheduleVersion, quoted(schedule.traceId), quoted(schedule.engine));
  for (const Decision& decision : schedule.decisions) {
    text += fmt::format(R"({}    {{"step": {}, "action": "{}", "operation": {}{}}})", text.back() == '[' ? "\n" : ",\n",
                        decision.step, kActionNames.at(static_cast<std::size_t>(decision.action)), decision.operation,
                        decision.node == kNoNode ? "" : fmt::format(", \"node\": {}", decision.node));
  }
  return text + "\n  ]\n}\n";
}

}  // namespace rewarp
