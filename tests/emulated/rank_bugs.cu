// Jobs with a bug. A comment names each line that a finding should point at.
#include <array>
#include <csignal>
#include <thread>

#include "kernels/gallery/hangs/hangs.cuh"
#include "tests/emulated/jobs.cuh"

void allReduce(const Rank& rank, int* values, int count = 8) { sumInPlace(values, count, rank.world, rank.stream); }

int finish(int* values) {
  download(values, 8);
  return 0;
}

// By `caseNumber` tenths of a second.
int late(const Rank& rank) {
  int* values = deviceInts();
  allReduce(rank, values);
  check(cudaStreamSynchronize(rank.stream));
  if (rank.number == 1) usleep(caseNumber * 100'000);                  // elsewhere
  check(ncclBcast(values, 8, ncclInt32, 0, rank.world, rank.stream));  // awaited
  return finish(values);
}

int crashes(const Rank& rank) {
  int* values = deviceInts();
  if (rank.number == 1) std::raise(SIGABRT);
  allReduce(rank, values);
  return finish(values);
}

// The barrier comes where the others still have a call to make.
int skips(const Rank& rank) {
  int* values = deviceInts();
  for (int step = 0; step < 3; ++step) {
    check(ncclBcast(values, 8, ncclInt32, 0, rank.world, rank.stream));
    if (rank.number != 1 || step != 1)
      check(ncclAllGather(values, values + 8, 2, ncclInt32, rank.world, rank.stream));  // skipped
    allReduce(rank, values);
  }
  return finish(values);
}

// The rank of `caseNumber` skips the second of a loop's two calls, and so makes the first twice in a row.
int skipsOneOfTwo(const Rank& rank) {
  int* values = deviceInts();
  for (int step = 0; step < 4; ++step) {
    allReduce(rank, values);
    if (rank.number != caseNumber || step != 2)
      check(ncclAllReduce(values, values, 1, ncclInt32, ncclSum, rank.world, rank.stream));  // left out
    if (rank.number != caseNumber) check(cudaStreamSynchronize(rank.stream));
  }
  return finish(values);
}

int otherType(const Rank& rank) {
  int* values = deviceInts();
  check(ncclAllReduce(values, values, 8, rank.number == 0 ? ncclInt32 : ncclFloat32, ncclSum, rank.world, rank.stream));
  return finish(values);
}

__global__ void awaitFlag(const volatile int* flag) { AWAIT(*flag != 0); }

int stuckKernel(const Rank& rank) {
  int* values = deviceInts();
  if (rank.number == 1) awaitFlag<<<1, 1, 0, rank.stream>>>(values);  // stuck
  allReduce(rank, values);
  return finish(values);
}

int oppositeWithSyncs(const Rank& rank) {
  const std::array communicators = {rank.world, copyOfWorld(rank)};
  int* values = deviceInts();
  for (int i = 0; i < 2; ++i) {
    sumInPlace(values, 8, communicators.at((i + rank.number) % 2), rank.stream);
    check(cudaStreamSynchronize(rank.stream));
  }
  return finish(values);
}

int oppositeOnTwoStreams(const Rank& rank) {
  const std::array communicators = {rank.world, copyOfWorld(rank)};
  const std::array streams = {rank.stream, newStream()};
  int* values = deviceInts();
  for (int i = 0; i < 2; ++i) {
    const int which = (i + (caseNumber == 0 ? rank.number : 0)) % 2;
    sumInPlace(values + 8 * which, 8, communicators.at(which), streams.at(which));
  }
  return finish(values);
}

// Only a sleep keeps the second thread behind the first, unless `caseNumber` has it joined.
int twoThreads(const Rank& rank) {
  ncclComm_t second = copyOfWorld(rank);
  int* values = deviceInts();
  std::thread logger([&] {
    check(cudaSetDevice(rank.number));
    sumInPlace(values + 8, 8, second, rank.stream);
  });
  caseNumber == 0 ? static_cast<void>(usleep(300'000)) : logger.join();
  allReduce(rank, values);
  if (logger.joinable()) logger.join();
  return finish(values);
}

int neverJoins(const Rank&) {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id));
  const int number = fork() == 0 ? 1 : 0;
  setenv("RANK", std::to_string(number).c_str(), 1);
  deviceInts();
  if (number == 1) sleep(60);  // never joins
  ncclComm_t world = nullptr;
  return ncclCommInitRank(&world, 2, id, number);
}

// The compute stream waits for the all-reduce only if `caseNumber` says so.
int unawaited(const Rank& rank) {
  int* gradients = upload(std::vector(8, rank.number + 1));
  cudaStream_t compute = newStream();
  cudaEvent_t summed = newEvent();
  check(ncclAllReduce(gradients, gradients, 8, ncclInt32, ncclSum, rank.world, rank.stream));  // sums
  check(cudaEventRecord(summed, rank.stream));
  otherHostWork();
  if (caseNumber != 0) check(cudaStreamWaitEvent(compute, summed));
  mixIn<<<1, 8, 0, compute>>>(gradients, 1);  // steps
  return finish(gradients);
}

__global__ void spoil(int* values) { values[3] = -1000; }  // spoils

// Rank 2 makes a bad value, which is gathered and then summed.
int badValue(const Rank& rank) {
  int* own = upload(std::vector(4, 1));
  int* all = deviceInts(12);
  if (rank.number == 2) spoil<<<1, 1, 0, rank.stream>>>(own);
  check(ncclAllGather(own, all, 4, ncclInt32, rank.world, rank.stream));
  allReduce(rank, own, 4);
  download(all, 12);
  download(own, 4);
  return 0;
}

__global__ void accumulate(int* sums) { sums[threadIdx.x] += 1; }  // accumulates

// Rank 1 clears only `caseNumber` of its 8 sums. Rank 0 alone downloads the total.
int leftovers(const Rank& rank) {
  int* sums = nullptr;
  check(cudaMalloc(&sums, 8 * sizeof(int)));
  check(cudaMemsetAsync(sums, 0, (rank.number == 1 ? caseNumber : 8) * sizeof(int), rank.stream));
  accumulate<<<1, 8, 0, rank.stream>>>(sums);
  allReduce(rank, sums);
  check(cudaStreamSynchronize(rank.stream));
  return rank.number == 0 ? finish(sums) : 0;
}

int aborts(const Rank& rank) {
  ncclComm_t second = copyOfWorld(rank);
  int* values = deviceInts();
  if (rank.number == 0) sumInPlace(values, 8, second, rank.stream);
  ncclResult_t state = ncclSuccess;
  while (rank.number == 0 && state == ncclSuccess) check(ncclCommGetAsyncError(second, &state));
  check(ncclCommAbort(second));
  return finish(values);
}

int oneProcess(const Rank&) {
  std::array<ncclComm_t, 2> communicators{};
  check(ncclCommInitAll(communicators.data(), 2, nullptr));
  int* values = nullptr;
  for (int device = 0; device < 2; ++device) {
    check(cudaSetDevice(device));
    values = deviceInts();
    sumInPlace(values, 8 + device, communicators.at(device), nullptr);
  }
  return finish(values);
}

// With 0, sends and receives are not grouped. With 1, a rank skips an all-reduce between the groups.
int ring(const Rank& rank) {
  int* values = deviceInts();
  for (int step = 0; step < 3; ++step) {
    if (caseNumber == 1) check(ncclGroupStart());
    check(ncclSend(values, 8, ncclInt32, (rank.number + 1) % rank.size, rank.world, rank.stream));
    check(ncclRecv(values + 8, 8, ncclInt32, (rank.number + rank.size - 1) % rank.size, rank.world, rank.stream));
    if (caseNumber == 1) check(ncclGroupEnd());
    if (caseNumber == 0 || rank.number != 1 || step != 1) sumInPlace(values, 8, rank.world, rank.stream);
  }
  return finish(values);
}

int main(int count, char** words) {
  return runJobCase(count, words,
                    {{"late", {3, late}},
                     {"crashes", {2, crashes}},
                     {"skips", {3, skips}},
                     {"skips_one_of_two", {2, skipsOneOfTwo}},
                     {"other_type", {2, otherType}},
                     {"stuck", {3, stuckKernel}},
                     {"opposite_syncs", {2, oppositeWithSyncs}},
                     {"opposite_streams", {2, oppositeOnTwoStreams}},
                     {"two_threads", {2, twoThreads}},
                     {"never_joins", {0, neverJoins}},
                     {"unawaited", {2, unawaited}},
                     {"bad_value", {3, badValue}},
                     {"leftovers", {2, leftovers}},
                     {"one_process", {0, oneProcess}},
                     {"ring", {3, ring}},
                     {"aborts", {2, aborts}}});
}
