// As much of PyTorch as the recorder sees, with the same symbols and the same ways of passing arguments. Each source
// here is one of its libraries.
#pragma once

#include <cstdint>
#include <optional>

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace c10 {

template <class T>
struct ArrayRef {
  const T* data;
  std::size_t size;
};
struct Device {
  std::int8_t type;
  std::int8_t index;
};
struct DispatchKeySet {
  std::uint64_t keys;
};
enum class ScalarType : std::int8_t {};
enum class MemoryFormat : std::int8_t {};

struct Allocator {
  void* (*allocate)(std::size_t bytes);
};

void reportMemoryUsageToProfiler(void* block, std::int64_t size, std::size_t allocated, std::size_t reserved,
                                 Device device);

}  // namespace c10

namespace at {

struct Tensor {
  ~Tensor();  // NOLINT(performance-trivially-destructible): so it is returned through a pointer

  mutable void* data;
  mutable std::int64_t storageBytes;
  std::int64_t offset;  // in bytes
  c10::ScalarType type;
  c10::Allocator* allocator;
};

namespace detail {
Tensor empty_generic(c10::ArrayRef<long> shape, c10::Allocator* allocator, c10::DispatchKeySet keys,
                     c10::ScalarType type, std::optional<c10::MemoryFormat> format);
Tensor empty_strided_generic(c10::ArrayRef<long> shape, c10::ArrayRef<long> strides, c10::Allocator* allocator,
                             c10::DispatchKeySet keys, c10::ScalarType type);
}  // namespace detail

namespace native {
const Tensor& resize_cuda_(const Tensor& tensor, c10::ArrayRef<long> shape, std::optional<c10::MemoryFormat> format);
}  // namespace native

}  // namespace at
// NOLINTEND(readability-identifier-naming)
