#include "replayer/debug/source_names.h"

#include <ranges>

#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

// That of the function in view comes first, and then the rest of its module. Between launches, those of all kernels.
std::vector<const DebugInfo*> debugInfoInView(const Scope& scope) {
  const StoppedReplay& replay = scope.replay;
  std::vector<const DebugInfo*> all;
  const auto add = [&](const cpu::Kernel& kernel, std::uint32_t routine) {
    const cpu::ParsedModule& module = *kernel.module;
    const DebugInfo* own = &replay.debugInfo.of(module, module.symbols()[kernel.routines[routine].symbol].unit);
    if (std::ranges::count(all, own) > 0) return;
    all.push_back(own);
    for (std::uint32_t unit = 0; unit < module.unitCount(); ++unit) {
      if (const DebugInfo* other = &replay.debugInfo.of(module, unit); other != own) all.push_back(other);
    }
  };
  if (scope.hasLiveThread()) {
    add(scope.map().kernel, scope.map().listing.steps[scope.activation().instruction].routine);
  } else if (const cpu::Kernel* kernel = scope.launch() ? kernelOf(replay, *scope.launch()) : nullptr) {
    add(*kernel, 0);
  } else if (replay.stepsThreads()) {
    const auto& kernels = replay.code().kernels();
    for (const auto& [function, one] : std::map(kernels.begin(), kernels.end())) add(*one, 0);
  }
  return all;
}

template <class Index>
auto entriesFor(const Index& index, const std::string& name) {
  const auto [begin, end] = index.equal_range(lastPartOf(name));
  return std::ranges::subrange(begin, end) | std::views::values;
}

bool endsInScopes(const std::string& whole, const std::string& end) {
  return whole == end || whole.ends_with("::" + end);
}

// An array with no bound takes all the bytes.
std::optional<Value> fitted(const DataType& type, Range bytes) {
  if (type.size() > bytes.size()) return std::nullopt;
  Value value = Value::at(ValueType::of(type), bytes.begin);
  if (value.count == 0 && value.type.size() != 0) value.count = bytes.size() / value.type.size();
  return value;
}

}  // namespace

const cpu::Kernel* kernelOf(const StoppedReplay& replay, VertexId launch) {
  if (const cpu::Grid* grid = replay.gridOf(launch)) return grid->launch.kernel;
  if (!replay.stepsThreads()) return nullptr;
  const auto& kernels = replay.code().kernels();
  const auto found = kernels.find(replay.program.vertex(launch).work.getLaunch().getFunction());
  return found == kernels.end() ? nullptr : found->second;
}

std::optional<Value> typedSymbol(const Scope& scope, std::string_view symbol, Range bytes) {
  for (const DebugInfo* info : debugInfoInView(scope)) {
    const auto found = info->typeOfSymbol.find(std::string(symbol));
    if (found != info->typeOfSymbol.end()) return fitted(*found->second, bytes);
  }
  return std::nullopt;
}

std::optional<Value> findGlobal(const Scope& scope, const std::string& name) {
  for (const DebugInfo* info : debugInfoInView(scope)) {
    // The whole name goes before the same one in a namespace.
    std::multimap<bool, std::pair<std::string, std::string>> fitting;
    for (const auto& entry : entriesFor(info->symbolsByName, name)) {
      if (endsInScopes(entry.first, name)) fitting.emplace(entry.first != name, entry);
    }
    if (fitting.empty()) continue;
    const auto& [whole, symbol] = fitting.begin()->second;
    if (fitting.size() > 1 && whole != name)
      fail(Status::Usage, "{} could be {} or {}", name, whole, fitting.rbegin()->second.first);
    if (const auto bytes = scope.replay.findVariable(symbol, scope.launch()))
      return fitted(*info->typeOfSymbol.at(symbol), *bytes);
  }
  return std::nullopt;
}

std::optional<Value> findEnumerator(const Scope& scope, const std::string& name) {
  for (const DebugInfo* info : debugInfoInView(scope)) {
    std::optional<Value> found;
    for (const auto& [type, index] : entriesFor(info->enumeratorsByName, name)) {
      const DataType::Enumerator& enumerator = type->enumerators[index];
      if (!endsInScopes(enumerator.name, name) && !endsInScopes(type->name + "::" + lastPartOf(name), name)) continue;
      const Value value{ValueType::of(*type), static_cast<std::uint64_t>(enumerator.value)};
      if (enumerator.name == name) return value;
      if (found && found->bits != value.bits)
        fail(Status::Usage, "several enums have {}: name it with its scope", name);
      found = value;
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<ValueType> findType(const Scope& scope, const std::string& name) {
  std::string base = name.substr(0, name.find_last_not_of("* ") + 1);
  const auto pointers = std::ranges::count(name.substr(base.size()), '*');
  for (const char* word : {"const", "volatile", "struct", "class", "union", "enum"}) {
    if (const auto [first, rest] = splitFirstWord(base); first == word) base = rest;
  }
  for (const DebugInfo* info : debugInfoInView(scope)) {
    const DataType* found = nullptr;
    // DWARF leaves out the scopes of most types.
    for (const DataType* type : entriesFor(info->typesByName, base)) {
      if (found != nullptr && &found->plain() != &type->plain())
        fail(Status::Usage, "several types are named {}: ask for that of a variable", base);
      found = type;
    }
    if (found == nullptr) continue;
    ValueType type = ValueType::of(*found);
    for (std::ptrdiff_t added = 0; added < pointers; ++added) type = type.pointer();
    return type;
  }
  return std::nullopt;
}

}  // namespace rewarp::debug
