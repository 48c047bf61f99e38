#pragma once

#include <span>

#include "format/base/bytes.h"
#include "format/base/range_map.h"

namespace rewarp {

// Where the addresses of one process lie in a joint trace.
//
// Memory that it imported is at its exporter's address. Its own stays where it was, unless that is taken by an earlier
// process, as after a fork. Then all of it moves by whole tebibytes.
//
// Parameters and data do not say which of their words are pointers, so an aligned word counts as one if it points into
// such memory. That is safe for high addresses. The low ones of pools and virtual memory look like pairs of integers,
// so they move only if they collide themselves, and only if they are few.
class Relocation {
 public:
  // `own` is all that the process ever allocates. Adds its new places to `taken`. Throws Status::CannotRun.
  Relocation(RangeMap<bool> own, RangeMap<bool>& taken);

  void open(Range imported, std::uint64_t exported) { imports_.assign(imported, exported - imported.begin); }
  // False if no import starts there.
  bool close(std::uint64_t address);

  bool movesAnything() const { return highSteps_ != 0 || lowSteps_ != 0 || !imports_.empty(); }
  bool movesLowAddresses() const { return lowSteps_ != 0; }
  // For a field that is known to be an address.
  std::uint64_t address(std::uint64_t recorded) const;
  std::uint64_t word(std::uint64_t value) const;
  // The bytes lie at `start`. True if any changed.
  bool words(std::span<std::uint8_t> bytes, std::uint64_t start = 0) const;

 private:
  std::uint64_t shifted(std::uint64_t address) const;

  RangeMap<bool> own_;
  RangeMap<std::uint64_t> imports_;  // what to add
  std::uint64_t highSteps_ = 0;
  std::uint64_t lowSteps_ = 0;
};

}  // namespace rewarp
