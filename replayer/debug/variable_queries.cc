// Variables by name, and their types: as text for the prompt, and as trees for an editor.
#include <fmt/format.h>

#include "replayer/debug/frame_variables.h"
#include "replayer/debug/members.h"
#include "replayer/debug/operators.h"
#include "replayer/debug/queries.h"
#include "replayer/debug/value_text.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::debug {
namespace {

using NamedValues = std::vector<FrameVariables::Named>;

std::string caveatsOf(const QueryContext& context, const std::vector<const DebugVariable*>& locals) {
  std::string all;
  for (const DebugVariable* variable : locals) {
    const std::string caveat =
        variable == nullptr ? "" : FrameVariables(context.scope).caveatOf(variable, context.sources);
    if (all.find(caveat) == std::string::npos) all += caveat;
  }
  return all;
}

void printValue(QueryContext& context) {
  const std::string& argument = context.query.argument;
  const std::string& format = context.query.format;
  if (format.size() > 1 || format.find_first_not_of("xduf") != std::string::npos)
    fail(Status::Usage, "`print` takes /x, /d, /u or /f, not /{}", format);
  const auto [locals, value] = Evaluation(context.scope, parseExpression(argument));
  context.say("{} = {}{}", argument, formatValue(context.scope, value, format[0]), caveatsOf(context, locals));
}

// The tensor or buffer that a parameter points into. A typed pointer's text has its tensor already.
std::string placeOfParameter(const Scope& scope, const Value& parameter) {
  if (parameter.count || parameter.whyUnavailable != nullptr || !parameter.type.isScalar() ||
      parameter.type.size() != sizeof(std::uint64_t))
    return {};
  const std::uint64_t address = scope.load(parameter).bits;
  if (const std::string place = scope.replay.placeInTensor(address); !place.empty())
    return parameter.type.pointers == 0 ? place : "";
  const auto* buffer = scope.replay.buffers.find(address);
  return buffer == nullptr ? "" : fmt::format(" <#{}+{}>", buffer->value.createdBy, address - buffer->range.begin);
}

NamedValues argumentsInView(const Scope& scope) {
  if (const FrameVariables frame(scope); frame.isKnown()) return frame.arguments();
  NamedValues all;
  for (const Value& parameter : scope.parameters()) all.push_back({fmt::format("$arg{}", all.size()), parameter});
  return all;
}

void sayParameters(QueryContext& context) {
  const Scope& scope = context.scope;
  for (const auto& [name, parameter, isHidden, declaration] : argumentsInView(scope)) {
    const std::string text = formatValueOrReason(scope, parameter);
    context.say("{} = {}{}{}", name, text, text.starts_with('<') ? "" : placeOfParameter(scope, parameter),
                caveatsOf(context, {declaration}));
    if (parameter.type.source != nullptr || parameter.type.size() != sizeof(std::uint64_t)) continue;
    // With no DWARF a struct is an array of words, of which those that point to tensors are worth a line each.
    for (std::uint64_t word = 0; word < parameter.count.value_or(0); ++word) {
      const std::string place =
          scope.replay.placeInTensor(scope.load({parameter.type, 0, *parameter.address + 8 * word}).bits);
      if (!place.empty()) context.say("  {}[{}] points to{}", name, word, place);
    }
  }
  const bool isKernel = !scope.hasLiveThread() || scope.level() == 0 || !FrameVariables(scope).isKnown();
  if (context.answer.lines.empty()) context.say("The {} has no parameters.", isKernel ? "kernel" : "function");
}

void sayLocals(QueryContext& context) {
  context.scope.liveThread();
  const FrameVariables frame(context.scope);
  if (!frame.isKnown()) return context.say("{}.", frame.whyUnknown());
  for (const auto& [name, value, isHidden, declaration] : frame.locals())
    context.say("{} = {}{}{}", name, formatValueOrReason(context.scope, value), isHidden ? "  (hidden)" : "",
                caveatsOf(context, {declaration}));
  if (context.answer.lines.empty()) context.say("No locals.");
}

Value typeAskedFor(const QueryContext& context) { return valueOrTypeOf(context.scope, context.query.argument); }

// As in gdb, for the name of a typedef it takes off one level.
void sayTypeName(QueryContext& context) {
  const Value value = typeAskedFor(context);
  const DataType* type = value.declared != nullptr ? value.declared : value.type.source;
  const bool isTypedef = value.whyUnavailable != nullptr && type != nullptr && type->kind == DataType::Kind::Typedef &&
                         type->name == context.query.argument;
  context.say("type = {}", isTypedef ? type->target->spelling() : value.typeName());
}

void sayTypeDefinition(QueryContext& context) {
  const Value value = typeAskedFor(context);
  const std::string inner =
      std::string(value.type.pointersToSource, '*') + (value.count ? fmt::format("[{}]", *value.count) : "");
  context.answer.lines = value.declared != nullptr      ? value.declared->definition()
                         : value.type.source != nullptr ? value.type.source->definition(inner)
                                                        : std::vector{value.typeName()};
  context.answer.lines.front().insert(0, "type = ");
}

// Whose members or elements are a value's children: a pointer to a struct has those of the struct.
Value parentOfChildren(const Scope& scope, const Value& value) {
  if (value.count || value.type.pointers == 0 || scope.load(value).bits == 0) return value;
  const Value object = dereference(scope, value);
  return structOf(object) != nullptr && !object.type.isScalar() ? object : value;
}

std::uint64_t countOfChildren(const Scope& scope, const Value& parent) {
  if (parent.count) return *parent.count;
  if (!parent.type.isScalar()) return structOf(parent) != nullptr ? structOf(parent)->members.size() : 0;
  return parent.type.pointers > 0 && scope.load(parent).bits != 0 ? 1 : 0;
}

// With no expression, its children cannot be asked for.
void addVariable(QueryContext& context, const std::string& name, const std::string& expression, const Value& value) {
  const Scope& scope = context.scope;
  Variable& variable = context.answer.variables.emplace_back(
      Variable{name, value.typeName(), formatValueOrReason(scope, value), expression});
  if (variable.value.starts_with('<')) return;
  variable.address = !value.count && value.type.pointers > 0 ? scope.load(value).bits : value.address;
  if (expression.empty()) return;
  (value.count ? variable.indexedChildren : variable.namedChildren) =
      countOfChildren(scope, parentOfChildren(scope, value));
}

void addVariables(QueryContext& context, const NamedValues& all) {
  for (const auto& [name, value, isHidden, declaration] : all) {
    const bool isName = name.find_first_of("#.") == std::string::npos;
    addVariable(context, isHidden ? name + " (hidden)" : name, isHidden || !isName ? "" : name, value);
    context.answer.variables.back().value += caveatsOf(context, {declaration});
  }
}

void listSharedVariables(QueryContext& context) {
  for (const cpu::Listing::Shared& variable : context.scope.map().listing.shared) {
    const std::string symbol(variable.name);
    addVariable(context, cpu::nameOfArray(symbol), "::" + symbol, context.scope.sharedVariable(variable));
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

void evaluate(QueryContext& context) {
  const std::string& text = context.query.argument;
  const auto [locals, value] = Evaluation(context.scope, parseExpression(text));
  addVariable(context, text, text, value);
  context.answer.variables.back().value += caveatsOf(context, locals);
}

// So that [ or . may follow it.
std::string asOperand(const std::string& expression) {
  std::string signs;
  int depth = 0;
  for (const char c : expression) {
    depth -= c == ')' || c == ']';
    if (depth == 0 && std::isalnum(static_cast<unsigned char>(c)) == 0) signs += c;
    depth += c == '(' || c == '[';
  }
  for (std::size_t arrow = 0; (arrow = signs.find("->")) != std::string::npos;) signs.erase(arrow, 2);
  const bool isPlain = signs.find_first_not_of("_$#:.[]") == std::string::npos;
  return isPlain ? expression : '(' + expression + ')';
}

void listChildren(QueryContext& context) {
  const Scope& scope = context.scope;
  const Query& query = context.query;
  const Value value = parseExpression(query.argument)(scope);
  value.requireAvailable();
  const Value parent = parentOfChildren(scope, value);
  const std::string operand = asOperand(query.argument);
  const std::uint64_t all = countOfChildren(scope, parent);
  for (std::uint64_t at = query.start; at < all && at - query.start < std::min(query.count, kMostChildren); ++at) {
    if (parent.count) {
      addVariable(context, fmt::format("[{}]", at), fmt::format("{}[{}]", operand, at),
                  elementOf(scope, parent, Value::integer(static_cast<std::int64_t>(at))));
    } else if (parent.type.pointers > 0) {
      addVariable(context, '*' + operand, '*' + operand, dereference(scope, parent));
    } else {
      const DataType::Member& member = structOf(parent)->members[at];
      const bool isField = member.role == DataType::Member::Role::Field;
      addVariable(context, isField ? member.name : fmt::format("<{}>", member.type->spelling()),
                  operand + (value.type.pointers > 0 ? "->" : ".") + (isField ? member.name : fmt::format("${}", at)),
                  memberAt(scope, parent, member));
    }
  }
}

}  // namespace

QueryHandlers variableQueries() {
  return {{Query::Kind::Print, printValue},
          {Query::Kind::Locals, sayLocals},
          {Query::Kind::Arguments, sayParameters},
          {Query::Kind::Ptype, sayTypeDefinition},
          {Query::Kind::Whatis, sayTypeName},
          {Query::Kind::LocalVariables,
           [](QueryContext& context) { addVariables(context, FrameVariables(context.scope).locals()); }},
          {Query::Kind::ArgumentVariables,
           [](QueryContext& context) { addVariables(context, argumentsInView(context.scope)); }},
          {Query::Kind::SharedVariables, listSharedVariables},
          {Query::Kind::RegisterVariables, listRegisters},
          {Query::Kind::Evaluate, evaluate},
          {Query::Kind::Children, listChildren}};
}

}  // namespace rewarp::debug
