// What the library that is preloaded for PyTorch offers the recorder, which finds it by this name.
#pragma once

#include <cstdint>

namespace rewarp {

// A tensor that has just been given a block of its own, in PyTorch's terms.
struct PyTorchTensor {
  enum class Layout : std::uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };  // as c10::MemoryFormat

  std::uint64_t address = 0;  // these two are the block's
  std::uint64_t room = 0;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;  // or null, and then `layout` counts
  std::uint64_t dimensions = 0;
  std::uint64_t storageBytes = 0;  // if not 0, the rest counts only if it comes to this size
  std::int8_t scalarType = 0;
  Layout layout{};
};

struct PyTorchHandlers {
  // The size is negative for a block that is taken back.
  void (*onBlock)(std::uint64_t address, std::int64_t size);
  void (*onTensor)(const PyTorchTensor& tensor);
};

struct PyTorchHooks {
  // The handlers must last. It returns those that they replace, so that a benchmark can turn them off and on.
  const PyTorchHandlers* (*attach)(const PyTorchHandlers* handlers);
  // For a block that PyTorch does not report, and that this thread has just been given.
  void (*noteBlock)(std::uint64_t address, std::uint64_t room);
  // Once PyTorch is loaded: what cannot be recorded of it, in words, or null. It takes the dynamic loader's lock.
  const char* (*findGap)();
};

constexpr const char* kPyTorchHooksSymbol = "rewarpPyTorch";

}  // namespace rewarp
