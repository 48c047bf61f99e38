#pragma once

#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::debug {

// The DWARF sections of a PTX file, assembled into an ELF file that libdw can read.
//
// PTX has no addresses: where DWARF wants one, it names a label or a variable. Each such name is given a made-up
// address, far from all others, so that the name and the offset from it can be told again from what libdw reads.
class DwarfImage {
 public:
  struct Symbol {
    std::string_view name;  // empty if the address is none that was made up
    std::uint64_t offset = 0;
  };

  // Throws cpu::BadPtx.
  explicit DwarfImage(const cpu::ParsedModule::Sections& sections);

  Bytes elf;

  Symbol symbolAt(std::uint64_t address) const;

 private:
  std::vector<std::string_view> symbols_;
};

}  // namespace rewarp::debug
