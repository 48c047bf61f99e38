#include "tools/cli/dap/inspector.h"

#include <kj/encoding.h>

#include "format/base/numbers.h"
#include "format/model/names.h"

namespace rewarp::dap {
namespace {

using QueryKind = debug::Query::Kind;

constexpr std::uint64_t kMostWarpsListed = 64;
// For an editor that asks for all of an array. The rest is one more child.
constexpr std::uint64_t kElementsUnpaged = 1000;
constexpr std::uint64_t kLongestRead = kMiB;

bool belongsToThread(std::uint64_t address) {
  const std::uint64_t window = roundDown(address, cpu::kAreaBytes);
  return window == cpu::kSharedWindow || window == cpu::kLocalWindow || window == cpu::kParameterWindow;
}

std::optional<std::uint64_t> parseAddress(std::string_view text) {
  if (!text.starts_with("0x")) return parseNumber(text);
  std::uint64_t address = 0;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), address, 16);
  return error == std::errc() && end == text.end() ? std::optional(address) : std::nullopt;
}

// An entry that only says why a scope has no others.
Json remarkInScope(const std::string& text) {
  return {{"name", "note"}, {"value", printable(text)}, {"variablesReference", 0}};
}

}  // namespace

std::uint64_t Inspector::numberOf(const debug::GpuThread& thread) {
  const auto [entry, isNew] = numbers_.try_emplace({thread.block, thread.thread}, known_.size() + kHostThread + 1);
  if (isNew) known_.emplace_back();
  known_[entry->second - kHostThread - 1] = thread;
  return entry->second;
}

std::uint64_t Inspector::noteStop() {
  frames_.clear();
  containers_.clear();
  shownView_ = session_.view();
  debug::Answer listed =
      session_.history().ask({.kind = QueryKind::Threads, .view = shownView_, .count = kMostWarpsListed});
  shown_ = listed.view ? numberOf(*listed.view->focus) : kHostThread;
  if (listed.view) listed.threads.insert(listed.threads.begin(), *listed.view->focus);
  for (const debug::AccessPoint& access : session_.accessesOfRace()) {
    if (access.thread && !listed.threads.empty() && access.thread->launch == listed.threads.front().launch)
      listed.threads.insert(listed.threads.begin() + 1, *access.thread);
  }
  threads_.erase(threads_.begin() + 1, threads_.end());
  std::set<std::pair<cpu::Shape, cpu::Shape>> seen;
  for (const debug::GpuThread& thread : listed.threads) {
    if (seen.emplace(thread.block, thread.thread).second)
      threads_.push_back({{"id", numberOf(thread)}, {"name", thread.describe()}});
  }
  return shown_;
}

debug::Selection Inspector::viewOfThread(std::uint64_t thread) const {
  if (thread == kHostThread) return {std::nullopt, std::nullopt, shownView_.source};
  if (thread - kHostThread - 1 >= known_.size()) fail(Status::Usage, "there is no thread {}", thread);
  return {known_[thread - kHostThread - 1], thread == shown_ ? shownView_.level : std::nullopt, shownView_.source};
}

debug::Selection Inspector::viewOfFrame(const Members& arguments) const {
  if (!arguments.has("frameId")) return session_.view();
  const auto found = frames_.find(arguments.number("frameId"));
  if (found == frames_.end()) fail(Status::Usage, "there is no frame {} at this stop", arguments.number("frameId"));
  return found->second;
}

const Inspector::Container& Inspector::containerOf(const Members& arguments) const {
  const std::uint64_t reference = arguments.number("variablesReference");
  const auto found = containers_.find(reference);
  if (found == containers_.end()) fail(Status::Usage, "there is no variablesReference {} at this stop", reference);
  return found->second;
}

debug::Query Inspector::queryForName(QueryKind kind, const Members& arguments) const {
  const std::string name = arguments.text("name");
  if (arguments.numberOr("variablesReference", 0) == 0)
    return {.kind = kind, .argument = name, .view = viewOfFrame(arguments)};
  const Container& container = containerOf(arguments);
  const auto found = container.expressions.find(name);
  if (found == container.expressions.end()) fail(Status::Usage, "no variable {} was listed there", name);
  return {.kind = kind, .argument = found->second, .view = container.query.view};
}

std::uint64_t Inspector::add(Container container) {
  containers_.emplace(++lastReference_, std::move(container));
  return lastReference_;
}

Json Inspector::describe(const debug::StackFrame& frame, const debug::Selection& view) {
  frames_[++lastReference_] = {view.focus, frame.level, view.source};
  Json described = {{"id", lastReference_}, {"name", printable(frame.function)}, {"line", 0}, {"column", 0}};
  if (!frame.isOwn) described["presentationHint"] = "subtle";
  if (frame.line.file.empty() || frame.line.line == 0) return described;
  described["source"] = paths_.describe(frame.line.file);
  described["line"] = frame.line.line - 1 + client_.firstLine;
  described["column"] = client_.firstColumn;
  return described;
}

Json Inspector::stackTrace(const Members& arguments) {
  const debug::Selection view = viewOfThread(arguments.number("threadId"));
  const std::vector<debug::StackFrame> frames =
      session_.history().ask({.kind = QueryKind::Frames, .view = view}).frames;
  const std::uint64_t levels = arguments.numberOr("levels", 0);
  Json listed = Json::array();
  for (std::uint64_t at = arguments.numberOr("startFrame", 0); at < frames.size(); ++at) {
    if (levels == 0 || listed.size() < levels) listed.push_back(describe(frames[at], view));
  }
  return {{"stackFrames", std::move(listed)}, {"totalFrames", frames.size()}};
}

// A trace has none of the host's variables, so its frames show the launch's arguments.
Json Inspector::scopes(const Members& arguments) {
  const debug::Selection view = viewOfFrame(arguments);
  Json listed = Json::array();
  const auto addScope = [&](const char* name, QueryKind kind, const char* hint) {
    Json scope = {{"name", name}, {"variablesReference", add({{.kind = kind, .view = view}})}, {"expensive", false}};
    if (hint != nullptr) scope["presentationHint"] = hint;
    listed.push_back(std::move(scope));
  };
  if (view.level) addScope("Locals", QueryKind::LocalVariables, "locals");
  addScope("Arguments", QueryKind::ArgumentVariables, "arguments");
  if (view.level) addScope("Shared", QueryKind::SharedVariables, nullptr);
  if (view.level) addScope("Registers", QueryKind::RegisterVariables, "registers");
  return {{"scopes", std::move(listed)}};
}

// Shared and local memory have the same addresses in each block or thread, so their references end in @THREAD.
Json Inspector::describe(const debug::Variable& variable, const debug::Selection& view) {
  Json described = {
      {"name", printable(variable.name)}, {"value", printable(variable.value)}, {"variablesReference", 0}};
  if (!variable.type.empty()) described["type"] = printable(variable.type);
  if (!variable.expression.empty()) described["evaluateName"] = variable.expression;
  if (variable.address) {
    const bool namesThread = view.focus && belongsToThread(*variable.address);
    described["memoryReference"] =
        fmt::format("{:#x}{}", *variable.address, namesThread ? fmt::format("@{}", numberOf(*view.focus)) : "");
  }
  if (variable.namedChildren == 0 && variable.indexedChildren == 0) return described;
  described["variablesReference"] =
      add({{.kind = QueryKind::Children, .argument = variable.expression, .view = view}, variable.indexedChildren});
  if (variable.indexedChildren > 0) {
    described["indexedVariables"] = std::min<std::uint64_t>(variable.indexedChildren, INT32_MAX);
  } else {
    described["namedVariables"] = variable.namedChildren;
  }
  return described;
}

Json Inspector::variables(const Members& arguments) {
  const Container& container = containerOf(arguments);
  const std::string filter = arguments.textOr("filter", "");
  Json listed = Json::array();
  if (filter == (container.indexed > 0 ? "named" : "indexed")) return {{"variables", std::move(listed)}};

  debug::Query query = container.query;
  const std::uint64_t start = std::min<std::uint64_t>(arguments.numberOr("start", 0), INT64_MAX);
  const std::uint64_t asked = arguments.numberOr("count", 0);
  query.start += start;
  query.count = asked > 0               ? std::min(asked, debug::kMostChildren)
                : container.indexed > 0 ? kElementsUnpaged
                                        : UINT64_MAX;
  std::vector<debug::Variable> children;
  try {
    children = session_.history().ask(query).variables;
    if (children.empty() && query.kind == QueryKind::LocalVariables) {
      for (const std::string& line : session_.history().ask({.kind = QueryKind::Locals, .view = query.view}).lines)
        listed.push_back(remarkInScope(line));
    }
  } catch (const Error& error) {
    if (error.status() != Status::Usage) throw;
    listed.push_back(remarkInScope(error.what()));
  }
  // The replay server cuts only children into pages, and gives all of a scope.
  if (query.kind != QueryKind::Children) {
    children.erase(children.begin(), children.begin() + std::min<std::uint64_t>(start, children.size()));
    children.resize(std::min<std::uint64_t>(query.count, children.size()));
  }
  auto& expressions = containers_.at(arguments.number("variablesReference")).expressions;
  for (const debug::Variable& child : children) {
    listed.push_back(describe(child, query.view));
    expressions[printable(child.name)] = child.expression;
  }
  query.start += children.size();
  if (children.size() == query.count && children.size() != asked && query.start < container.indexed) {
    listed.push_back({{"name", fmt::format("[{}..{}]", query.start, container.indexed - 1)},
                      {"value", "..."},
                      {"variablesReference", add({query, container.indexed})}});
  }
  return {{"variables", std::move(listed)}};
}

Json Inspector::evaluate(const std::string& expression, const debug::Selection& view) {
  const debug::Answer answer =
      session_.history().ask({.kind = QueryKind::Evaluate, .argument = expression, .view = view});
  Json result = describe(answer.variables.at(0), view);
  result["result"] = std::move(result["value"]);
  for (const char* member : {"name", "value", "evaluateName"}) result.erase(member);
  return result;
}

Json Inspector::readMemory(const Members& arguments) {
  const std::string reference = arguments.text("memoryReference");
  const std::size_t at = reference.find('@');
  const std::optional<std::uint64_t> base = parseAddress(std::string_view(reference).substr(0, at));
  if (!base) fail(Status::Usage, R"("memoryReference" must be an address such as 0x7f0000000000, not "{}")", reference);
  const debug::Selection view =
      at == std::string::npos ? session_.view() : viewOfThread(parseNumber(reference.substr(at + 1)).value_or(0));
  const std::uint64_t address = *base + arguments.signedOr("offset", 0);
  const std::uint64_t count = std::min(arguments.number("count"), kLongestRead);
  const Bytes bytes =
      session_.history().ask({.kind = QueryKind::ReadMemory, .view = view, .start = address, .count = count}).memory;
  return {{"address", fmt::format("{:#x}", address)},
          {"data", kj::encodeBase64(kj::arrayPtr(bytes.data(), bytes.size())).cStr()},
          {"unreadableBytes", count - bytes.size()}};
}

}  // namespace rewarp::dap
