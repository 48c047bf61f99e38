#pragma once

#include <deque>
#include <unordered_map>

#include "replayer/debug/symbols/data_type.h"
#include "replayer/debug/symbols/dwarf_entries.h"

namespace rewarp::debug {

// Turns DWARF's entries into DataTypes. They refer to each other in circles and long chains, so each is made empty when
// it is first named, and filled by `finish`. All throws Status::BadFile for what is malformed.
class TypeReader {
 public:
  explicit TypeReader(std::deque<DataType>& types);

  static bool isType(const DwarfEntry& entry);
  const DataType* typeAt(const DwarfEntry& entry);
  // That of a variable or member, or that which a type is made from.
  const DataType* typeOf(const DwarfEntry& entry);
  void finish();

 private:
  void fill(const DwarfEntry& entry, DataType& type);
  void fillArray(const DwarfEntry& entry, DataType& type);
  void fillStruct(const DwarfEntry& entry, DataType& type);

  std::deque<DataType>& types_;
  const DataType* void_;
  std::unordered_map<std::uint64_t, const DataType*> known_;  // by the entry's offset
  std::vector<std::pair<DwarfEntry, DataType*>> unfilled_;
};

}  // namespace rewarp::debug
