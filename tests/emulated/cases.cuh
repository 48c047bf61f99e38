// What the self-checking programs share.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "kernels/support.cuh"

inline void expect(bool holds, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: wrong result\n", file, line);
  std::exit(1);
}

struct Case {
  const char* name;
  void (*run)();
};

// The cases that the command line names, or else all.
inline int runCases(int argc, char** argv, std::initializer_list<Case> cases) {
  int ran = 0;
  for (const Case& one : cases) {
    const auto named = [&](const char* name) { return std::strcmp(name, one.name) == 0; };
    if (argc > 1 && std::none_of(argv + 1, argv + argc, named)) continue;
    one.run();
    check(cudaGetLastError());
    std::printf("%s: right\n", one.name);
    ++ran;
  }
  expect(ran >= argc - 1);
  return 0;
}

template <class T, class Make>
std::vector<T> tabulate(int count, Make make) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = make(i);
  return values;
}

inline std::vector<int> countingFrom(int first, int count) {
  return tabulate<int>(count, [=](int i) { return first + i; });
}

// From -limit to limit.
inline std::vector<int> randomInts(int count, int limit) {
  std::mt19937 random(count);
  return tabulate<int>(count, [&](int) { return static_cast<int>(random() % (2 * limit + 1)) - limit; });
}

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values;
}

inline int sumOf(const std::vector<int>& values) { return std::accumulate(values.begin(), values.end(), 0); }

inline std::vector<int> runningSums(std::vector<int> values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

template <class T>
std::vector<T> download(const T* device, std::size_t count) {
  std::vector<T> host(count);
  check(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

// Device memory that is ready for any stream.
template <class T>
class OnDevice {
 public:
  explicit OnDevice(const std::vector<T>& values) : count_(values.size()) {
    const std::size_t bytes = std::span(values).size_bytes();
    check(cudaMalloc(&data_, bytes));
    check(cudaMemcpy(data_, values.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(nullptr));
  }
  explicit OnDevice(std::size_t count) : OnDevice(std::vector<T>(count)) {}
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() { check(cudaFree(data_)); }

  T* get() const { return data_; }
  std::vector<T> values() const { return download(data_, count_); }

 private:
  T* data_ = nullptr;
  std::size_t count_;
};

class Stream {
 public:
  explicit Stream(unsigned flags = cudaStreamNonBlocking) { check(cudaStreamCreateWithFlags(&handle_, flags)); }
  Stream(const Stream&) = delete;
  ~Stream() { check(cudaStreamDestroy(handle_)); }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

inline __device__ int globalThread() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

// Two of these give another result in the other order.
[[maybe_unused]] static __global__ void appendDigit(int* values, int digit) {
  values[globalThread()] = values[globalThread()] * 10 + digit;
}
