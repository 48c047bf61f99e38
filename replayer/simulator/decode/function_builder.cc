#include "replayer/simulator/decode/function_builder.h"

#include <fmt/core.h>
#include <algorithm>

#include <charconv>
#include <ranges>

#include "format/model/names.h"
#include "replayer/simulator/decode/traits.h"
#include "replayer/simulator/decode/written_routine.h"
#include "replayer/simulator/ptx/parser.h"

namespace rewarp::cpu {
namespace {

using MeaningKind = FunctionBuilder::Meaning::Kind;

constexpr std::size_t kDeepestScopes = 64;
constexpr std::uint32_t kLongestDetour = 128;  // in locations, of code that the compiler has hoisted
constexpr std::size_t kMaxSteps = 4'000'000;
constexpr std::uint32_t kMaxKernelParameterBytes = 32 * kKiB;

// nvcc may hoist some arithmetic of a later call into an earlier one, and then go on with the earlier without saying
// so. It shows as a step back to a line that was left, with no access or barrier since.
bool resumes(const RoutineDraft& draft, const std::vector<Kernel::Location>& locations, std::uint32_t older,
             std::uint32_t newest) {
  if (newest <= older || newest - older > kLongestDetour || locations[older].line >= locations[newest].line ||
      locations[older].nameLabel != locations[newest].nameLabel)
    return false;
  for (const RoutineDraft::Step& step : std::views::reverse(draft.steps)) {
    if (step.location < older) break;
    if (isPinned(step)) return false;
  }
  return true;
}

// The inlined locations since the last access or barrier whose calls stand below the newest location, which is not
// inlined. They were hoisted, and their calls will go on from the top down, so those of the nearest call come last.
std::vector<std::uint32_t> hoistedAbove(const RoutineDraft& draft, const std::vector<Kernel::Location>& locations) {
  std::uint32_t first = locations.size() - std::min<std::size_t>(locations.size() - 1, kLongestDetour);
  for (const RoutineDraft::Step& step : std::views::reverse(draft.steps)) {
    if (step.location < first) break;
    if (isPinned(step)) first = step.location + 1;
  }
  if (!draft.steps.empty()) first = std::max(first, draft.steps.front().location);
  const auto lineOfCall = [&](std::uint32_t id) {
    for (std::size_t depth = 0; locations[id].inlinedAt != 0 && depth < kDeepestScopes; ++depth)
      id = locations[id].inlinedAt;
    return locations[id].line;
  };
  std::vector<std::uint32_t> hoisted;
  for (std::uint32_t id = first; id < locations.size(); ++id) {
    if (locations[id].inlinedAt != 0 && lineOfCall(id) >= locations.back().line) hoisted.push_back(id);
  }
  std::ranges::stable_sort(hoisted, std::greater(), lineOfCall);
  return hoisted;
}

}  // namespace

FunctionBuilder::FunctionBuilder(Linker& owner, const ParsedModule::Symbol& symbol, RoutineNames* toFill)
    : linker(owner),
      function_(*symbol.function),
      unit_(symbol.unit),
      names_(toFill),
      lexer_(function_.body),
      scopes_(1) {}

Operand FunctionBuilder::registerAt(std::uint32_t number) const {
  return {number, Operand::Bank::Frame, draft_.registers.at(number).width};
}

Operand FunctionBuilder::addRegister(Width width, bool temporary) {
  draft_.registers.push_back({width, temporary});
  return registerAt(draft_.registers.size() - 1);
}

Operand FunctionBuilder::carry() {
  if (!carry_) carry_ = addRegister(Width::Narrow, false);
  return *carry_;
}

// One of 128 bits is two wide ones in a row.
FunctionBuilder::Meaning FunctionBuilder::declareRegister(std::string_view name, Type type) {
  const Meaning meaning{MeaningKind::Register, addRegister(widthOf(type), false).offset, sizeOf(type)};
  draft_.registers.back().name = name;
  draft_.registers.back().type = type;
  if (type == Type::B128) addRegister(Width::Wide, false);
  return meaning;
}

FunctionBuilder::Meaning FunctionBuilder::declare(const Variable& variable) {
  Scope& scope = scopes_.back();
  if (variable.space == Space::Register && variable.registers > 0) {
    scope.registerSeries[variable.name] = &linker.innerVariables.emplace_back(variable);
    return {};
  }
  Meaning& meaning = scope.names[variable.name];
  if (variable.space == Space::Register) return meaning = declareRegister(variable.name, variable.type);
  if (variable.space == Space::Shared) {
    return meaning = {MeaningKind::Shared, 0, 0, &linker.innerVariables.emplace_back(variable)};
  }
  if (variable.space != Space::Local && variable.space != Space::Param) {
    throw BadPtx(fmt::format("it declares the global variable {} inside a function", variable.name));
  }
  const std::uint64_t offset = roundUp(scope.stackTop, variable.alignment);
  scope.stackTop = offset + variable.size;
  if (scope.stackTop > kMaxStackBytes) throw BadPtx(fmt::format("a frame is over {} KiB", kMaxStackBytes / kKiB));
  stackBytes_ = std::max(stackBytes_, scope.stackTop);
  stackAlignment_ = std::max(stackAlignment_, variable.alignment);
  if (names_ != nullptr) names_->stack.try_emplace(variable.name, offset);
  return meaning = {MeaningKind::Stack, static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(variable.size)};
}

std::optional<FunctionBuilder::Meaning> FunctionBuilder::find(std::string_view name) {
  const std::string_view series = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::uint32_t number = UINT32_MAX;
  std::from_chars(name.begin() + series.size(), name.end(), number);
  for (Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.names.find(name); found != scope.names.end()) return found->second;
    const auto found = scope.registerSeries.find(series);
    if (found != scope.registerSeries.end() && number < found->second->registers) {
      return scope.names[name] = declareRegister(name, found->second->type);
    }
  }
  const auto symbol = linker.module.resolve(unit_, name);
  if (!symbol) return std::nullopt;
  const auto& variable = linker.module.symbols()[*symbol].variable;
  const bool shared = variable && variable->space == Space::Shared;
  return Meaning{shared ? MeaningKind::Shared : MeaningKind::Symbol, *symbol, 0, variable ? &*variable : nullptr};
}

Instruction& FunctionBuilder::emit(Handler run, const std::vector<Operand>& operands, std::uint32_t mode) {
  if (linker.kernel.code.size() + draft_.steps.size() >= kMaxSteps) {
    throw BadPtx(fmt::format("it has over {} instructions", kMaxSteps));
  }
  draft_.steps.push_back(
      {{.run = run, .mode = mode}, operands, guard_, location_, std::nullopt, true, false, statement_});
  return draft_.steps.back().instruction;
}

void FunctionBuilder::mayBranchTo(std::string_view label) {
  scopes_.back().branches.emplace_back(draft_.steps.size() - 1, label);
}

const std::vector<std::string_view>& FunctionBuilder::branchTargets(std::string_view table) const {
  const auto found = branchTables_.find(table);
  if (found == branchTables_.end()) throw BadPtx(fmt::format("{} is no list of branch targets", table));
  return found->second;
}

void FunctionBuilder::closeScope() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  for (const auto& [step, label] : closed.branches) {
    if (const auto found = closed.labels.find(label); found != closed.labels.end()) {
      draft_.steps[step].target = found->second;
    } else if (scopes_.empty()) {
      throw BadPtx(fmt::format("it branches to {}, which is no label", label));
    } else {
      scopes_.back().branches.emplace_back(step, label);
    }
  }
}

std::uint32_t FunctionBuilder::addLocation(const Position& position, Kernel::Location in) {
  auto& locations = linker.kernel.locations;
  in.file = linker.module.fileName(unit_, position[0]);
  in.line = position[1];
  in.column = position[2];
  in.isOwn = in.line != 0 && !isToolkitHeader(in.file);
  if (linker.listing != nullptr && !in.nameLabel.empty())
    linker.listing->inlinedFunctions[locations.size()] = linker.module.debugString(unit_, in.nameLabel, in.nameOffset);
  newestLocations_[position] = newestOfFunction_[{in.nameLabel, in.nameOffset}] = locations.size();
  locations.push_back(in);
  return locations.size() - 1;
}

// A position alone does not say which copy of an inlined function it is in, and nvcc often gives it no .loc of its own.
// It is in the newest copy. If it has never had a .loc, its function is the open one whose line is nearest.
std::uint32_t FunctionBuilder::findCaller(const Position& position) {
  const auto& locations = linker.kernel.locations;
  if (const auto found = newestLocations_.find(position); found != newestLocations_.end()) {
    const Kernel::Location& known = locations[found->second];
    const Kernel::Location& newest = locations[newestOfFunction_[{known.nameLabel, known.nameOffset}]];
    return newest.inlinedAt == known.inlinedAt ? found->second : addLocation(position, newest);
  }
  const std::string_view file = linker.module.fileName(unit_, position[0]);
  const auto distanceOf = [&](std::uint32_t id) {
    const std::uint64_t line = locations[id].line;
    return id == 0 || locations[id].file != file ? UINT64_MAX
                                                 : std::max(line, position[1]) - std::min(line, position[1]);
  };
  std::uint32_t nearest = 0;
  std::size_t depth = 0;
  for (std::uint32_t id = location_; id != 0 && ++depth <= kDeepestScopes; id = locations[id].inlinedAt) {
    if (distanceOf(id) < distanceOf(nearest)) nearest = id;
  }
  return addLocation(position, locations[nearest]);
}

void FunctionBuilder::readLocation() {
  const auto readPosition = [&] { return Position{parseInteger(lexer_), parseInteger(lexer_), parseInteger(lexer_)}; };
  const Position position = readPosition();
  Kernel::Location in;
  while (lexer_.accept(",")) {
    if (lexer_.next() == "inlined_at") {
      in.inlinedAt = findCaller(readPosition());
    } else {
      const Term name = parseTerm(lexer_);
      in.nameLabel = name.name;
      in.nameOffset = name.value;
    }
  }
  const auto& locations = linker.kernel.locations;
  const auto older = newestLocations_.find(position);
  const std::uint32_t newest = newestOfFunction_[{in.nameLabel, in.nameOffset}];
  if (older != newestLocations_.end() && in.inlinedAt != 0 && resumes(draft_, locations, older->second, newest)) {
    in.inlinedAt = locations[older->second].inlinedAt;
    for (std::uint32_t id = in.inlinedAt; id != 0; id = locations[id].inlinedAt)
      newestOfFunction_[{locations[id].nameLabel, locations[id].nameOffset}] = id;
  }
  location_ = addLocation(position, in);
  if (in.inlinedAt != 0 || position[1] == 0) return;
  for (const std::uint32_t id : hoistedAbove(draft_, locations))
    newestOfFunction_[{locations[id].nameLabel, locations[id].nameOffset}] = id;
}

void FunctionBuilder::readDirective() {
  if (lexer_.accept(".loc")) return readLocation();
  if (lexer_.accept(".pragma")) return lexer_.skipPast(";");
  const bool external = lexer_.accept(".extern");
  if (!atDeclaration(lexer_)) lexer_.fail("a statement");
  for (Variable& variable : parseDeclaration(lexer_)) {
    variable.external = external;
    declare(variable);
  }
}

void FunctionBuilder::readLabel(std::string_view name) {
  if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) return lexer_.skipPast(";");
  if (!lexer_.accept(".branchtargets")) {
    scopes_.back().labels[name] = draft_.steps.size();
    if (names_ != nullptr) names_->labels.try_emplace(name, draft_.steps.size());
    return;
  }
  std::vector<std::string_view>& targets = branchTables_[name] = {};
  for (bool more = true; more; more = lexer_.accept(","))
    targets.push_back(lexer_.expect(Lexer::Kind::Name, "a label"));
  lexer_.expect(";");
}

// ptxas may fuse a product and a sum that name no rounding, and the engine cannot know where it did.
void FunctionBuilder::noteFusion(std::string_view words, const std::vector<Term>& terms) {
  const auto has = [&](std::string_view part) { return words.find(part) != std::string_view::npos; };
  if (terms.empty() || has(".r") || !(has(".f") || has(".bf"))) return;
  const auto isLoose = [&](const Term& term) { return looseProducts_.contains(term.name); };
  if (words.starts_with("add.") || words.starts_with("sub.")) {
    linker.kernel.inexact |= std::ranges::any_of(terms | std::views::drop(1), isLoose);
  } else if (words.starts_with("mul.") || (terms.size() == 2 && isLoose(terms[1]))) {
    looseProducts_.insert(terms[0].name);
  }
}

void FunctionBuilder::readStatement() {
  statementBegin_ = lexer_.peek().data();
  guard_.reset();
  if (lexer_.accept("@")) {
    const bool negated = lexer_.accept("!");
    const auto meaning = find(lexer_.peek());
    if (!meaning || meaning->kind != MeaningKind::Register || registerAt(meaning->at).width != Width::Predicate) {
      lexer_.fail("a predicate");
    }
    lexer_.next();
    guard_ = registerAt(meaning->at);
    guard_->negated = negated;
  }
  const std::string_view first = lexer_.expect(Lexer::Kind::Name, "an instruction");
  if (!guard_ && lexer_.accept(":")) return readLabel(first);
  std::string words(first);
  while (lexer_.kind() == Lexer::Kind::Directive) words += lexer_.next();
  linker.instructions.decodeStatement(*this, words);
}

std::vector<Term> FunctionBuilder::readOperands(std::string_view words) {
  std::vector<Term> terms;
  for (bool more = lexer_.peek() != ";"; more; more = lexer_.accept(",")) terms.push_back(parseTerm(lexer_));
  statement_ = {statementBegin_, lexer_.peek().begin()};
  lexer_.expect(";");
  noteFusion(words, terms);
  return terms;
}

RoutineDraft FunctionBuilder::build(Kernel::Routine& routine) {
  if (isKernel()) {
    const std::vector<std::uint32_t> offsets = offsetsOf(function_.parameters);
    if (offsets.back() > kMaxKernelParameterBytes) throw BadPtx("its parameters are too large");
    linker.kernel.parameterBytes = offsets.back();
    for (std::size_t i = 0; i < function_.parameters.size(); ++i) {
      scopes_[0].names[function_.parameters[i].name] = {MeaningKind::KernelParameter, offsets[i]};
      linker.kernel.parameters.push_back({offsets[i], static_cast<std::uint32_t>(function_.parameters[i].size)});
    }
  } else {
    const auto slotOf = [&](const Variable& variable) {
      if (variable.space != Space::Param) throw BadPtx(fmt::format("{} takes or gives registers", function_.name));
      const Meaning meaning = declare(variable);
      return Kernel::Slot{meaning.at, meaning.size};
    };
    std::ranges::transform(function_.parameters, std::back_inserter(routine.parameters), slotOf);
    std::ranges::transform(function_.results, std::back_inserter(routine.results), slotOf);
  }

  while (lexer_.kind() != Lexer::Kind::End) {
    if (lexer_.accept("{")) {
      if (scopes_.size() > kDeepestScopes) throw BadPtx(fmt::format("it nests over {} scopes", kDeepestScopes));
      const std::uint64_t stackTop = scopes_.back().stackTop;
      scopes_.emplace_back().stackTop = stackTop;
    } else if (scopes_.size() > 1 && lexer_.accept("}")) {
      closeScope();
    } else if (lexer_.kind() == Lexer::Kind::Directive) {
      readDirective();
    } else if (!lexer_.accept(";")) {
      readStatement();
    }
  }
  guard_.reset();
  statement_ = "ret";
  emit(isKernel() ? linker.instructions.exitThread : linker.instructions.leaveFunction, {}, 0);
  endsFlowUnlessGuarded();
  while (!scopes_.empty()) closeScope();
  routine.stackBytes = stackBytes_;
  routine.stackAlignment = stackAlignment_;
  return std::move(draft_);
}

}  // namespace rewarp::cpu
