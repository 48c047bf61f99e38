// Right and wrong uses of a pool's blocks. Each wrong line says so in its comment. No case leaves the pool's arena.
#include "kernels/nvtx_pool.h"
#include "tests/emulated/cases.cuh"

constexpr int kCount = 100;
constexpr std::size_t kArenaBytes = 1 << 16;

__global__ void count(int* values, int first) {
  values[first + static_cast<int>(threadIdx.x)] = static_cast<int>(threadIdx.x);  // stores
}

__global__ void countUpTo(int* values, const int* end) {
  if (values + threadIdx.x < end) values[threadIdx.x] = 1;
}

// It loads the whole last vector, however few of its elements there are.
__global__ void addVectors(const int4* values, int size, int* sum) {
  const int4 four = values[threadIdx.x];  // loads vectors
  const int rest = size - 4 * static_cast<int>(threadIdx.x);
  atomicAdd(sum, four.x + (rest > 1 ? four.y : 0) + (rest > 2 ? four.z : 0) + (rest > 3 ? four.w : 0));
}

__global__ void gather(const int* values, const int* indices, int* picked) {
  picked[threadIdx.x] = values[indices[threadIdx.x]];  // gathers
}

__global__ void countThrough(int* const* table, int* done) {
  table[blockIdx.x][threadIdx.x] = 1;  // follows the table
  if (threadIdx.x == 0) done[blockIdx.x] = 1;
}

__global__ void copyValues(const int* from, int* to, int first) {
  const int value = from[first + static_cast<int>(threadIdx.x)];  // loads a value
  to[first + static_cast<int>(threadIdx.x)] = value;              // stores a value
}

__global__ void markBytes(unsigned* words) { atomicOr(words + threadIdx.x / 4, 1U << threadIdx.x % 4 * 8); }

char* newArena() {
  char* arena = nullptr;
  check(cudaMalloc(&arena, kArenaBytes));
  return arena;
}

template <class T = int>
T* upload(NvtxPool& pool, const std::vector<T>& values) {
  T* block = pool.take<T>(values.size());
  check(cudaMemcpy(block, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return block;
}

int firstOf(const int* block) {
  int value = 0;
  check(cudaMemcpy(&value, block, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

void store(int first, int threads, std::size_t alignment = 512) {
  NvtxPool pool(newArena(), kArenaBytes, alignment);
  pool.take(kCount);
  int* values = upload(pool, countingFrom(0, kCount));
  upload(pool, countingFrom(0, kCount));
  count<<<1, threads>>>(values, first);
  expect(firstOf(values + 2) == 2 - first);
}

void addUp(int size, int claimed) {
  NvtxPool pool(newArena(), kArenaBytes);
  const int* values = upload(pool, countingFrom(1, size));
  int* sum = upload(pool, {0});
  addVectors<<<1, (size + 3) / 4>>>(reinterpret_cast<const int4*>(values), claimed, sum);
  const int got = firstOf(sum);
  expect(claimed > size || got == size * (size + 1) / 2);
}

void followTable(bool freesOne, int threads) {
  NvtxPool pool(newArena(), kArenaBytes);
  int* done = pool.take(2);
  const std::vector<int*> rows = {pool.take(kCount), pool.take(kCount)};
  int* const* table = upload(pool, rows);
  if (freesOne) pool.giveBack(rows[1]);
  countThrough<<<2, threads>>>(table, done);
  expect(firstOf(rows[0]) == 1);
}

void endPointer() {
  NvtxPool pool(newArena(), kArenaBytes);
  int* values = pool.take(128);
  pool.giveBack(pool.take(128));
  countUpTo<<<1, 256>>>(values, values + 128);
  expect(firstOf(values) == 1);
}

void wholePool() {
  char* arena = newArena();
  NvtxPool pool(arena, kArenaBytes);
  int* first = pool.take(kCount);
  const int* second = pool.take(kCount);
  check(cudaMemset(arena, 0, kArenaBytes));
  pool.giveBack(first);
  check(cudaMemset(arena, 0, kArenaBytes));
  expect(firstOf(second) == 0);
}

void wildIndex() {
  NvtxPool pool(newArena(), kArenaBytes);
  const int* values = upload(pool, countingFrom(0, kCount));
  upload(pool, countingFrom(1000, 4000));
  int* picked = pool.take(2);
  gather<<<1, 2>>>(values, upload(pool, {3000, 5}), picked);
  expect(firstOf(picked) > kCount);
}

void afterFree() {
  NvtxPool pool(newArena(), kArenaBytes);
  int* values = pool.take(kCount);
  pool.giveBack(values);
  count<<<1, kCount>>>(values, 0);
}

// Blocks of this size have no padding.
constexpr int kFull = 128;

void countFromOne() {
  NvtxPool pool(newArena(), kArenaBytes);
  pool.take(kFull);
  const int* from = upload(pool, countingFrom(7, kFull));
  int* to = pool.take(kFull);
  copyValues<<<1, kFull>>>(from - 1, to - 1, 1);
  expect(firstOf(to) == 7);
}

void freedNeighbour(bool isRead) {
  NvtxPool pool(newArena(), kArenaBytes);
  int* live = upload(pool, countingFrom(0, kFull));
  int* freed = upload(pool, countingFrom(0, kFull));
  pool.giveBack(freed);
  copyValues<<<1, kFull>>>(isRead ? freed : live, isRead ? live : freed, 0);
  expect(firstOf(live) == 0);
}

void atomicsOnBytes() {
  NvtxPool pool(newArena(), kArenaBytes);
  char* bytes = upload(pool, std::vector<char>(30));
  markBytes<<<1, 30>>>(reinterpret_cast<unsigned*>(bytes));
  expect(firstOf(reinterpret_cast<int*>(bytes)) == 0x01010101);
}

void longCopy() {
  NvtxPool pool(newArena(), kArenaBytes);
  int* values = pool.take(kCount);
  const std::vector<int> more = countingFrom(0, 2 * kCount);
  check(cudaMemcpy(values, more.data(), more.size() * sizeof(int), cudaMemcpyHostToDevice));  // copies too much
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"inside", [] { store(0, kCount); }},
                   {"packed", [] { store(0, kCount, 4); }},
                   {"unused-tail", [] { addUp(97, 97); }},
                   {"table", [] { followTable(false, kCount); }},
                   {"end-pointer", endPointer},
                   {"whole-pool", wholePool},
                   {"from-one", countFromOne},
                   {"byte-atomics", atomicsOnBytes},
                   {"writes-freed-neighbour", [] { freedNeighbour(false); }},
                   {"reads-freed-neighbour", [] { freedNeighbour(true); }},
                   {"one-past", [] { store(0, kCount + 1); }},
                   {"one-past-packed", [] { store(0, kCount + 1, 4); }},
                   {"one-before", [] { store(-1, kCount); }},
                   {"used-tail", [] { addUp(97, 100); }},
                   {"wild-index", wildIndex},
                   {"past-in-table", [] { followTable(false, kCount + 20); }},
                   {"freed-in-table", [] { followTable(true, kCount); }},
                   {"after-free", afterFree},
                   {"long-copy", longCopy}});
}
