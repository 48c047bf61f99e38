#include "replayer/simulator/loaded_module.h"

#include "format/base/error.h"

namespace rewarp::cpu {
namespace {

// A GPU aligns parameters within a bank that they do not start. So one that is aligned beyond 16 bytes, as a tensor map
// is, may be recorded at another offset than the PTX gives it.
Bytes layOutParameters(ByteView packed, capnp::List<schema::Function::Parameter>::Reader recorded,
                       const Kernel& kernel) {
  Bytes bytes(kernel.parameterBytes);
  for (unsigned i = 0; i < kernel.parameters.size(); ++i) {
    const auto [offset, size] = kernel.parameters[i];
    const std::size_t from = recorded.size() == kernel.parameters.size() ? recorded[i].getOffset() : offset;
    const ByteView rest = packed.subspan(std::min(from, packed.size()));
    copyBytes(rest.first(std::min<std::size_t>(rest.size(), size)), bytes.data() + offset);
  }
  return bytes;
}

}  // namespace
namespace {

constexpr std::uint64_t kGapBetweenVariables = 256;

}  // namespace

LoadedModule::LoadedModule(std::shared_ptr<const Module> code, Areas& areas)
    : code_(std::move(code)), codeAddress_(areas.code) {
  for (const Module::Symbol& symbol : code_->symbols()) {
    const auto& variable = symbol.variable;
    const std::size_t index = addresses_.size();
    addresses_.push_back(symbol.function ? codeAddress_ + index * kBytesPerFunction : 0);
    if (!variable || variable->external || (variable->space != Space::Global && variable->space != Space::Const))
      continue;
    addresses_.back() = roundUp(areas.variables, std::max(variable->alignment, kGapBetweenVariables));
    variables_[index] = {std::string(variable->name), Range::sized(addresses_.back(), variable->size), nullptr};
    areas.variables = addresses_.back() + variable->size + kGapBetweenVariables;
    if (areas.variables > kVariableArea + kAreaBytes) fail(Status::CannotRun, "the modules' variables are over 1 TiB");
  }
  areas.code += addresses_.size() * kBytesPerFunction;
}

void LoadedModule::place(std::string_view name, Range range, bool managed) {
  const auto symbol = code_->findDefinition(name);
  const auto known = symbol ? variables_.find(*symbol) : variables_.end();
  if (known == variables_.end()) {
    if (!managed) variables_[addresses_.size() + variables_.size()] = {std::string(name), range, nullptr};
  } else if (!known->second.storage) {
    addresses_[*symbol] = range.begin;
    known->second.range = Range::sized(range.begin, managed ? 0 : known->second.range.size());
  }
}

Range LoadedModule::findVariable(std::string_view name) const {
  const auto found =
      std::ranges::find(variables_, name, [](const auto& entry) { return std::string_view(entry.second.name); });
  return found == variables_.end() ? Range() : found->second.range;
}

void LoadedModule::materialize(Memory& memory) {
  for (auto& [index, placed] : variables_) {
    if (placed.storage || placed.range.empty()) continue;
    placed.storage = Memory::zeroed(placed.range.size());
    memory.map(placed.range, placed.storage, "variable " + placed.name);
    if (index >= addresses_.size()) continue;
    const Module::Symbol& symbol = code_->symbols()[index];
    symbol.variable->writeInitial(placed.storage.get(), [&](std::string_view name) {
      const auto target = code_->resolve(symbol.unit, name);
      return target ? addresses_[*target] : 0;
    });
  }
}

void LoadedModule::prepare(schema::Function::Reader function, ByteView parameters, Launch& launch) {
  launch.kernel = &code_->kernel(textOfBytes(view(function.getName().asBytes())));
  launch.codeAddress = codeAddress_;
  launch.parameters = layOutParameters(parameters, function.getParameters(), *launch.kernel);
  launch.constants = launch.kernel->constants;
  auto* const rows = reinterpret_cast<std::byte*>(launch.constants.data());
  for (const auto [offset, symbol] : launch.kernel->relocations) {
    for (std::uint64_t& lane : *reinterpret_cast<Row<std::uint64_t>*>(rows + offset)) lane += addresses_[symbol];
  }
  for (const auto [offset, at, size, isSigned] : launch.kernel->parameterRows) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &launch.parameters[at], size);
    const std::uint64_t sign = std::uint64_t{isSigned} << (8 * size - 1);
    if (size == sizeof bits) {
      reinterpret_cast<Row<std::uint64_t>*>(rows + offset)->fill(bits);
    } else {
      reinterpret_cast<Row<std::uint32_t>*>(rows + offset)->fill((bits ^ sign) - sign);
    }
  }
}

// The host may have been given the same addresses for something else since.
void LoadedModule::unload(Memory& memory) const {
  for (const auto& [index, placed] : variables_) {
    if (placed.storage && memory.find(placed.range.begin).bytes == placed.storage.get())
      memory.free(placed.range.begin);
  }
}

}  // namespace rewarp::cpu
