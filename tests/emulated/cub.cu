#include <cuda_bf16.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <functional>

#include "tests/emulated/cases.cuh"

constexpr int kThreads = 128;
constexpr int kItems = 4;
constexpr int kTile = kThreads * kItems;
constexpr int kCount = 12007;

// Each block sorts its tile, and gives the running sums and the total of that.
__global__ void sortAndSum(int* values, int* totals) {
  using Load = cub::BlockLoad<int, kThreads, kItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Sort = cub::BlockRadixSort<int, kThreads, kItems>;
  using Reduce = cub::BlockReduce<int, kThreads>;
  using Scan = cub::BlockScan<int, kThreads>;
  using Store = cub::BlockStore<int, kThreads, kItems, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    Sort::TempStorage sort;
    Reduce::TempStorage reduce;
    Scan::TempStorage scan;
    Store::TempStorage store;
  } shared;
  int items[kItems];
  Load(shared.load).Load(values + blockIdx.x * kTile, items);
  __syncthreads();
  Sort(shared.sort).Sort(items);
  __syncthreads();
  const int total = Reduce(shared.reduce).Sum(items);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
  __syncthreads();
  Scan(shared.scan).InclusiveSum(items, items);
  __syncthreads();
  Store(shared.store).Store(values + blockIdx.x * kTile, items);
}

void blockAlgorithms() {
  constexpr int kBlocks = 3;
  const std::vector<int> input = randomInts(kBlocks * kTile, 100'000);
  const OnDevice<int> values(input);
  const OnDevice<int> totals(kBlocks);
  sortAndSum<<<kBlocks, kThreads>>>(values.get(), totals.get());
  for (int block = 0; block < kBlocks; ++block) {
    const std::vector<int> tile(input.begin() + block * kTile, input.begin() + (block + 1) * kTile);
    expect(download(values.get() + block * kTile, kTile) == runningSums(sorted(tile)));
    expect(totals.values()[block] == sumOf(tile));
  }
}

// CUB is called once for the size of its scratch memory, and once to work.
template <class Algorithm>
void withScratch(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  const OnDevice<char> scratch(bytes);
  check(algorithm(scratch.get(), bytes));
}

void sortPairs() {
  const std::vector<int> whole = randomInts(kCount, 300);
  const auto input = tabulate<float>(kCount, [&](int i) { return static_cast<float>(whole[i]) / 8; });
  std::vector<int> order = countingFrom(0, kCount);
  const OnDevice<float> keys(input), sortedKeys(kCount);
  const OnDevice<int> indices(order), sortedIndices(kCount);
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.get(), sortedKeys.get(), indices.get(),
                                           sortedIndices.get(), kCount);
  });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return input[a] < input[b]; });
  expect(sortedKeys.values() == sorted(input) && sortedIndices.values() == order);
}

void scanAndReduce() {
  const std::vector<int> input = randomInts(kCount, 1000);
  const OnDevice<int> values(input), sums(kCount), largest(1);
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values.get(), sums.get(), kCount);
  });
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Max(scratch, bytes, sums.get(), largest.get(), kCount);
  });
  expect(sums.values() == runningSums(input) && largest.values()[0] == sorted(runningSums(input)).back());
}

// Its result depends on which blocks have ended, so it runs only when it is named.
void scanHalves() {
  constexpr int kManyTiles = 1 << 17;
  const std::vector<int> whole = randomInts(kManyTiles, 100);
  const OnDevice<__nv_bfloat16> values(tabulate<__nv_bfloat16>(kManyTiles, [&](int i) { return whole[i]; }));
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values.get(), kManyTiles);
  });
  expect(static_cast<int>(values.values()[1]) == whole[0] + whole[1]);
}

struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value % 2 != 0; }
};

void selectOdd() {
  std::vector<int> input = randomInts(kCount, 1000);
  const OnDevice<int> values(input), chosen(kCount), count(1);
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, values.get(), chosen.get(), count.get(), kCount, IsOdd());
  });
  std::erase_if(input, std::not_fn(IsOdd()));
  expect(download(chosen.get(), count.values()[0]) == input);
}

void histogram() {
  constexpr int kBins = 16;
  const std::vector<int> input = randomInts(kCount, 79);
  const OnDevice<int> values(input), bins(kBins);
  withScratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, values.get(), bins.get(), kBins + 1, -80, 80, kCount);
  });
  std::vector<int> counted(kBins);
  for (const int value : input) ++counted[(value + 80) / 10];
  expect(bins.values() == counted);
}

int main(int argc, char** argv) {
  if (argc > 1 && std::strcmp(argv[1], "scan-halves") == 0) return runCases(argc, argv, {{"scan-halves", scanHalves}});
  return runCases(argc, argv,
                  {{"block", blockAlgorithms},
                   {"sort-pairs", sortPairs},
                   {"scan-and-reduce", scanAndReduce},
                   {"select", selectOdd},
                   {"histogram", histogram}});
}
