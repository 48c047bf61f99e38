#include "replayer/debug/frame_variables.h"

#include <unordered_set>

#include "replayer/debug/dropped_assignments.h"
#include "replayer/debug/members.h"
#include "replayer/debug/operators.h"
#include "replayer/debug/source_names.h"

namespace rewarp::debug {
namespace {

constexpr const char* kNotSetYet = "not set yet";
constexpr const char* kOptimisedOut = "optimised out";
constexpr const char* kUnreadable = "in a place that rewarp cannot read";

Value lacking(const DebugVariable& variable, const char* why) {
  return Value::unavailable(ValueType::of(*variable.type), why, variable.name);
}

Value heldIn(const DebugVariable& variable, std::uint64_t bits, std::uint64_t size) {
  if (variable.type->size() > size || variable.type->plain().kind == DataType::Kind::Array)
    return lacking(variable, kUnreadable);
  return Value::fromBytes(ValueType::of(*variable.type), bytesOf(bits));
}

}  // namespace

FrameVariables::FrameVariables(const Scope& scope) : scope_(scope) {
  if (scope.hasLiveThread()) {
    map_ = &scope.map();
    if (!KernelSymbols::hasDebugInfo(*map_->kernel.module)) return;
    frame_ = scope.frames()[scope.level()];
    call_ = &scope.subject->standing.calls[frame_.call];
    instruction_ = KernelMap::shownAt(scope.subject->standing, frame_.call);
  } else if (const cpu::Kernel* kernel = scope.launch() ? kernelOf(scope.replay, *scope.launch()) : nullptr) {
    if (KernelSymbols::hasDebugInfo(*kernel->module)) map_ = &scope.replay.mapOf(*kernel);
  }
  routine_ = map_ != nullptr ? map_->symbols.at(instruction_) : nullptr;
  if (routine_ == nullptr) return;
  for (std::uint32_t index = frame_.scope;; index = routine_->scopes[index].parent) {
    for (const DebugVariable& variable : routine_->scopes[index].variables) {
      if (variable.name.empty() && variable.isParameter) unnamed_.push_back(&variable);
      if (!variable.name.empty() && (call_ != nullptr || variable.isParameter)) variables_.push_back(&variable);
    }
    if (index == 0 || routine_->scopes[index].isInlined) break;
  }
}

std::string FrameVariables::whyUnknown() const {
  if (map_ != nullptr) return map_->symbols.whyNoneAt(instruction_);
  return "Parameters and local variables have names only in a launch of a kernel that was built with -G";
}

// DWARF has a variable in scope from the start of its block.
bool FrameVariables::isDeclared(const DebugVariable& variable) const {
  return variable.isParameter || variable.file != frame_.file || variable.line <= frame_.line;
}

const DebugVariable* FrameVariables::findDeclaration(const std::string& name) const {
  const DebugVariable* later = nullptr;
  for (const DebugVariable* variable : variables_) {
    if (variable->name != name) continue;
    if (isDeclared(*variable)) return variable;
    if (later == nullptr) later = variable;
  }
  return later;
}

Value FrameVariables::inParameters(const DebugVariable& variable, std::uint64_t offset) const {
  const ValueType type = ValueType::of(*variable.type);
  if (call_ == nullptr || scope_.launch() == scope_.subject->id.launch)
    return Value::at(type, cpu::kParameterWindow + offset);
  // An address among parameters would now mean those of the launch that is about to start.
  if (type.size() > sizeof(std::uint64_t)) return lacking(variable, "not shown while another launch is about to start");
  const Bytes bytes =
      scope_.replay.read({Range::sized(cpu::kParameterWindow + offset, type.size()), scope_.subject->id});
  return heldIn(variable, Value::fromBytes(type, bytes).bits, type.size());
}

// It is still where the caller has put it.
Value FrameVariables::valueInPrologue(const DebugVariable& variable) const {
  std::vector<const DebugVariable*> parameters;
  for (const DebugVariable& one : routine_->scopes.front().variables) {
    if (one.isParameter) parameters.push_back(&one);
  }
  const std::uint32_t routine = map_->listing.steps[instruction_].routine;
  const auto& slots = routine == 0 ? map_->kernel.parameters : map_->kernel.routines[routine].parameters;
  const std::size_t index = std::ranges::find(parameters, &variable) - parameters.begin();
  if (slots.size() != parameters.size() || index == slots.size()) return lacking(variable, kNotSetYet);
  const std::uint64_t size = variable.type->size();
  if (slots[index].size != size && (size > sizeof(int) || slots[index].size != sizeof(int)))
    return lacking(variable, kNotSetYet);
  if (routine == 0) return inParameters(variable, slots[index].offset);
  return Value::at(ValueType::of(*variable.type), cpu::kLocalWindow + call_->stackBase + slots[index].offset);
}

Value FrameVariables::valueAtSymbol(const DebugVariable& variable, const VariableLocation& location) const {
  const ValueType type = ValueType::of(*variable.type);
  if (const auto offset = routine_->offsetInStack(location.name))
    return Value::at(type, cpu::kLocalWindow + call_->stackBase + *offset + location.number);
  const auto& parameters = map_->kernel.module->symbols()[map_->kernel.symbol].function->parameters;
  const std::size_t index = std::ranges::find(parameters, location.name, &cpu::Variable::name) - parameters.begin();
  if (index < parameters.size()) return inParameters(variable, map_->kernel.parameters[index].offset + location.number);
  const auto shared = std::ranges::find(map_->listing.shared, location.name, &cpu::Listing::Shared::name);
  if (shared != map_->listing.shared.end()) {
    const Value whole = scope_.sharedVariable(*shared);
    Value value = Value::at(type, *whole.address + location.number);
    if (value.count == 0 && value.type.size() != 0)
      value.count = whole.count.value_or(1) * whole.type.size() / value.type.size();
    return value;
  }
  const auto global = scope_.replay.findVariable(location.name, scope_.subject->id.launch);
  return global ? Value::at(type, global->begin + location.number) : lacking(variable, kOptimisedOut);
}

Value FrameVariables::valueAt(const DebugVariable& variable, const VariableLocation& location,
                              std::uint64_t ofRegister) const {
  using Kind = VariableLocation::Kind;
  if (location.kind == Kind::Nowhere) return lacking(variable, kOptimisedOut);
  if (location.kind == Kind::Unreadable) return lacking(variable, kUnreadable);
  if (location.kind == Kind::Constant) return heldIn(variable, location.number, sizeof location.number);
  if (location.usesRegister() && routine_->cellOfRegister(location.name) == RoutineSymbols::kNone)
    return lacking(variable, kOptimisedOut);
  if (location.kind == Kind::InRegister) return heldIn(variable, ofRegister, routine_->sizeOfRegister(location.name));
  const ValueType type = ValueType::of(*variable.type);
  const Value value = location.kind == Kind::AtRegister ? Value::at(type, ofRegister + location.number)
                                                        : valueAtSymbol(variable, location);
  if (!location.isIndirect || value.whyUnavailable != nullptr) return value;
  return Value::at(type, scope_.load({type.pointer(), value.bits, value.address}).bits);
}

std::pair<const VariableLocation*, std::uint64_t> FrameVariables::currentPlaceOf(const DebugVariable& variable) const {
  const bool moves = !variable.ranges.empty();
  const std::uint32_t cell = moves ? routine_->cellOf(variable) : routine_->cellOfRegister(variable.location.name);
  if (cell == RoutineSymbols::kNone) return {&variable.location, 0};
  const ThreadView& thread = *scope_.subject;
  const auto [tag, bits] =
      scope_.replay.assignments.read({*routine_, *thread.grid, call_->registers, instruction_, thread.lane}, cell);
  return {tag == 0 ? nullptr : moves ? &variable.ranges[tag - 1].location : &variable.location, bits};
}

// A class that the function returns is built in the caller's memory, to which a parameter with no name points. DWARF
// gives the variable a place in the frame all the same, which no code uses.
const DebugVariable* FrameVariables::pointerToResult(const DebugVariable& variable) const {
  const auto pointsToSuch = [&](const DebugVariable* parameter) {
    const DataType& type = parameter->type->plain();
    return type.kind == DataType::Kind::Pointer && &type.target->plain() == &variable.type->plain();
  };
  const auto found = std::ranges::find_if(unnamed_, pointsToSuch);
  if (found == unnamed_.end() || variable.isParameter || !routine_->offsetInStack(variable.location.name))
    return nullptr;
  return routine_->namesStack(Range::sized(variable.location.number, variable.type->size())) ? nullptr : *found;
}

Value FrameVariables::valueOf(const DebugVariable& variable) const {
  const auto find = [&] {
    if (call_ == nullptr || (variable.isParameter && routine_->isInPrologue(routine_->stepOf(instruction_))))
      return valueInPrologue(variable);
    const VariableLocation& only = variable.location;
    const bool isStatic = only.kind == VariableLocation::Kind::AtSymbol && !routine_->offsetInStack(only.name);
    if (!isDeclared(variable) && !isStatic) return lacking(variable, kNotSetYet);
    if (const DebugVariable* pointer = pointerToResult(variable)) {
      Value result = dereference(scope_, valueOf(*pointer));
      result.mayBeBase = false;
      return result;
    }
    const auto [location, bits] = currentPlaceOf(variable);
    return location == nullptr ? lacking(variable, kNotSetYet) : valueAt(variable, *location, bits);
  };
  Value value = find();
  value.variable = variable.name;
  return referent(scope_, value);
}

std::optional<Value> FrameVariables::objectOfThis() const {
  const DebugVariable* self = findDeclaration("this");
  if (self == nullptr || self->type->plain().kind != DataType::Kind::Pointer) return std::nullopt;
  return dereference(scope_, valueOf(*self));
}

std::optional<Value> FrameVariables::find(const std::string& name) const {
  const auto note = [&](const DebugVariable* variable) {
    if (scope_.localsNamed != nullptr) scope_.localsNamed->push_back(variable);
  };
  const DebugVariable* variable = findDeclaration(name);
  if (variable != nullptr && name != "this" && isDeclared(*variable)) {
    note(variable);
    return valueOf(*variable);
  }
  std::optional<Value> object = objectOfThis();
  std::optional<Value> member = object ? findMember(scope_, *object, name) : std::nullopt;
  if (!member && object && structOf(*object) != nullptr && structOf(*object)->isClosure) {
    // One that has captured *this holds the object itself.
    const std::optional<Value> self = findMember(scope_, *object, DataType::kCapturedThis);
    if (self) object = self->type.pointers > 0 ? dereference(scope_, *self) : *self;
    if (self) member = name == "this" ? applyUnary('&', scope_, *object) : findMember(scope_, *object, name);
  }
  if (!member && variable == nullptr) return std::nullopt;
  note(member ? findDeclaration("this") : variable);
  return member ? *member : valueOf(*variable);
}

std::string FrameVariables::caveatOf(const DebugVariable* variable, Sources& sources) const {
  if (variable == nullptr || call_ == nullptr || variable->file != frame_.file || frame_.line == 0) return {};
  const std::uint32_t step = routine_->stepOf(instruction_);
  const auto line = findDroppedAssignment(*routine_, *variable, step, frame_.line, sources);
  if (!line) return {};
  // A value that the kernel will read again is the right one.
  const VariableLocation* location = currentPlaceOf(*variable).first;
  if (location == nullptr || routine_->isLive(location->name, step)) return {};
  return fmt::format("  (line {} assigns {}, but nvcc made no code for that)", *line, variable->name);
}

std::vector<FrameVariables::Named> FrameVariables::locals() const {
  std::vector<Named> all;
  std::unordered_set<std::string_view> names;
  for (const DebugVariable* variable : variables_) {
    if (variable->isParameter) continue;
    names.insert(variable->name);
    all.push_back({variable->name, valueOf(*variable), findDeclaration(variable->name) != variable, variable});
  }
  const std::optional<Value> object = objectOfThis();
  if (!object || structOf(*object) == nullptr || !structOf(*object)->isClosure) return all;
  for (const DataType::Member& capture : structOf(*object)->members) {
    if (capture.name != DataType::kCapturedThis)
      all.push_back({capture.name, memberAt(scope_, *object, capture), names.contains(capture.name)});
  }
  return all;
}

std::vector<FrameVariables::Named> FrameVariables::arguments() const {
  std::vector<Named> all;
  for (const DebugVariable* variable : variables_) {
    if (!variable->isParameter) continue;
    const bool isHidden = findDeclaration(variable->name) != variable;
    all.push_back({variable->name, isHidden ? valueOf(*variable) : *find(variable->name), isHidden, variable});
  }
  return all;
}

}  // namespace rewarp::debug
