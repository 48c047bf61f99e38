#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "tests/emulated/cases.cuh"

// Enough for several tiles of each algorithm, and a last one that is not full.
constexpr int kCount = 20011;

using Vector = thrust::device_vector<int>;

std::vector<int> valuesOf(const Vector& values) { return download(values.data().get(), values.size()); }

struct ByMagnitude {
  __host__ __device__ bool operator()(int a, int b) const { return a * a < b * b; }
};

void radixSort() {
  const std::vector<int> input = randomInts(kCount, 1'000'000'000);
  Vector values = input;
  thrust::sort(values.begin(), values.end());
  expect(valuesOf(values) == sorted(input));
}

void mergeSort() {
  std::vector<int> input = randomInts(kCount, 1000);
  Vector values = input;
  thrust::stable_sort(values.begin(), values.end(), ByMagnitude());
  std::stable_sort(input.begin(), input.end(), ByMagnitude());
  expect(valuesOf(values) == input);
}

void scan() {
  const std::vector<int> input = randomInts(kCount, 1000);
  Vector values = input;
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  expect(valuesOf(values) == runningSums(input));
}

void reduce() {
  const std::vector<int> input = randomInts(kCount, 1000);
  const Vector values = input;
  expect(thrust::reduce(values.begin(), values.end(), 7) == 7 + sumOf(input));
}

void unique() {
  std::vector<int> input = randomInts(kCount, 1);
  Vector values = input;
  const auto kept = thrust::unique(values.begin(), values.end()) - values.begin();
  input.erase(std::unique(input.begin(), input.end()), input.end());
  expect(download(values.data().get(), kept) == input);
}

int main(int argc, char** argv) {
  return runCases(
      argc, argv,
      {{"radix-sort", radixSort}, {"merge-sort", mergeSort}, {"scan", scan}, {"reduce", reduce}, {"unique", unique}});
}
