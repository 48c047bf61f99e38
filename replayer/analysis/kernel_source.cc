#include "replayer/analysis/kernel_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "format/model/names.h"
#include "replayer/analysis/call_paths.h"

namespace rewarp {
namespace {

using StatementKind = SourceOutline::Statement::Kind;

// From `last` back to `first`, which are children of the list.
void addPlacesBefore(const KernelSource::Step& list, const SourceOutline::Statement* first,
                     const SourceOutline::Statement* last, std::vector<KernelSource::Place>& places) {
  for (auto count = last - first; count >= 0; --count) places.push_back({{list.outline, first + count}});
}

bool mayJump(const SourceOutline::Statement& statement) {
  return statement.kind >= StatementKind::Leave || std::ranges::any_of(statement.children, mayJump);
}

}  // namespace

DeviceStack ownFramesOf(const DeviceStack& stack) {
  DeviceStack own;
  std::ranges::copy_if(std::views::reverse(stack), std::back_inserter(own),
                       [](const DeviceFrame& frame) { return !isToolkitHeader(frame.file); });
  return own;
}

SourceLine ownLineOf(const DeviceStack& stack) {
  if (stack.empty()) return {};
  const auto own = std::ranges::find_if_not(stack, isToolkitHeader, &DeviceFrame::file);
  const DeviceFrame& frame = own == stack.end() ? stack.front() : *own;
  return {frame.file, frame.line};
}

bool standsBefore(const DeviceStack& a, const DeviceStack& b) {
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend(), [](const auto& x, const auto& y) {
    return std::pair(x.line, x.column) < std::pair(y.line, y.column);
  });
}

SourceLine KernelSource::Place::line() const {
  return {step.outline->file(), isAfter ? step.statement->end.line : step.statement->begin.line};
}

std::string KernelSource::Place::describe() const {
  const bool startsLine =
      step.outline->textOfLine(line().line).find_first_not_of(' ') == step.statement->begin.column - 1;
  const std::string column = isAfter || startsLine ? "" : fmt::format(":{}", step.statement->begin.column);
  return fmt::format("{} {}{}{}", isAfter ? "after" : "before", briefLine(line()), column,
                     needsBraces ? " (in braces with it)" : "");
}

std::optional<Edit> KernelSource::Place::edit(const std::string& code) const {
  const Statement& statement = *step.statement;
  const std::string_view text = step.outline->textOfLine(line().line);
  const std::string_view rest = text.substr(std::min<std::size_t>(statement.end.column - 1, text.size()));
  const bool isAlone =
      isAfter ? rest.find_first_of(";}") >= rest.find("//") : text.find_first_not_of(' ') == statement.begin.column - 1;
  if (isAlone && !needsBraces) return isAfter ? Edit::after(line(), code) : Edit::before(line(), code);
  if (statement.begin.line != statement.end.line) return std::nullopt;
  const std::string old(text.substr(statement.begin.column - 1, statement.end.column - statement.begin.column));
  if (text.find(old) != statement.begin.column - 1) return std::nullopt;
  const std::string both = isAfter ? old + " " + code : code + " " + old;
  return Edit::replace(line(), old, needsBraces ? "{ " + both + " }" : both);
}

std::size_t KernelSource::sharedLength(const Route& a, const Route& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

void KernelSource::addLandmarks(std::span<const Landmark> landmarks) {
  for (const Landmark& landmark : landmarks) {
    if (std::ranges::none_of(landmarks_, [&](const Landmark* known) { return *known == landmark; }))
      landmarks_.push_back(&landmark);
  }
  barriers_.reset();
}

const SourceOutline& KernelSource::outlineOf(const std::string& file) {
  return outlines_.try_emplace(file, file, sources_.linesOf(file)).first->second;
}

KernelSource::Route KernelSource::routeTo(const DeviceStack& stack) {
  Route route;
  if (stack.empty() || isToolkitHeader(stack.back().file) || stack.back().file.ends_with(".py")) return route;
  for (const DeviceFrame& frame : ownFramesOf(stack)) {
    const SourceOutline& outline = outlineOf(frame.file);
    const std::vector<const Statement*> path = outline.pathTo({frame.line, frame.column});
    // The line of a constructor's initialisers is in no body. The call stands for it.
    if (path.empty()) break;
    for (const Statement* statement : path) route.push_back({&outline, statement});
  }
  return route;
}

bool KernelSource::hasPartingHead(const SourceOutline& outline, const Statement& statement, Level group) const {
  return std::ranges::any_of(landmarks_, [&](const Landmark* landmark) {
    const bool parts = landmark->kind == Landmark::Kind::LanesPart ||
                       (landmark->kind == Landmark::Kind::WarpsPart && group != Level::Lanes);
    const DeviceFrame& at = landmark->stack.front();
    return parts && at.line >= statement.firstOfHead && at.line <= statement.lastOfHead && at.file == outline.file();
  });
}

bool KernelSource::isLeftBySome(const SourceOutline& outline, const Statement& statement, StatementKind jump,
                                Level group, bool hasParted) const {
  return std::ranges::any_of(statement.children, [&](const Statement& child) {
    if (child.kind == jump) return hasParted;
    if (child.kind == StatementKind::Body || (child.kind == StatementKind::Loop && jump == StatementKind::Leave))
      return false;
    return isLeftBySome(outline, child, jump, group, hasParted || hasPartingHead(outline, child, group));
  });
}

bool KernelSource::holdsBarrier(const Route& route, std::size_t index, Level group) {
  if (!barriers_) {
    barriers_.emplace();
    for (const Landmark* landmark : landmarks_) {
      if (landmark->kind <= Landmark::Kind::WarpBarrier)
        barriers_->emplace_back(landmark->kind, routeTo(landmark->stack));
    }
  }
  return std::ranges::any_of(*barriers_, [&](const auto& barrier) {
    return (barrier.first == Landmark::Kind::BlockBarrier || group == Level::Lanes) &&
           sharedLength(barrier.second, route) > index;
  });
}

// Threads that return from the kernel itself have ended, and a barrier does not wait for those.
bool KernelSource::staysTogether(const Route& route, std::size_t index, Group group) {
  for (std::size_t i = 1; group && i <= index; ++i) {
    const auto& [outline, statement] = route[i];
    const bool isLoop = statement->kind == StatementKind::Loop;
    const bool mayBeLeft = isLoop || statement->kind == StatementKind::Body;
    const bool parts =
        hasPartingHead(*outline, *statement, *group) ||
        (mayBeLeft &&
         isLeftBySome(*outline, *statement, isLoop ? StatementKind::Leave : StatementKind::Return, *group, false));
    if (parts && !holdsBarrier(route, i, *group)) return false;
  }
  return true;
}

std::vector<KernelSource::Place> KernelSource::placesWithin(const Route& route, std::size_t index, Group group) {
  for (; index + 1 < route.size(); ++index) {
    const Statement& outer = *route[index].statement;
    const bool isBare = (outer.kind == StatementKind::Loop || outer.kind == StatementKind::Branch) &&
                        !route[index + 1].statement->isList();
    if (!outer.isList() && !isBare) continue;
    if (!staysTogether(route, index, group)) break;
    return {{route[index + 1], false, isBare}};
  }
  return {};
}

std::vector<KernelSource::Place> KernelSource::placesBetween(const Route& from, const Route& to, Group group) {
  const std::size_t shared = sharedLength(from, to);
  if (shared == 0 || shared == to.size()) return {};
  // No thread takes both arms of a branch.
  if (shared < from.size() && to[shared - 1].statement->kind == StatementKind::Branch) return {};
  if (shared == from.size() || !to[shared - 1].statement->isList()) return placesWithin(to, shared - 1, group);
  std::vector<Place> places;
  if (staysTogether(to, shared - 1, group))
    addPlacesBefore(to[shared - 1], from[shared].statement + 1, to[shared].statement, places);
  return places;
}

std::vector<std::size_t> KernelSource::listsBelow(const Route& route, std::size_t index, Level group) {
  std::vector<std::size_t> lists;
  for (std::size_t i = index; i + 1 < route.size(); ++i) {
    if (i > index && route[i].statement->kind == StatementKind::Body) break;
    if (route[i].statement->isList() && staysTogether(route, i, group)) lists.insert(lists.begin(), i);
  }
  return lists;
}

std::vector<KernelSource::Place> KernelSource::placesBehind(const Route& route, std::size_t index, Level group) {
  std::vector<Place> places;
  for (const std::size_t list : listsBelow(route, index, group)) {
    const Statement* const last = &route[list].statement->children.back();
    for (const Statement* at = route[list + 1].statement; at <= last && !mayJump(*at); ++at)
      places.push_back({{route[list].outline, at == last ? at : at + 1}, at == last});
  }
  return places;
}

std::vector<KernelSource::Place> KernelSource::placesAhead(const Route& route, std::size_t index, Level group) {
  std::vector<Place> places;
  for (const std::size_t list : listsBelow(route, index, group))
    addPlacesBefore(route[list], &route[list].statement->children.front(), route[list + 1].statement, places);
  return places;
}

std::optional<std::size_t> KernelSource::loopAround(const Route& a, const Route& b, Level group) {
  for (std::size_t index = sharedLength(a, b); index-- > 0;) {
    if (a[index].statement->kind == StatementKind::Loop && staysTogether(a, index, group)) return index;
  }
  return std::nullopt;
}

std::vector<KernelSource::Place> KernelSource::placesAcrossTurns(const Route& from, const Route& to,
                                                                 std::size_t loop) const {
  const Step body{to[loop].outline, &to[loop].statement->children.front()};
  // An access in the loop's condition has a route that does not enter the body.
  const auto statementOf = [&](const Route& route) {
    return route.size() > loop + 2 && route[loop + 1] == body ? route[loop + 2].statement : nullptr;
  };
  if (!body.statement->isList()) return {{body, to.size() <= loop + 1 || to[loop + 1] != body, true}};
  const std::vector<Statement>& statements = body.statement->children;
  std::vector<Place> places;
  if (statements.empty()) return places;
  if (const Statement* later = statementOf(to)) addPlacesBefore(body, &statements.front(), later, places);
  if (statements.back().kind < StatementKind::Leave) places.push_back({{body.outline, &statements.back()}, true});
  if (const Statement* earlier = statementOf(from)) addPlacesBefore(body, earlier + 1, &statements.back(), places);
  return places;
}

}  // namespace rewarp
