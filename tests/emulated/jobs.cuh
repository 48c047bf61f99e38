// For programs of several ranks: `PROGRAM CASE [NUMBER]`.
#pragma once

#include <map>

#include "kernels/gallery/ranks/ranks.cuh"

#define EXPECT(condition) check((condition) ? 0 : 1)

inline int caseNumber = 0;

// Of 0 ranks, it runs in this process and gets no communicator.
struct JobCase {
  int ranks;
  int (*body)(const Rank&);
};

inline int runJobCase(int count, char** words, const std::map<std::string, JobCase>& cases) {
  if (count > 2) caseNumber = std::stoi(words[2]);
  const JobCase chosen = cases.at(words[1]);
  return chosen.ranks == 0 ? chosen.body({}) : runRanks(chosen.ranks, chosen.body);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* onDevice = nullptr;
  check(cudaMalloc(&onDevice, values.size() * sizeof(T)));
  check(cudaMemcpy(onDevice, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  return onDevice;
}

template <class T>
std::vector<T> download(const T* onDevice, std::size_t count) {
  std::vector<T> values(count);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(values.data(), onDevice, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

inline void sumInPlace(int* values, int count, ncclComm_t communicator, cudaStream_t stream) {
  check(ncclAllReduce(values, values, count, ncclInt32, ncclSum, communicator, stream));
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each program is one file
__global__ void mixIn(int* values, int salt) { values[threadIdx.x] = (values[threadIdx.x] * 3 + salt) % 10007; }
