#include "kernels/instrumentation/float_scan.h"

using namespace rewarp::float_scan;

extern "C" __global__ void __launch_bounds__(kThreads) rewarpScanFloats(Job* jobs) {
  __shared__ Job shared;
  if (threadIdx.x == 0) {
    shared = jobs[blockIdx.x];
    shared.tally = Tally::empty();
  }
  __syncthreads();
  const Job job{shared.address, shared.size, shared.replaced, shared.standIn, shared.format, {}};

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the host has addresses as numbers
  const Tally own = tallyOf(job, reinterpret_cast<void*>(job.address), threadIdx.x, kThreads);
  Tally& all = shared.tally;
#pragma unroll
  for (unsigned one = 0; one < kFinite; ++one) {
    if (own.counts[one] == 0) continue;
    atomicAdd(&all.counts[one], own.counts[one]);
    atomicMin(&all.firsts[one], own.firsts[one]);
    atomicMax(&all.lasts[one], own.lasts[one]);
  }
  long long least = own.least;
  long long greatest = own.greatest;
  for (unsigned by = 16; by > 0; by /= 2) {
    least = min(least, __shfl_down_sync(~0U, least, by));
    greatest = max(greatest, __shfl_down_sync(~0U, greatest, by));
  }
  if (threadIdx.x % 32 == 0) {
    atomicMin(reinterpret_cast<long long*>(&all.least), least);
    atomicMax(reinterpret_cast<long long*>(&all.greatest), greatest);
  }
  __syncthreads();
  if (threadIdx.x == 0) jobs[blockIdx.x].tally = all;
}
