#include "replayer/debug/symbols/debug_info.h"

#include <memory>

#include "format/base/error.h"
#include "format/model/names.h"
#include "replayer/debug/symbols/dwarf_image.h"
#include "replayer/debug/symbols/type_reader.h"

namespace rewarp::debug {
namespace {

using LocationKind = VariableLocation::Kind;

constexpr std::size_t kDeepestEntries = 512;
// Many variables may share one list, so its size does not bound this.
constexpr std::size_t kMostRanges = 4'000'000;

// DWARF for PTX numbers a register by the letters of its name.
std::string nameOfRegister(std::uint64_t number) {
  std::string name;
  for (; number != 0; number >>= 8) name.insert(name.begin(), static_cast<char>(number & 0xff));
  return name;
}

VariableLocation constantOf(Dwarf_Attribute attribute) {
  VariableLocation location{LocationKind::Constant};
  Dwarf_Block block{};
  if (dwarf_formudata(&attribute, &location.number) == 0) return location;
  if (dwarf_formblock(&attribute, &block) != 0 || block.length > sizeof location.number)
    return {LocationKind::Unreadable};
  std::memcpy(&location.number, block.data, block.length);
  return location;
}

class DebugInfoReader {
 public:
  DebugInfoReader(const cpu::ParsedModule& module, std::uint32_t unit, DebugInfo& info)
      : module_(module), unit_(unit), info_(info), image_(module.sections(unit)), types_(info.types) {}

  void read() {
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(
        elf_memory(reinterpret_cast<char*>(image_.elf.data()), image_.elf.size()), elf_end);
    const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr), dwarf_end);
    if (!dwarf) failInDwarf();
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root{};
    int result = 0;
    while ((result = dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr)) == 0) {
      if (dwarf_tag(&root) != DW_TAG_compile_unit) fail(Status::BadFile, "it begins with no unit of compilation");
      readChildren(DwarfEntry(root), nullptr, 0, 0);
    }
    if (result < 0) failInDwarf();
    if (!hasEntries_) fail(Status::BadFile, "it has no entries");
    types_.finish();
    indexTypes();
  }

 private:
  // `function` is null outside of code.
  void readChildren(const DwarfEntry& parent, DebugInfo::Function* function, std::uint32_t scope, std::size_t depth) {
    if (depth > kDeepestEntries) fail(Status::BadFile, "it nests over {} scopes", kDeepestEntries);
    for (const DwarfEntry& entry : parent.children()) {
      hasEntries_ = true;
      const int tag = entry.tag();
      const bool isBlock = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
      if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
        DebugVariable variable = readVariable(entry);
        noteSymbol(variable);
        if (function != nullptr) (*function)[scope].variables.push_back(std::move(variable));
      } else if (tag == DW_TAG_subprogram) {
        DebugInfo::Function own = {readScope(entry, 0)};
        readChildren(entry, &own, 0, depth + 1);
        if (const std::string_view begin = own.front().begin; !begin.empty()) info_.functions[begin] = std::move(own);
      } else if (isBlock && function != nullptr) {
        function->push_back(readScope(entry, scope));
        readChildren(entry, function, function->size() - 1, depth + 1);
      } else {
        if (TypeReader::isType(entry)) types_.typeAt(entry);
        readChildren(entry, nullptr, 0, depth + 1);
      }
    }
  }

  DebugScope readScope(const DwarfEntry& entry, std::uint32_t parent) const {
    const auto [begin, end] = entry.addresses();
    DebugScope scope;
    scope.begin = image_.symbolAt(begin).name;
    scope.end = image_.symbolAt(end).name;
    scope.parent = parent;
    scope.isInlined = entry.tag() == DW_TAG_inlined_subroutine;
    if (!scope.isInlined) return scope;
    for (const unsigned name : {DW_AT_MIPS_linkage_name, DW_AT_linkage_name, DW_AT_name}) {
      if (scope.function.empty()) scope.function = printable(entry.text(name));
    }
    scope.callFile = module_.fileName(unit_, entry.number(DW_AT_call_file).value_or(0));
    scope.callLine = entry.number(DW_AT_call_line).value_or(0);
    return scope;
  }

  DebugVariable readVariable(const DwarfEntry& entry) {
    DebugVariable variable;
    variable.id = std::uint64_t{unit_} << 32 | entry.offset();
    variable.name = entry.name();
    variable.type = types_.typeOf(entry);
    variable.file = module_.fileName(unit_, entry.number(DW_AT_decl_file).value_or(0));
    variable.line = entry.number(DW_AT_decl_line).value_or(0);
    variable.isParameter = entry.tag() == DW_TAG_formal_parameter;
    if (const auto constant = entry.attribute(DW_AT_const_value)) variable.location = constantOf(*constant);
    auto attribute = entry.attribute(DW_AT_location);
    if (!attribute) return variable;

    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    std::ptrdiff_t at = 0;
    while ((at = dwarf_getlocations(&*attribute, at, &base, &begin, &end, &operations, &count)) > 0) {
      if (++ranges_ > kMostRanges) fail(Status::BadFile, "its variables have over {} locations", kMostRanges);
      VariableLocation location = locationOf({operations, count});
      if (begin == 0 && end == UINT64_MAX) {
        variable.location = std::move(location);
      } else {
        variable.ranges.push_back({image_.symbolAt(begin).name, image_.symbolAt(end).name, std::move(location)});
      }
    }
    // libdw also refuses an operation that it does not know, which costs only this variable.
    if (at < 0) {
      variable.ranges.clear();
      variable.location = {LocationKind::Unreadable};
    }
    return variable;
  }

  VariableLocation locationOf(std::span<const Dwarf_Op> operations) const {
    if (operations.empty()) return {};
    const Dwarf_Op& first = operations.front();
    VariableLocation location{LocationKind::Unreadable};
    if (first.atom == DW_OP_regx) location = {LocationKind::InRegister, nameOfRegister(first.number)};
    if (first.atom == DW_OP_bregx) location = {LocationKind::AtRegister, nameOfRegister(first.number), first.number2};
    if (first.atom == DW_OP_constu || first.atom == DW_OP_consts) location = {LocationKind::Constant, {}, first.number};
    if (first.atom >= DW_OP_lit0 && first.atom <= DW_OP_lit31)
      location = {LocationKind::Constant, {}, static_cast<std::uint64_t>(first.atom - DW_OP_lit0)};
    if (first.atom == DW_OP_addr) {
      const DwarfImage::Symbol symbol = image_.symbolAt(first.number);
      location = {LocationKind::AtSymbol, std::string(symbol.name), symbol.offset};
    }
    for (const Dwarf_Op& operation : operations.subspan(1)) {
      const bool isAddress = location.kind >= LocationKind::AtRegister && !location.isIndirect;
      if (operation.atom == DW_OP_plus_uconst && isAddress) {
        location.number += operation.number;
      } else if (operation.atom == DW_OP_deref && isAddress) {
        location.isIndirect = true;
      } else if (operation.atom != DW_OP_stack_value || location.kind != LocationKind::Constant) {
        return {LocationKind::Unreadable};
      }
    }
    return location;
  }

  // Of a variable that is a whole symbol: in shared, global or constant memory.
  void noteSymbol(const DebugVariable& variable) {
    const VariableLocation& at = variable.location;
    if (at.kind != LocationKind::AtSymbol || variable.isParameter || at.name.starts_with("__local_depot")) return;
    if (at.number == 0 && info_.typeOfSymbol.try_emplace(at.name, variable.type).second)
      info_.symbolsByName.emplace(lastPartOf(variable.name), std::pair(variable.name, at.name));
  }

  void indexTypes() {
    for (const DataType& type : info_.types) {
      if (type.target == nullptr || type.kind == DataType::Kind::Typedef)
        info_.typesByName.emplace(lastPartOf(type.name), &type);
      for (std::size_t index = 0; index < type.enumerators.size(); ++index)
        info_.enumeratorsByName.emplace(lastPartOf(type.enumerators[index].name), std::pair(&type, index));
    }
  }

  const cpu::ParsedModule& module_;
  std::uint32_t unit_;
  DebugInfo& info_;
  DwarfImage image_;
  TypeReader types_;
  std::size_t ranges_ = 0;
  bool hasEntries_ = false;
};

}  // namespace

bool DebugInfo::isIn(const cpu::ParsedModule& module, std::uint32_t unit) {
  const auto section = module.sections(unit).find(".debug_info");
  return section != module.sections(unit).end() && section->second.find(".b") != std::string_view::npos;
}

DebugInfo::DebugInfo(const cpu::ParsedModule& module, std::uint32_t unit) {
  if (!isIn(module, unit)) return;
  try {
    DebugInfoReader(module, unit, *this).read();
  } catch (const std::runtime_error& error) {
    problem = printable(error.what());
    functions.clear();
    typeOfSymbol.clear();
    symbolsByName.clear();
    types.clear();
  }
}

}  // namespace rewarp::debug
