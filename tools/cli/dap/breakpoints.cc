#include "tools/cli/dap/breakpoints.h"

#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/debug/words.h"

namespace rewarp::dap {
namespace {

// Each is checked at each instruction that any of them may stop at.
constexpr std::size_t kMostBreakpoints = 1000;

std::vector<Members> breakpointsIn(const Members& arguments) {
  std::vector<Members> asked = arguments.objects("breakpoints");
  if (asked.size() > kMostBreakpoints)
    fail(Status::Usage, "at most {} breakpoints can be set at once", kMostBreakpoints);
  return asked;
}

std::string conditionOf(const Members& asked) { return debug::withoutBlanks(asked.textOr("condition", "")); }

std::vector<debug::Breakpoint> planAtLine(Debuggee& debuggee, const std::string& path, std::uint32_t line,
                                          const std::string& condition) {
  debug::History& history = debuggee.session.history();
  const std::vector<std::string> files = history.ask({debug::Query::Kind::SourceFiles}).lines;
  std::vector<debug::Breakpoint> planned;
  std::string whyNot = "the trace has no lines from this file. Was it built with -g, and with -G or -lineinfo?";
  const auto namesake = std::ranges::find(files, std::filesystem::path(path).filename(), [](const std::string& file) {
    return std::filesystem::path(file).filename();
  });
  if (namesake != files.end())
    whyNot = fmt::format(R"(the trace means {}. To use this copy, name its folder in "source")", *namesake);
  // The host's compiler and the device's may each have their own name for it. The nearest line of any counts.
  for (const std::string& file : debuggee.paths.filesAt(path, files)) {
    const debug::Query query{.kind = debug::Query::Kind::BreakAtLine, .argument = condition, .line = {file, line}};
    try {
      planned.push_back(history.ask(query).breakpoints.at(0));
    } catch (const Error& error) {
      whyNot = error.what();
    }
  }
  if (planned.empty()) throw Error(Status::Usage, whyNot);
  const auto lineOf = [](const debug::Breakpoint& breakpoint) { return breakpoint.line.line; };
  const std::uint32_t nearest = lineOf(*std::ranges::min_element(planned, {}, lineOf));
  std::erase_if(planned, [&](const debug::Breakpoint& breakpoint) { return lineOf(breakpoint) != nearest; });
  return planned;
}

}  // namespace

std::vector<debug::Breakpoint> Breakpoints::plan(Debuggee& debuggee, const Entry& entry) {
  if (entry.kind == Kind::Line)
    return planAtLine(debuggee, entry.place, std::min<std::uint64_t>(entry.line, UINT32_MAX), entry.condition);
  const std::string argument = entry.place + (entry.condition.empty() ? "" : " if " + entry.condition);
  if (entry.kind == Kind::Function)
    return debuggee.session.history().ask({debug::Query::Kind::Break, argument}).breakpoints;
  if (!entry.condition.empty()) debuggee.session.history().ask({debug::Query::Kind::Break, argument});  // checks it
  debug::Breakpoint watched = entry.watched;
  watched.condition = entry.condition;
  return {std::move(watched)};
}

Json Breakpoints::set(Debuggee& debuggee, Entry& entry) const {
  Json described = {{"id", entry.id}, {"verified", true}};
  entry.numbers.clear();
  std::uint64_t line = entry.line;
  try {
    for (debug::Breakpoint& planned : plan(debuggee, entry)) {
      line = planned.line.line;
      entry.numbers.push_back(debuggee.session.keepBreakpoint(std::move(planned)));
    }
  } catch (const Error& error) {
    described.update({{"verified", false}, {"reason", "failed"}, {"message", printable(error.what())}});
  }
  if (entry.kind != Kind::Line) return described;
  described["line"] = line - 1 + client_.firstLine;
  described["source"]["path"] = entry.place;
  return described;
}

Json Breakpoints::replace(Debuggee& debuggee, Kind kind, const std::string& path, std::vector<Entry> entries) {
  std::erase_if(entries_, [&](const Entry& old) {
    if (old.kind != kind || (kind == Kind::Line && old.place != path)) return false;
    for (const std::uint64_t number : old.numbers) debuggee.session.forgetBreakpoint(number);
    return true;
  });
  Json described = Json::array();
  for (Entry& entry : entries) {
    entry.id = ++lastId_;
    described.push_back(set(debuggee, entries_.emplace_back(std::move(entry))));
  }
  return {{"breakpoints", std::move(described)}};
}

Json Breakpoints::setAtLines(Debuggee& debuggee, const Members& arguments) {
  const std::string path = arguments.object("source").text("path");
  std::vector<Entry> entries;
  for (const Members& asked : breakpointsIn(arguments))
    entries.push_back({Kind::Line, path, conditionOf(asked), asked.number("line") + 1 - client_.firstLine});
  return replace(debuggee, Kind::Line, path, std::move(entries));
}

Json Breakpoints::setAtFunctions(Debuggee& debuggee, const Members& arguments) {
  std::vector<Entry> entries;
  for (const Members& asked : breakpointsIn(arguments))
    entries.push_back({Kind::Function, debug::withoutBlanks(asked.text("name")), conditionOf(asked)});
  return replace(debuggee, Kind::Function, {}, std::move(entries));
}

Json Breakpoints::setOnData(Debuggee& debuggee, const Members& arguments) {
  std::vector<Entry> entries;
  for (const Members& asked : breakpointsIn(arguments)) {
    const std::uint64_t index = parseNumber(asked.text("dataId")).value_or(UINT64_MAX);
    if (index >= watchable_.size()) fail(Status::Usage, R"(there is no dataId "{}")", asked.text("dataId"));
    const std::string access = asked.textOr("accessType", "write");
    if (access != "read" && access != "write" && access != "readWrite")
      fail(Status::Usage, R"("accessType" must be "read", "write" or "readWrite")");
    Entry& entry = entries.emplace_back(Entry{Kind::Data, {}, conditionOf(asked), 0, watchable_[index]});
    entry.watched.reads = access != "write";
    entry.watched.writes = access != "read";
  }
  return replace(debuggee, Kind::Data, {}, std::move(entries));
}

// A GPU shows only writes.
Json Breakpoints::describeData(Debuggee& debuggee, const Members& arguments) {
  debug::Query query = debuggee.inspector.queryForName(debug::Query::Kind::Watch, arguments);
  Json described = {{"dataId", nullptr}};
  try {
    watchable_.push_back(debuggee.session.history().ask(query).breakpoints.at(0));
    described = {{"dataId", std::to_string(watchable_.size() - 1)},
                 {"description", printable(watchable_.back().label)},
                 {"accessTypes", Json::array({"write"})}};
    query.kind = debug::Query::Kind::ReadWatch;
    debuggee.session.history().ask(query);
    described["accessTypes"] = Json::array({"write", "read", "readWrite"});
  } catch (const Error& error) {
    described.emplace("description", printable(error.what()));
  }
  return described;
}

void Breakpoints::setAgain(Debuggee& debuggee) {
  for (Entry& entry : entries_)
    client_.notify("breakpoint", {{"reason", "changed"}, {"breakpoint", set(debuggee, entry)}});
}

void Breakpoints::dropDeleted(const debug::Session& session) {
  std::erase_if(entries_, [&](const Entry& entry) {
    const auto isKept = [&](std::uint64_t number) { return session.hasBreakpoint(number); };
    if (entry.numbers.empty() || std::ranges::any_of(entry.numbers, isKept)) return false;
    client_.notify("breakpoint", {{"reason", "removed"}, {"breakpoint", {{"id", entry.id}, {"verified", false}}}});
    return true;
  });
}

std::vector<std::uint64_t> Breakpoints::idsOf(const std::vector<std::uint64_t>& numbers) const {
  std::vector<std::uint64_t> ids;
  for (const Entry& entry : entries_) {
    if (std::ranges::find_first_of(entry.numbers, numbers) != entry.numbers.end()) ids.push_back(entry.id);
  }
  return ids;
}

}  // namespace rewarp::dap
