#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace rewarp::benchmark {

using Floats = std::vector<float>;
using Arrays = std::vector<Floats>;

// Launches of one kernel, and the loops that do the same.
struct Workload {
  std::string kernel;
  Arrays inputs;  // the kernel's first parameters
  std::array<std::uint32_t, 2> grid{};
  std::array<std::uint32_t, 2> block{};
  std::vector<std::vector<std::uint32_t>> launches;  // the bits of the other parameters
  std::function<void(Arrays&)> loops;
};

// `size` is a length or a side, in whole blocks. Throws for a kernel that there is not.
Workload workloadOf(const std::string& kernel, int size);

}  // namespace rewarp::benchmark
