#include "tools/cli/common/verb.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "format/base/error.h"
#include "format/base/numbers.h"

namespace rewarp {
namespace {

// The manual page and the shells' completions are made from what this prints: see tools/packaging/manual.py.
constexpr std::string_view kDescribeArgument = "--describe-verbs";

nlohmann::json describeCommand(const CLI::App& app) {
  nlohmann::json arguments = nlohmann::json::array();
  for (const CLI::Option* option : app.get_options()) {
    arguments.push_back({{"names", CLI::detail::split(option->get_name(false, true), ',')},
                         {"positional", option->get_positional()},
                         {"value", option->get_items_expected_min() > 0 ? option->get_type_name() : ""},
                         {"repeats", option->get_expected_max() > 1},
                         {"required", option->get_required()},
                         {"help", option->get_description()}});
  }
  nlohmann::json verbs = nlohmann::json::array();
  for (const CLI::App* verb : app.get_subcommands({})) verbs.push_back(describeCommand(*verb));
  return {{"name", app.get_name()},
          {"help", app.get_description()},
          {"footer", app.get_footer()},
          {"arguments", arguments},
          {"verbs", verbs}};
}

}  // namespace

std::string formatSeconds(std::chrono::nanoseconds time) {
  return fmt::format("{}", std::chrono::duration<double>(time).count());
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

void Arguments::each(const std::string& name, const std::function<void(const std::string&)>& take,
                     const std::string& help) {
  app_.add_option_function<std::string>(name, take, help)->trigger_on_parse();
}

void Arguments::list(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  each(name, [&target](const std::string& value) { target.push_back(value); }, help);
}

void Arguments::spell(const std::string& habit, const std::string& name) {
  if (!words_.empty() && words_.front() == app_.get_name()) std::ranges::replace(words_, habit, name);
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

void Arguments::required(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  app_.add_option(name, target, help)->required();
}

void Arguments::optional(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  app_.add_option(name, target, help);
}

void Arguments::seconds(const std::string& name, std::optional<std::chrono::nanoseconds>& target,
                        const std::string& help, double fewest) {
  const auto take = [&target, name, fewest](const std::string& value) {
    double count = 0;
    const auto [end, error] =
        std::from_chars(value.data(), value.data() + value.size(), count, std::chars_format::fixed);
    if (error != std::errc() || *end != 0 || std::isnan(count) || count < fewest || count > kLongestSeconds) {
      throw CLI::ValidationError(
          fmt::format("{} takes seconds from {} to {}, not \"{}\"", name, fewest, kLongestSeconds, value));
    }
    target = std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(count));
  };
  app_.add_option_function<std::string>(name, take, help)->type_name("SECONDS");
}

void Arguments::bytes(const std::string& name, std::optional<std::uint64_t>& target, const std::string& help) {
  const auto take = [&target, name](std::string_view value) {
    const std::size_t unit =
        value.empty() ? 0 : std::string_view("KMGT").find(static_cast<char>(std::toupper(value.back()))) + 1;
    const auto count = parseNumber(value.substr(0, value.size() - (unit != 0)));
    if (!count || *count > (UINT64_MAX / 2) >> (10 * unit)) {
      throw CLI::ValidationError(fmt::format("{} takes a size such as 4096, 500M or 20G, not \"{}\"", name, value));
    }
    target = *count << (10 * unit);
  };
  app_.add_option_function<std::string>(name, take, help)->type_name("SIZE");
}

void Arguments::range(const std::string& name, std::optional<Interval>& target, const std::string& help) {
  const auto take = [&target, name](std::string_view value) {
    const std::size_t dash = value.find('-');
    const auto first = parseNumber(value.substr(0, dash));
    std::optional<std::uint64_t> last = first;
    if (dash != std::string_view::npos)
      last = dash + 1 == value.size() ? UINT64_MAX : parseNumber(value.substr(dash + 1));
    if (!first || !last || *last < *first) {
      throw CLI::ValidationError(fmt::format("{} takes a range such as 10-20, 10- or 10, not \"{}\"", name, value));
    }
    target = {*first, *last};
  };
  app_.add_option_function<std::string>(name, take, help)->type_name("RANGE");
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
  if (line.size() == 1 && line.front() == kDescribeArgument) {
    fmt::print("{}\n", describeCommand(app).dump());
    return nullptr;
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
