#include "replayer/debug/symbols/dwarf_entries.h"

#include "format/base/error.h"
#include "replayer/debug/symbols/symbol_names.h"

namespace rewarp::debug {

void failInDwarf() { fail(Status::BadFile, "{}", dwarf_errmsg(-1)); }

std::vector<DwarfEntry> DwarfEntry::children() const {
  std::vector<DwarfEntry> all;
  Dwarf_Die child{};
  int result = dwarf_child(&die_, &child);
  for (; result == 0; result = dwarf_siblingof(&child, &child)) all.emplace_back(child);
  if (result < 0) failInDwarf();
  return all;
}

std::optional<Dwarf_Attribute> DwarfEntry::attribute(unsigned name) const {
  Dwarf_Attribute found{};
  if (dwarf_attr_integrate(&die_, name, &found) == nullptr) return std::nullopt;
  return found;
}

std::optional<std::uint64_t> DwarfEntry::number(unsigned name) const {
  auto found = attribute(name);
  if (!found) return std::nullopt;
  Dwarf_Word value = 0;
  if (dwarf_formudata(&*found, &value) != 0) failInDwarf();
  return value;
}

std::optional<DwarfEntry> DwarfEntry::reference(unsigned name) const {
  auto found = attribute(name);
  if (!found) return std::nullopt;
  Dwarf_Die other{};
  if (dwarf_formref_die(&*found, &other) == nullptr) failInDwarf();
  return DwarfEntry(other);
}

std::string DwarfEntry::text(unsigned name) const {
  auto found = attribute(name);
  if (!found) return {};
  const char* value = dwarf_formstring(&*found);
  if (value == nullptr) failInDwarf();
  return value;
}

std::string DwarfEntry::name() const { return sourceNameOf(text(DW_AT_name)); }

std::pair<std::uint64_t, std::uint64_t> DwarfEntry::addresses() const {
  Dwarf_Addr low = 0;
  Dwarf_Addr high = 0;
  if (dwarf_lowpc(&die_, &low) != 0 || dwarf_highpc(&die_, &high) != 0) return {};
  return {low, high};
}

}  // namespace rewarp::debug
