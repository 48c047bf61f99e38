#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rewarp {

// "1 run" or "2 runs". Give `many` where an s is not enough, as in counted(n, "run was", "runs were").
inline std::string counted(std::uint64_t count, std::string_view one, std::string_view many = {}) {
  std::string words = std::to_string(count) + ' ';
  words += count == 1 || many.empty() ? one : many;
  if (count != 1 && many.empty()) words += 's';
  return words;
}

}  // namespace rewarp
