#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "tests/emulated/cases.cuh"

namespace cg = cooperative_groups;

constexpr int kThreads = 128;
constexpr int kBlocks = 4;
constexpr int kCount = kThreads * kBlocks;

// Over the threads of `thread`'s tile, up to the given rank.
int sumInTile(const std::vector<int>& values, int thread, int size, int lastRank) {
  const auto first = values.begin() + thread / size * size;
  return std::accumulate(first, first + lastRank + 1, 0);
}

template <int Size>
__global__ void useTile(const int* values, int* totals, int* running, int* lasts) {
  const auto tile = cg::tiled_partition<Size>(cg::this_thread_block());
  const int own = values[globalThread()];
  totals[globalThread()] = cg::reduce(tile, own, cg::plus<int>());
  running[globalThread()] = cg::inclusive_scan(tile, own);
  lasts[globalThread()] = tile.shfl(own, Size - 1);
}

template <int Size>
void tiles() {
  const std::vector<int> input = randomInts(kCount, 1000);
  const OnDevice<int> values(input), totals(kCount), running(kCount), lasts(kCount);
  useTile<Size><<<kBlocks, kThreads>>>(values.get(), totals.get(), running.get(), lasts.get());
  expect(totals.values() == tabulate<int>(kCount, [&](int i) { return sumInTile(input, i, Size, Size - 1); }));
  expect(running.values() == tabulate<int>(kCount, [&](int i) { return sumInTile(input, i, Size, i % Size); }));
  expect(lasts.values() == tabulate<int>(kCount, [&](int i) { return input[i | (Size - 1)]; }));
}

// Which lanes are coalesced is up to the schedule; the count that they reach together is not.
__global__ void usePartitions(const int* labels, int* peers, int* positives) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int label = labels[globalThread()];
  peers[globalThread()] = cg::reduce(cg::labeled_partition(warp, label), 1, cg::plus<int>());
  if (label <= 0) return;
  const auto active = cg::coalesced_threads();
  if (active.thread_rank() == 0) atomicAdd(positives, static_cast<int>(active.size()));
}

void partitions() {
  const std::vector<int> input = randomInts(kCount, 2);
  const OnDevice<int> labels(input), peers(kCount), positives(1);
  usePartitions<<<kBlocks, kThreads>>>(labels.get(), peers.get(), positives.get());
  const auto peersOf = [&](int i) { return std::count(&input[i & ~31], &input[i | 31] + 1, input[i]); };
  expect(peers.values() == tabulate<int>(kCount, peersOf));
  expect(positives.values()[0] == std::count_if(input.begin(), input.end(), [](int label) { return label > 0; }));
}

__global__ void reverseThroughShared(int* values) {
  alignas(16) __shared__ int staged[kThreads];
  const auto block = cg::this_thread_block();
  cg::memcpy_async(block, staged, values + blockIdx.x * kThreads, sizeof staged);
  cg::wait(block);
  values[globalThread()] = staged[kThreads - 1 - threadIdx.x];
}

void asyncCopy() {
  const OnDevice<int> values(countingFrom(0, kCount));
  reverseThroughShared<<<kBlocks, kThreads>>>(values.get());
  expect(values.values() == tabulate<int>(kCount, [](int i) { return i ^ (kThreads - 1); }));
}

__global__ void scanGrid(int* values) {
  const cg::grid_group grid = cg::this_grid();
  const int own = static_cast<int>(grid.thread_rank());
  for (int distance = 1; distance < static_cast<int>(grid.size()); distance *= 2) {
    const int earlier = own >= distance ? values[own - distance] : 0;
    grid.sync();
    values[own] += earlier;
    grid.sync();
  }
}

void gridSync() {
  const std::vector<int> input = randomInts(3 * kCount, 1000);
  const OnDevice<int> values(input);
  int* pointer = values.get();
  void* arguments[] = {&pointer};
  check(cudaLaunchCooperativeKernel(scanGrid, 3 * kBlocks, kThreads, arguments));
  expect(values.values() == runningSums(input));
}

// Each block takes the next one's values, and the first gets the cluster's total.
__global__ void rotateInCluster(int* values, int* totals) {
  __shared__ int own[kThreads];
  __shared__ int total;
  const cg::cluster_group cluster = cg::this_cluster();
  own[threadIdx.x] = values[globalThread()];
  if (threadIdx.x == 0) total = 0;
  cluster.sync();
  values[globalThread()] = cluster.map_shared_rank(own, (cluster.block_rank() + 1) % cluster.num_blocks())[threadIdx.x];
  atomicAdd(cluster.map_shared_rank(&total, 0), own[threadIdx.x]);
  cluster.sync();
  if (cluster.thread_rank() == 0) totals[blockIdx.x / cluster.num_blocks()] = total;
}

void clusters() {
  const std::vector<int> input = randomInts(2 * kCount, 1000);
  const OnDevice<int> values(input), totals(2);
  cudaLaunchAttribute size{};
  size.id = cudaLaunchAttributeClusterDimension;
  size.val.clusterDim = {kBlocks, 1, 1};
  const cudaLaunchConfig_t config{2 * kBlocks, kThreads, 0, nullptr, &size, 1};
  check(cudaLaunchKernelEx(&config, rotateInCluster, values.get(), totals.get()));
  const auto rotated = [&](int i) { return input[i / kCount * kCount + (i + kThreads) % kCount]; };
  expect(values.values() == tabulate<int>(2 * kCount, rotated));
  expect(totals.values() == tabulate<int>(2, [&](int i) { return sumInTile(input, i * kCount, kCount, kCount - 1); }));
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"tiles-of-8", tiles<8>},
                   {"tiles-of-32", tiles<32>},
                   {"tiles-of-64", tiles<64>},
                   {"partitions", partitions},
                   {"async-copy", asyncCopy},
                   {"grid-sync", gridSync},
                   {"clusters", clusters}});
}
