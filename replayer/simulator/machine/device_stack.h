#pragma once

#include <span>

#include "replayer/core/thread_site.h"
#include "replayer/simulator/machine/kernel.h"

namespace rewarp::cpu {

// As people write it: demangled, and without its parameters.
std::string nameOfFunction(std::string_view symbol);
// The PTX names a kernel's own shared array after the kernel, and may add a number.
std::string nameOfArray(std::string_view symbol);

// `calls` has an instruction, and then the calls that lead to it. Each gives a frame, and one for each function that
// was inlined there.
DeviceStack stackOf(const Kernel& kernel, std::span<const std::uint32_t> calls);

struct Launch;
// The block and the thread count through all axes.
ThreadSite threadSiteAt(const Launch& launch, std::uint64_t block, std::uint32_t thread,
                        std::span<const std::uint32_t> calls);

}  // namespace rewarp::cpu
