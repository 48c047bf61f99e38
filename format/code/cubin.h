#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>

#include "format/base/bytes.h"
#include "format/base/range_map.h"

namespace rewarp {

// Machine code as an ELF file, for its symbols and sections. Whatever is malformed reads as empty.
class Cubin {
 public:
  struct Position {
    const char* file = nullptr;
    int line = 0;
  };
  // By address, of which the high half numbers the function's symbol. Each row is innermost first, then the calls that
  // it is inlined at. It lasts as long as the cubin.
  using Lines = std::map<std::uint64_t, std::vector<Position>>;

  explicit Cubin(Bytes image);

  std::span<std::uint8_t> section(const std::string& name) const;
  // Once for each table.
  Lines readLines(const std::string& table);
  // As `Lines` counts; 0 if there is no such function.
  std::uint64_t addressOf(const std::string& function) const;

  // Each with the bytes of its parameters.
  std::map<std::string, std::vector<Range>> kernels() const;
  // Those that are no kernels.
  std::vector<std::string> deviceFunctions() const;
  // In global and constant memory, each with its size.
  std::map<std::string, std::uint64_t> variables() const;
  // In global memory, but for those whose first value holds an address.
  std::vector<std::string> plainVariables() const;

 private:
  void forEachSymbol(const std::function<void(const char* name, const Elf64_Sym&)>& visit) const;
  std::size_t indexOf(const char* section) const;
  void separateFunctions(const std::string& table) const;

  Bytes image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::map<std::string_view, Elf_Scn*> sections_;
  std::vector<std::unique_ptr<Dwarf, int (*)(Dwarf*)>> readers_;
};

}  // namespace rewarp
