#include "tools/verb.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "format/error.h"

namespace rewarp {

std::optional<std::uint64_t> parseNumber(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help);
}

void Arguments::required(const std::string& name, std::string& target, const std::string& help) {
  app_.add_option(name, target, help)->required();
}

void Arguments::text(const std::string& name, std::optional<std::string>& target, const std::string& help) {
  app_.add_option_function<std::string>(name, [&target](const std::string& value) { target = value; }, help);
}

void Arguments::choice(const std::string& name, std::optional<std::string>& target,
                       const std::vector<std::string>& words, const std::string& help) {
  app_.add_option_function<std::string>(
          name, [&target](const std::string& value) { target = value; }, help)
      ->check(CLI::IsMember(words));
}

// CLI11's own conversion would take -1 for the largest number.
void Arguments::number(const std::string& name, std::optional<std::uint64_t>& target, const std::string& help,
                       std::uint64_t largest) {
  const auto take = [&target, name, largest](const std::string& value) {
    target = parseNumber(value);
    if (!target || *target > largest) {
      throw CLI::ValidationError(fmt::format("{} takes a whole number from 0 to {}, not \"{}\"", name, largest, value));
    }
  };
  app_.add_option_function<std::string>(name, take, help)->type_name("N");
}

// Takes the words away before CLI11 sees them: it would split "[a,b]" and drop "++".
void Arguments::command(std::vector<std::string>& target, const std::string& help) {
  app_.add_option("PROGRAM")->description(help)->required();
  if (words_.empty() || words_.front() != app_.get_name()) return;
  std::size_t at = 1;
  while (at < words_.size() && words_[at].starts_with('-') && words_[at] != "--") {
    const CLI::Option* option = app_.get_option_no_throw(words_[at]);
    at += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
  }
  const std::size_t first = at + (at < words_.size() && words_[at] == "--");
  if (first >= words_.size()) return;
  target.assign(words_.begin() + static_cast<std::ptrdiff_t>(first), words_.end());
  words_.resize(at);
  words_.emplace_back("PROGRAM");
}

void Arguments::commandAfterDashes(std::vector<std::string>& target, const std::string& help) {
  app_.footer(help);
  const auto dashes = std::ranges::find(words_, "--");
  if (dashes == words_.end() || words_.front() != app_.get_name()) return;
  target.assign(dashes + 1, words_.end());
  words_.erase(dashes, words_.end());
}

Verb* parseCommandLine(int count, char** words, const std::vector<VerbEntry>& verbs) {
  CLI::App app("Records CUDA programs, and replays them without the program.", "rewarp");
  app.set_version_flag("--version", "rewarp " REWARP_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::string> line(words + 1, words + count);
  for (const VerbEntry& entry : verbs) {
    Arguments arguments(*app.add_subcommand(entry.name, entry.help), line);
    entry.verb.declare(arguments);
  }
  try {
    app.parse(std::vector(line.rbegin(), line.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string verb = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    fail(Status::Usage, "{}. See `rewarp {}--help`", error.what(), verb);
  }
  for (const VerbEntry& entry : verbs) {
    if (app.got_subcommand(entry.name)) return &entry.verb;
  }
  fail(Status::Usage, "a verb is missing. See `rewarp --help`");
}

}  // namespace rewarp
