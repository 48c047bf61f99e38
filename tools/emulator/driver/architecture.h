// Which GPU the emulated devices say that they are.
//
// A program's host code asks for the compute capability and picks its kernels by it, as CUB does. So the answer must
// fit the PTX that the engine will run. It is chosen once, when CUDA starts, from the kernels that the program and its
// libraries have registered by then, and goes into the trace.
#pragma once

#include <cstdint>

namespace rewarp::emulator {

// 90 for sm_90. Throws if the user has asked for one that is none.
std::uint32_t deviceArchitecture();

}  // namespace rewarp::emulator
