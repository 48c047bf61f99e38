// Where a GPU thread is, in the words of cuda-gdb: `kernel 0 block (1,0,0) thread 3`.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "replayer/simulator/machine/grid.h"

namespace rewarp::debug {

// From the widest to the narrowest. `Grid` is a launch by its operation, and `Kernel` by its place among those that
// run.
enum class Axis : std::uint8_t { Device, Kernel, Grid, Block, Warp, Thread, Lane };

std::string_view nameOfAxis(Axis axis);

// An axis may be named without a value. Only blocks and threads have more than one number.
using Coordinates = std::map<Axis, std::optional<cpu::Shape>>;

// In any order. Throws Status::Usage.
Coordinates parseCoordinates(std::string_view text);

}  // namespace rewarp::debug
