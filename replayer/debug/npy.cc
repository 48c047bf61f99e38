#include "replayer/debug/npy.h"

#include <fmt/format.h>

namespace rewarp::debug {

std::string npyHeader(ValueType type, std::vector<std::uint64_t> shape, bool isComplex) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr std::size_t kPrefixBytes = kMagic.size() + sizeof(std::uint16_t);
  constexpr std::size_t kAlignment = 64;
  const char kind =
      type.pointers > 0 ? 'u' : std::string_view("iuubfuuu").at(static_cast<std::size_t>(type.scalar->kind));
  if (isComplex) shape.pop_back();
  std::string fields = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{})}}",
                                   type.size() == 1 ? '|' : '<', isComplex ? 'c' : kind,
                                   type.size() * (isComplex ? 2 : 1), fmt::join(shape, ", "), shape.empty() ? "" : ",");
  fields.resize(roundUp(kPrefixBytes + fields.size() + 1, kAlignment) - kPrefixBytes - 1, ' ');
  fields += '\n';
  return std::string(kMagic) + static_cast<char>(fields.size() & 0xff) + static_cast<char>(fields.size() >> 8) + fields;
}

}  // namespace rewarp::debug
