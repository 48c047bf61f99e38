#include "replayer/debug/dropped_assignments.h"

#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kNeighbourhood = 100;  // in characters

// Whether a statement on the line begins by assigning the name.
bool assignsName(std::string_view code, const std::string& name) {
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    std::string before = withoutBlanks(code.substr(0, at).substr(at - std::min(at, kNeighbourhood)));
    const std::string after = withoutBlanks(code.substr(at + name.size(), kNeighbourhood));
    const bool isStepped = before.ends_with("++") || before.ends_with("--");
    if (isStepped) before = withoutBlanks(before.substr(0, before.size() - 2));
    const bool begins = before.empty() || std::string_view(";{}):").find(before.back()) != std::string_view::npos ||
                        (before.ends_with("else") && code[at - 1] == ' ');
    if (!begins || before.ends_with("::")) continue;
    if (isStepped ? after.starts_with(';') : after.starts_with("++") || after.starts_with("--")) return true;
    const std::size_t sign =
        after.starts_with("<<") || after.starts_with(">>") ? 2 : after.find_first_of("+-*/%&|^") == 0;
    if (after.substr(sign).starts_with('=') && !after.substr(sign).starts_with("==")) return true;
  }
  return false;
}

}  // namespace

std::optional<std::uint32_t> findDroppedAssignment(const RoutineSymbols& routine, const DebugVariable& variable,
                                                   std::uint32_t step, std::uint32_t line, Sources& sources) {
  const bool isInLocalMemory = routine.offsetInStack(variable.location.name).has_value();
  const bool isStatic = variable.location.kind == VariableLocation::Kind::AtSymbol && !variable.isParameter;
  if (isInLocalMemory || isStatic || variable.type->plain().kind == DataType::Kind::Reference) return std::nullopt;
  const std::vector<std::string>& lines = sources.linesOf(std::string(variable.file));
  const std::set<std::uint32_t> assigned = routine.linesAssigning(variable);
  const std::size_t last = std::min<std::size_t>(lines.size(), routine.isInLoop(step) ? SIZE_MAX : line - 1);
  // The scope of a parameter or of a loop's variable is the block that follows it.
  const bool precedesBlock = variable.isParameter || (variable.line - 1 < lines.size() &&
                                                      withoutBlanks(lines[variable.line - 1]).starts_with("for"));
  std::ptrdiff_t depth = 0;
  for (std::uint32_t number = std::max(variable.line, 1U); number <= last && depth >= 0; ++number) {
    const std::string_view code = std::string_view(lines[number - 1]).substr(0, lines[number - 1].find("//"));
    if (number > variable.line && !assigned.contains(number) && assignsName(code, variable.name)) return number;
    const std::ptrdiff_t closed = std::ranges::count(code, '}');
    depth += std::ranges::count(code, '{') - closed;
    if (precedesBlock && depth == 0 && closed > 0 && number >= line) break;
  }
  return std::nullopt;
}

}  // namespace rewarp::debug
