// What a replay server can be asked. Each handler adds to the answer, or throws Status::Usage with the reason.
#pragma once

#include "replayer/analysis/sources.h"
#include "replayer/debug/expression.h"

namespace rewarp::debug {

struct QueryContext {
  const Query& query;
  const Scope scope;
  Sources& sources;
  Answer answer{};

  template <class... Arguments>
  void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    answer.lines.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
};

using QueryHandlers = std::map<Query::Kind, std::function<void(QueryContext&)>>;

QueryHandlers codeQueries();
QueryHandlers dataQueries();
QueryHandlers variableQueries();
QueryHandlers tensorQueries();
QueryHandlers overviewQueries();
QueryHandlers breakpointQueries();
QueryHandlers threadQueries();
QueryHandlers editorQueries();

// The operation that is about to start, or else the launch of the thread in view.
std::optional<VertexId> vertexInView(const Scope& scope);
// The source line of the frame in view, or else of the call of the operation in view. Empty if it is not known.
SourceLine lineInView(const Scope& scope);
// The host's stacks from which the replay's steps were made, in C++ and in Python.
std::set<std::uint32_t> sitesOfSteps(const Program& program);
// LINE or FILE:LINE.
std::optional<SourceLine> parseLine(const Scope& scope, const std::string& text);
// Where the replay and the thread in view stand.
void sayWhere(QueryContext& context);

}  // namespace rewarp::debug
