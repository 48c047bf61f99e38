// Processes that share memory and events by CUDA IPC. A number after the case is its count of rounds, or mends its bug.
#include <numeric>

#include "tests/emulated/pairs.cuh"

constexpr int kWidth = 64;

// Each side works on the buffer, waits for that, and tells the other.
int inTurns(const Rank& /*unused*/) {
  const auto play = [](Link link, int* values, int side) {
    int* own = upload(std::vector<int>(kWidth, side));
    for (int turn = 0, expected = 0; turn < 2 * caseNumber; ++turn) {
      expected = mixed(expected, turn);
      if (turn % 2 != side) {
        link.awaitTurn();
        continue;
      }
      mixIn<<<1, kWidth>>>(values, turn);
      mixIn<<<1, kWidth>>>(own, turn);
      EXPECT(download(values, kWidth) == std::vector<int>(kWidth, expected));
      download(own, kWidth);
      usleep(2000);
      link.pass();
    }
  };
  return runPair([&](Link link) { play(link, link.offer(deviceInts(kWidth)), 0); },
                 [&](Link link) { play(link, link.take(), 1); });
}

// The owner tells the guest as soon as it has queued its work.
int byEvent(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    int* values = link.offer(deviceInts(kWidth));
    cudaEvent_t filled = nullptr;
    cudaIpcEventHandle_t handle{};
    check(cudaEventCreateWithFlags(&filled, cudaEventInterprocess | cudaEventDisableTiming));
    check(cudaIpcGetEventHandle(&handle, filled));
    for (int round = 1; round <= 3; ++round) {
      for (int i = 0; i < 4; ++i) otherWork<<<1, 1>>>();
      fillWith<<<1, kWidth>>>(values, round);  // fills
      check(cudaEventRecord(filled));
      link.send(handle);
      link.awaitTurn();
      check(cudaDeviceSynchronize());
    }
    check(cudaEventDestroy(filled));
  };
  const auto guest = [](Link link) {
    int* values = link.take();
    for (int round = 1; round <= 3; ++round) {
      cudaEvent_t filled = nullptr;
      check(cudaIpcOpenEventHandle(&filled, link.receive<cudaIpcEventHandle_t>()));
      if (round == 1 && caseNumber == 0) usleep(300'000);
      if (round == 1 && caseNumber != 0) check(cudaStreamWaitEvent(nullptr, filled));
      if (round == 2) check(cudaEventSynchronize(filled));
      while (round == 3 && cudaEventQuery(filled) == cudaErrorNotReady) usleep(500);
      mixIn<<<1, kWidth>>>(values, 1);  // uses
      EXPECT(download(values, kWidth).front() == mixed(round, 1) || caseNumber == 0);
      check(cudaEventDestroy(filled));
      link.pass();
    }
  };
  return runPair(owner, guest);
}

__global__ void countUp(int* counter) {
  for (int i = 0; i < 200; ++i) atomicAdd_system(counter, 1);
}

// Handles that are opened twice or refused, an address that is used again, atomics, and pointers among data.
int handles(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    for (int round = 0; round < 2; ++round) {
      int* counter = deviceInts(1);
      link.offer(link.offer(counter));
      link.awaitTurn();
      countUp<<<8, kWidth>>>(counter);
      link.awaitTurn();
      EXPECT(download(counter, 1).front() == 2 * 8 * kWidth * 200);
      check(cudaFree(counter));
    }
  };
  const auto guest = [](Link link) {
    void* none = nullptr;
    EXPECT(cudaIpcOpenMemHandle(&none, {}, cudaIpcMemLazyEnablePeerAccess) != cudaSuccess);
    cudaGetLastError();
    for (int round = 0; round < 2; ++round) {
      int* counter = link.take();
      EXPECT(link.take() == counter);
      check(cudaIpcCloseMemHandle(counter));
      const std::vector<int*> table(200, counter + round);
      EXPECT(download(upload(table), table.size()) == table);
      link.pass();
      countUp<<<8, kWidth>>>(counter);
      check(cudaDeviceSynchronize());
      check(cudaIpcCloseMemHandle(counter));
      link.pass();
    }
  };
  return runPair(owner, guest);
}

int freedEarly(const Rank& /*unused*/) {
  const auto owner = [](Link link) {
    int* values = link.offer(deviceInts(kWidth));
    link.awaitTurn();
    check(cudaFree(values));
    link.pass();
  };
  const auto guest = [](Link link) {
    mixIn<<<1, kWidth>>>(link.take(), 1);
    if (caseNumber != 0) check(cudaDeviceSynchronize());
    link.pass();
    link.awaitTurn();
    check(cudaDeviceSynchronize());
  };
  return runPair(owner, guest);
}

struct Inbox {
  int values[kWidth];
  int signals[2][8];  // by phase and sender
};

__device__ void meet(Inbox* const* inboxes, int rank, int size, int phase, int round) {
  __syncthreads();
  if (static_cast<int>(threadIdx.x) < size) {
    __threadfence_system();
    atomicExch_system(&inboxes[threadIdx.x]->signals[phase][rank], round);
    int* signal = &inboxes[rank]->signals[phase][threadIdx.x];
    for (const Deadline limit(8'000'000); atomicAdd_system(signal, 0) < round && !limit.passed();) {
    }
    __threadfence_system();
  }
  __syncthreads();
}

__global__ void sumOfAll(Inbox* const* inboxes, int rank, int size, int round, int* sums) {
  meet(inboxes, rank, size, 0, round);
  int sum = 0;
  for (int peer = 0; peer < size; ++peer) sum += inboxes[peer]->values[threadIdx.x];
  meet(inboxes, rank, size, 1, round);
  sums[threadIdx.x] = sum;
}

// An all-reduce of its own within each pair or among all, through a table of pointers, and NCCL's across the job.
int customAllReduce(const Rank& rank, int groupSize) {
  Rank group{rank.number % groupSize, groupSize, nullptr, rank.stream};
  check(ncclCommSplit(rank.world, rank.number / groupSize, group.number, &group.world, nullptr));
  Inbox* own = upload(std::vector<Inbox>(1));
  Inbox** inboxes = upload(shareWithAll(group, own));
  int* sums = deviceInts(kWidth);
  for (int round = 1; round <= caseNumber; ++round) {
    fillWith<<<1, kWidth, 0, rank.stream>>>(own->values, round + rank.number);
    sumOfAll<<<1, kWidth, 0, rank.stream>>>(inboxes, group.number, group.size, round, sums);
    sumInPlace(sums, kWidth, rank.world, rank.stream);
    EXPECT(download(sums, kWidth).back() == groupSize * (rank.size * round + rank.size * (rank.size - 1) / 2));
    usleep(2000);
  }
  check(cudaFree(own));
  return 0;
}

int main(int count, char** words) {
  return runJobCase(count, words,
                    {{"turns", {0, inTurns}},
                     {"event", {0, byEvent}},
                     {"handles", {0, handles}},
                     {"freed", {0, freedEarly}},
                     {"custom", {3, [](const Rank& rank) { return customAllReduce(rank, 3); }}},
                     {"pairs", {4, [](const Rank& rank) { return customAllReduce(rank, 2); }}}});
}
