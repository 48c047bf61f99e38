// libdw's entries and attributes. What is malformed throws Status::BadFile.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

namespace rewarp::debug {

class DwarfEntry {
 public:
  explicit DwarfEntry(const Dwarf_Die& die) : die_(die) {}

  int tag() const { return dwarf_tag(&die_); }
  std::uint64_t offset() const { return dwarf_dieoffset(&die_); }
  std::vector<DwarfEntry> children() const;

  // An inlined copy has those of its original as well.
  std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  std::optional<std::uint64_t> number(unsigned name) const;
  std::optional<DwarfEntry> reference(unsigned name) const;
  std::string text(unsigned name) const;
  // nvcc gives many names mangled. This is the one of the source.
  std::string name() const;
  // Its first address and the one behind its last; zeros if it has no code.
  std::pair<std::uint64_t, std::uint64_t> addresses() const;

 private:
  mutable Dwarf_Die die_;  // libdw keeps what it has looked up in there
};

// With libdw's reason.
[[noreturn]] void failInDwarf();

}  // namespace rewarp::debug
