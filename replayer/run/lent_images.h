#pragma once

#include "replayer/core/engine.h"
#include "replayer/simulator/device.h"

namespace rewarp {

// The arrays, textures and surfaces of a GPU, for the launches that it hands to the CPU engine. An array has no address
// by which it could be fetched on first use, so all are copied before a launch, if any object could reach them.
class LentImages {
 public:
  // Sees each operation that the GPU performs.
  void note(Operation::Reader op);
  // For a CPU engine that has none of them yet.
  void startAfresh() { defined_ = 0; }
  void lend(MemoryView& gpu, cpu::Device& cpu);
  // Whether the launch has written to a surface.
  bool haveChanged(cpu::Device& cpu) const { return hashOn(cpu) != lentHash_; }

 private:
  std::uint64_t hashOn(cpu::Device& cpu) const;

  std::vector<Operation::Reader> history_;
  std::size_t defined_ = 0;                        // how much of that the CPU engine has seen
  std::map<std::uint32_t, std::uint32_t> arrays_;  // those that hold texels, each with its mipmap or 0
  std::size_t objects_ = 0;
  std::uint64_t lentHash_ = 0;
};

}  // namespace rewarp
