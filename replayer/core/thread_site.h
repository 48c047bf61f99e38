#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace rewarp {

// The caller's own name for a piece of work.
using WorkId = std::uint64_t;

// One function that a GPU thread is in, inlined or not, and where in it.
struct DeviceFrame {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;  // from 1; 0 if the compiler does not say

  bool operator==(const DeviceFrame&) const = default;
};

// Innermost first. Frames that have no line are left out.
using DeviceStack = std::vector<DeviceFrame>;

// Where a thread is. The file is empty without -lineinfo.
struct ThreadSite {
  std::array<std::uint32_t, 3> block{};
  std::array<std::uint32_t, 3> thread{};
  std::string file;
  std::uint32_t line = 0;
  DeviceStack stack{};  // where the engine can tell

  // Such as "block (1,0,0), thread (5,0,0), at scale.cu:12".
  std::string describe() const;
  // A line for each frame, such as "in scale, at scale.cu:12". None if `describe` says it all.
  std::vector<std::string> describeStack() const;
};

}  // namespace rewarp
