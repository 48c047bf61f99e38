// Tells a file descriptor that has come from another process by the one that it is a copy of.
//
// The driver exports memory as a new opening of its control device, and nothing that fstat shows sets two apart. But a
// lock of an open file description goes wherever the descriptor does, and /proc lists it. So the tag is a shared lock
// on one byte at a random offset. It is advisory, and ends with the last copy of the descriptor.
#pragma once

#include <cstdint>
#include <optional>

namespace rewarp {

// Both give nothing where the system lacks such locks, and the second also if the descriptor has no tag.
std::optional<std::uint64_t> tagDescriptor(int descriptor);
std::optional<std::uint64_t> tagOf(int descriptor);

}  // namespace rewarp
