// NaNs in the tensors of a stand-in for PyTorch, and in a job. Its kernels tell nothing of types: they only move bits.
#include <cmath>

#include "tests/emulated/jobs.cuh"
#include "tests/fake_pytorch/torch.h"

constexpr int kRows = 4;
constexpr int kColumns = 32;
constexpr int kElements = kRows * kColumns;
constexpr std::int64_t kRoom = 1024;
constexpr c10::Device kGpu{1, 0};
constexpr c10::ScalarType kInt64{4};
constexpr c10::ScalarType kFloat32{6};
constexpr c10::ScalarType kBfloat16{15};

std::vector<char*> freeBlocks;

void* allocate(std::size_t /*bytes*/) {
  if (freeBlocks.empty()) {
    char* segment = upload(std::vector<char>(8 * kRoom));
    for (int i = 0; i < 8; ++i) freeBlocks.push_back(segment + i * kRoom);
  }
  char* block = freeBlocks.back();
  freeBlocks.pop_back();
  c10::reportMemoryUsageToProfiler(block, kRoom, 0, 0, kGpu);
  return block;
}

void release(void* block) {
  freeBlocks.push_back(static_cast<char*>(block));
  c10::reportMemoryUsageToProfiler(block, -kRoom, 0, 0, kGpu);
}

unsigned* newTensor(c10::ScalarType type) {
  static c10::Allocator allocator{allocate};
  const long shape[] = {kRows, kColumns};
  return static_cast<unsigned*>(at::detail::empty_generic({shape, 2}, &allocator, {}, type, std::nullopt).data);
}

unsigned* onesBut(float odd) {
  std::vector<float> values(kElements, 1);
  values[3 * kColumns + 17] = odd;
  unsigned* tensor = newTensor(kFloat32);
  check(cudaMemcpy(tensor, values.data(), kElements * sizeof(float), cudaMemcpyHostToDevice));
  return tensor;
}

__global__ void root(const unsigned* in, unsigned* out) {
  out[threadIdx.x] = __float_as_uint(sqrtf(__uint_as_float(in[threadIdx.x])));
}

__global__ void logarithm(const unsigned* in, unsigned* out) {
  out[threadIdx.x] = __float_as_uint(__logf(__uint_as_float(in[threadIdx.x])));
}

__global__ void truncate(const unsigned* in, unsigned short* out) { out[threadIdx.x] = in[threadIdx.x] >> 16; }

__global__ void setAllBits(unsigned* out) { out[threadIdx.x] = ~0U; }

int typed(const Rank& /*rank*/) {
  unsigned* integers = newTensor(kInt64);
  setAllBits<<<1, 2 * kElements>>>(integers);
  download(integers, 2 * kElements);
  unsigned* roots = newTensor(kFloat32);
  root<<<1, kElements>>>(onesBut(-1), roots);
  auto* narrow = reinterpret_cast<unsigned short*>(newTensor(kBfloat16));
  truncate<<<1, kElements>>>(roots, narrow);
  download(narrow, kElements);
  return 0;
}

int twice(const Rank& /*rank*/) {
  const unsigned* in = onesBut(-1);
  for (const auto kernel : {root, logarithm}) {
    unsigned* out = newTensor(kFloat32);
    kernel<<<1, kElements>>>(in, out);
    download(out, kElements);
  }
  return 0;
}

// A new tensor gets the bytes of an old one, and only its first row is written. With 1, a kernel reads all of it.
int leftovers(const Rank& /*rank*/) {
  unsigned* ones = onesBut(1);
  unsigned* old = newTensor(kFloat32);
  setAllBits<<<1, kElements>>>(old);
  release(old);
  unsigned* fresh = newTensor(kFloat32);
  root<<<1, kColumns>>>(ones, fresh);
  if (caseNumber == 1) root<<<1, kElements>>>(fresh, ones);  // reads what is left
  download(caseNumber == 1 ? ones : fresh, kElements);
  return 0;
}

int ranks(const Rank& rank) {
  unsigned* roots = newTensor(kFloat32);
  root<<<1, kElements>>>(onesBut(rank.number == 1 ? -1 : 1), roots);
  check(cudaDeviceSynchronize());
  check(ncclAllReduce(roots, roots, kElements, ncclFloat32, ncclSum, rank.world, rank.stream));
  download(roots, kElements);
  return 0;
}

int main(int count, char** words) {
  return runJobCase(
      count, words,
      {{"typed", {0, typed}}, {"twice", {0, twice}}, {"leftovers", {0, leftovers}}, {"ranks", {2, ranks}}});
}
