#include <cstdlib>
#include <map>

#include "tests/fake_pytorch/torch.h"

namespace {

std::int64_t bytesOfElement(c10::ScalarType type) {
  // u8, i64, f32, complex64, qint32, bf16 and e4m3
  const std::map<int, int> sizes = {{0, 1}, {4, 8}, {6, 4}, {9, 8}, {14, 4}, {15, 2}, {24, 1}};
  return sizes.at(static_cast<int>(type));
}

std::int64_t bytesOfDense(c10::ArrayRef<long> shape, c10::ScalarType type) {
  std::int64_t bytes = bytesOfElement(type);
  for (std::size_t i = 0; i < shape.size; ++i) bytes *= shape.data[i];
  return bytes;
}

}  // namespace

at::Tensor::~Tensor() = default;

at::Tensor at::detail::empty_generic(c10::ArrayRef<long> shape, c10::Allocator* allocator, c10::DispatchKeySet /*keys*/,
                                     c10::ScalarType type, std::optional<c10::MemoryFormat> /*format*/) {
  const std::int64_t bytes = bytesOfDense(shape, type);
  return {allocator->allocate(bytes), bytes, 0, type, allocator};
}

at::Tensor at::detail::empty_strided_generic(c10::ArrayRef<long> shape, c10::ArrayRef<long> strides,
                                             c10::Allocator* allocator, c10::DispatchKeySet /*keys*/,
                                             c10::ScalarType type) {
  std::int64_t bytes = bytesOfElement(type);
  for (std::size_t i = 0; i < shape.size; ++i) bytes += (shape.data[i] - 1) * strides.data[i] * bytesOfElement(type);
  return {allocator->allocate(bytes), bytes, 0, type, allocator};
}

const at::Tensor& at::native::resize_cuda_(const Tensor& tensor, c10::ArrayRef<long> shape,
                                           std::optional<c10::MemoryFormat> /*format*/) {
  tensor.storageBytes = tensor.offset + bytesOfDense(shape, tensor.type);
  tensor.data = tensor.allocator->allocate(tensor.storageBytes);
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): the signature is PyTorch's
}

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
extern "C" {

std::uint64_t aoti_torch_abi_version() { return std::uint64_t{std::getenv("FAKE_TORCH_3") != nullptr ? 3U : 2U} << 56; }

std::int32_t aoti_torch_get_dtype(at::Tensor* tensor, std::int32_t* type) {
  *type = static_cast<std::int32_t>(tensor->type);
  return 0;
}

std::int32_t aoti_torch_get_storage_size(at::Tensor* tensor, std::int64_t* bytes) {
  *bytes = tensor->storageBytes;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
