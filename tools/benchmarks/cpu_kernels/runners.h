// The ways to run a workload. Each leaves its results in the arrays, and returns the processor time of the launches
// alone: loading the code and copying the arrays do not count.
#pragma once

#include <ctime>

#include "tools/benchmarks/cpu_kernels/workloads.h"

namespace rewarp::benchmark {

template <class Work>
double secondsOf(Work work) {
  const std::clock_t began = std::clock();
  work();
  return static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
}

enum class Checks : std::uint8_t { None, Races, RacesAndValues };

// Throws if a check finds something, or may have missed it.
double runOnEngine(const std::string& ptx, const Workload& workload, Checks checks, Arrays& arrays);
// Throws unless the process has OpenCL's functions, as it does under `oclgrind`.
double runOnOpenCl(const std::string& source, const Workload& workload, Arrays& arrays);

}  // namespace rewarp::benchmark
