#include "replayer/debug/coordinates.h"

#include <algorithm>

#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

constexpr std::array<std::string_view, 7> kAxisNames = {"device", "kernel", "grid", "block", "warp", "thread", "lane"};
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";

Axis axisNamed(std::string_view word, std::string_view text) {
  if (word == "sm") fail(Status::Usage, "a replay has no SMs: name a `block`, and a `warp` of that block");
  const auto found = std::ranges::find(kAxisNames, word);
  if (found == kAxisNames.end())
    fail(Status::Usage, "expected `block B`, `thread T`, `warp W`, `lane L`, `kernel K` or `grid N`, not \"{}\"", text);
  return static_cast<Axis>(found - kAxisNames.begin());
}

cpu::Shape parsePosition(Axis axis, const std::string& text) {
  const std::vector<std::uint64_t> numbers = parseNumbers(text);
  const std::size_t most = axis == Axis::Block || axis == Axis::Thread ? 3 : 1;
  if (numbers.size() > most || std::ranges::max(numbers) > UINT32_MAX)
    fail(Status::Usage, "{} is no index of a {}", text, most == 1 ? nameOfAxis(axis) : "block or thread");
  cpu::Shape position{};
  std::ranges::copy(numbers, position.begin());
  return position;
}

std::string_view takeUpTo(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

}  // namespace

std::string_view nameOfAxis(Axis axis) { return kAxisNames.at(static_cast<std::size_t>(axis)); }

Coordinates parseCoordinates(std::string_view text) {
  Coordinates coordinates;
  while (!text.empty()) {
    const std::string_view rest = text;
    const Axis axis = axisNamed(takeUpTo(text, text.find_first_not_of(kLetters)), rest);
    std::string value = withoutBlanks(takeUpTo(text, text.find_first_of(kLetters)));
    if (value.ends_with(',')) value = withoutBlanks(value.substr(0, value.size() - 1));  // as a stop prints them
    const auto position = value.empty() ? std::nullopt : std::optional(parsePosition(axis, value));
    if (!coordinates.emplace(axis, position).second) fail(Status::Usage, "`{}` is given twice", nameOfAxis(axis));
  }
  return coordinates;
}

}  // namespace rewarp::debug
