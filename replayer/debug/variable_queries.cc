// Variables by name, and their types: as text for the prompt, and as trees for an editor.
#include <fmt/format.h>

#include "format/model/names.h"
#include "replayer/debug/queries.h"

namespace rewarp::debug {
namespace {

std::string typeNameOf(const Value& value) {
  return value.type.name() + (value.count ? fmt::format(" [{}]", *value.count) : "");
}

Variable describeVariable(const Scope& scope, const std::string& name, const std::string& expression,
                          const Value& value) {
  Variable variable{name, typeNameOf(value), {}, expression, value.address};
  try {
    variable.value = scope.format(value, 0);
    variable.indexedChildren = value.count.value_or(0);
    if (!value.count && value.type.pointers > 0) {
      variable.address = scope.load(value).bits;
      variable.namedChildren = 1;
    }
  } catch (const Error& error) {
    variable.value = fmt::format("<{}>", error.what());
  }
  return variable;
}

void addVariable(QueryContext& context, const std::string& name, const std::string& expression, const Value& value) {
  context.answer.variables.push_back(describeVariable(context.scope, name, expression, value));
}

void listArguments(QueryContext& context) {
  for (const Value& parameter : context.scope.parameters()) {
    const std::string name = fmt::format("$arg{}", context.answer.variables.size());
    addVariable(context, name, name, parameter);
  }
}

void listSharedVariables(QueryContext& context) {
  for (const cpu::Listing::Shared& variable : context.scope.map().listing.shared) {
    const std::string name = demangle(std::string(variable.name));
    addVariable(context, name.substr(name.rfind(':') + 1), std::string(variable.name),
                context.scope.sharedVariable(variable));
  }
}

void listRegisters(QueryContext& context) {
  const Scope& scope = context.scope;
  const cpu::Listing& listing = scope.map().listing;
  for (const auto& one : listing.routines[listing.steps[scope.activation().instruction].routine].registers) {
    if (const auto value = one.name.empty() ? std::nullopt : scope.readRegister(one))
      addVariable(context, std::string(one.name), std::string(one.name), *value);
  }
}

Value valueAskedFor(const QueryContext& context) { return parseExpression(context.query.argument)(context.scope); }

void listChildren(QueryContext& context) {
  const Query& query = context.query;
  const Value value = valueAskedFor(context);
  const std::uint64_t all = value.count.value_or(value.type.pointers > 0 ? 1 : 0);
  for (std::uint64_t at = query.start; at < all && at - query.start < std::min(query.count, kMostChildren); ++at) {
    const std::string expression = fmt::format("({})[{}]", query.argument, at);
    addVariable(context, fmt::format("[{}]", at), expression, parseExpression(expression)(context.scope));
  }
}

void sayType(QueryContext& context) { context.say("type = {}", typeNameOf(valueAskedFor(context))); }

}  // namespace

QueryHandlers variableQueries() {
  return {{Query::Kind::Locals, [](QueryContext& context) { context.say("No local variables are known."); }},
          {Query::Kind::Ptype, sayType},
          {Query::Kind::Whatis, sayType},
          {Query::Kind::LocalVariables, [](QueryContext&) {}},
          {Query::Kind::ArgumentVariables, listArguments},
          {Query::Kind::SharedVariables, listSharedVariables},
          {Query::Kind::RegisterVariables, listRegisters},
          {Query::Kind::Evaluate,
           [](QueryContext& context) {
             addVariable(context, context.query.argument, context.query.argument, valueAskedFor(context));
           }},
          {Query::Kind::Children, listChildren}};
}

}  // namespace rewarp::debug
