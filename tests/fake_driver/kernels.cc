#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "kernels/instrumentation/block_hash.h"
#include "kernels/instrumentation/float_scan.h"
#include "kernels/instrumentation/harvest.h"
#include "tests/fake_driver/fake.h"
#include "tests/fake_driver/markup_kernel.h"

namespace fake {
namespace {

using Parameters = const std::uint64_t*;
using Word = std::uint32_t;

std::span<Word> words(std::uint64_t address, unsigned count, bool writes = true) {
  noteAccess(address, count * sizeof(Word), writes);
  return {pointerTo<Word>(address), count};
}

// mix(values, salt): two of these give another result in the other order.
bool mix(Parameters p, unsigned threads, Word*) {
  if (p[0] == 0 && setting("FAKE_FORGIVING", 0) == 0) raiseFault();
  if (p[0] == 0) return true;
  for (Word& value : words(p[0], threads)) value = value * 31 + p[1];
  return true;
}

bool flip(Parameters p, unsigned threads, Word*) {
  if (p[0] == 0) raiseFault();
  if (p[0] == 0) return true;
  for (Word& value : words(p[0], threads)) value = ~value;
  return true;
}

bool produce(Parameters p, unsigned threads, Word*) {
  std::iota(words(p[0], threads).begin(), words(p[0], threads).end(), 1);
  return true;
}

bool consume(Parameters p, unsigned threads, Word*) {
  std::ranges::transform(words(p[0], threads, false), words(p[1], threads).begin(),
                         [](Word value) { return 2 * value; });
  return true;
}

// follow(table): adds the word that table[0] points to, and the module's own second word, into table[1].
bool follow(Parameters p, unsigned, Word* global) {
  auto* table = pointerTo<std::uint64_t>(p[0]);
  table[1] += *pointerTo<Word>(table[0]) + global[1];
  table[2] = addressOf(global);
  return true;
}

// mixThrough(table): mixes what table[0] points to, and faults while that is null.
bool mixThrough(Parameters p, unsigned threads, Word*) {
  return mix(std::array<std::uint64_t, 2>{*pointerTo<std::uint64_t>(p[0]), 1}.data(), threads, nullptr);
}

// jitter(values, scale): floats near 1 that are never the same twice.
bool jitter(Parameters p, unsigned threads, Word*) {
  std::random_device random;
  std::uniform_real_distribution<float> noise(0, std::bit_cast<float>(static_cast<Word>(p[1])));
  for (Word& value : words(p[0], threads)) value = std::bit_cast<Word>(1 + noise(random));
  return true;
}

// await(flag), and awaitThrough(table) for the flag that table[0] points to.
bool await(Parameters p, unsigned, Word*) { return *pointerTo<volatile Word>(p[0]) != 0; }
bool awaitThrough(Parameters p, unsigned, Word*) { return await(pointerTo<std::uint64_t>(p[0]), 0, nullptr); }

// awaitBriefly(flag): gives up after 100 ms, and says so in the flag.
bool awaitBriefly(Parameters p, unsigned, Word*) {
  for (int waited = 0; waited < 100 && !await(p, 0, nullptr); ++waited) usleep(1000);
  if (!await(p, 0, nullptr)) *pointerTo<Word>(p[0]) = 2;
  return true;
}

// addRows(table, totals), of tests/scenarios/hand_over.cu, one block after the other.
bool addRows(Parameters p, unsigned threads, Word* global) {
  constexpr unsigned kWidth = 64;
  noteAccess(p[0], sizeof(std::uint64_t), false);
  const Word period = words(*pointerTo<std::uint64_t>(p[0]), 1, false)[0] + global[1];
  for (Word block = 0; block < threads / kWidth; ++block) {
    const std::span row(pointerTo<Word>(p[1]) + block % period * kWidth, kWidth);
    noteAccess(addressOf(row.data()), row.size_bytes(), true, block);
    for (Word& total : row) total += block + 1;
  }
  return true;
}

bool setFlag(Parameters p, unsigned, Word*) {
  words(p[0], 1)[0] = 1;
  return true;
}

bool doNothing(Parameters, unsigned, Word*) { return true; }

bool hashBlocks(Parameters p, unsigned threads, Word*) {
  using namespace rewarp::block_hash;
  for (Job& job : std::span(pointerTo<Job>(p[0]), threads / kThreads)) {
    Sum sum;
    for (std::uint64_t index = 0; index * 16 < job.size; ++index) sum.addBytes(index, pointerTo(job.address), job.size);
    job = {job.address, job.size, sum.bits != 0, {sum.halves[0], sum.halves[1]}};
  }
  return true;
}

std::span<float> floats(std::uint64_t address, unsigned count, bool writes) {
  noteAccess(address, count * sizeof(float), writes);
  return {pointerTo<float>(address), count};
}

bool root(Parameters p, unsigned threads, Word*) {
  std::ranges::transform(floats(p[0], threads, false), floats(p[1], threads, true).begin(),
                         [](float value) { return std::sqrt(value); });
  return true;
}

// Each input goes to its own sum, or all to one.
template <bool kHasOneSum>
bool addFloats(Parameters p, unsigned threads, Word*) {
  const std::span<float> in = floats(p[0], threads, false);
  floats(p[1], kHasOneSum ? 1 : threads, false);
  const std::span<float> sums = floats(p[1], kHasOneSum ? 1 : threads, true);
  for (unsigned i = 0; i < threads; ++i) sums[i % sums.size()] += in[i];
  return true;
}

constexpr unsigned kFloatsOfRow = 32;

bool maskRows(Parameters p, unsigned threads, Word*) {
  for (unsigned i = 0; i < threads; ++i) {
    if (i % kFloatsOfRow + p[1] > i / kFloatsOfRow) floats(p[0] + i * sizeof(float), 1, true)[0] = -INFINITY;
  }
  return true;
}

bool softmax(Parameters p, unsigned threads, Word*) {
  const std::span<float> scores = floats(p[0], threads, false);
  const std::span<float> shares = floats(p[1], threads, true);
  for (unsigned i = 0; i < threads; ++i) {
    float sum = 0;
    for (const float score : scores.subspan(i - i % kFloatsOfRow, kFloatsOfRow)) sum += std::exp(score);
    shares[i] = std::exp(scores[i]) / sum;
  }
  return true;
}

bool scanFloats(Parameters p, unsigned threads, Word*) {
  using namespace rewarp::float_scan;
  for (Job& job : std::span(pointerTo<Job>(p[0]), threads / kThreads))
    job.tally = tallyOf(job, pointerTo(job.address), 0, 1);
  return true;
}

bool harvestProbe(Parameters p, unsigned, Word*) {
  using namespace rewarp::probe;
  harvest(*pointerTo<Probe>(p[0]), *pointerTo<Harvest>(p[1]), p[2], 0, 1);
  endHarvest(*pointerTo<Probe>(p[0]), p[2]);
  return true;
}

// Counts its launches, in all processes, in the file FAKE_STALL_LOG. The one numbered FAKE_STALL_AT never ends, nor
// with FAKE_STALL_AGAIN does any later one.
bool stall(Parameters, unsigned, Word*) {
  static bool isStalled = false;
  const char* log = std::getenv("FAKE_STALL_LOG");
  if (log == nullptr || isStalled) return !isStalled;
  std::ofstream(log, std::ios::app) << '.';
  const auto launches = std::filesystem::file_size(log);
  const std::uint64_t first = setting("FAKE_STALL_AT", 0);
  isStalled = launches == first || (launches > first && setting("FAKE_STALL_AGAIN", 0) != 0);
  return !isStalled;
}

// Brings the process down where FAKE_CRASH is set, as a bug in a driver would.
bool crash(Parameters, unsigned, Word*) { return setting("FAKE_CRASH", 0) == 0 || std::raise(SIGKILL) == 0; }

}  // namespace

const Kernel* findKernel(const std::string& name) {
  static const auto* kernels = new std::map<std::string, Kernel>{
      {"_Z3mixPjj", {{8, 4}, mix}},
      {kMarkupKernel, {{8, 4}, mix}},
      {"flip", {{8}, flip}},
      {"ncclDevKernel_Generic", {{8}, flip}},
      {"nvshmemi_barrier", {{8}, flip}},
      {"mixThrough", {{8}, mixThrough}},
      {"follow", {{8}, follow}},
      {"accumulate",
       {{},
        [](Parameters, unsigned, Word* global) {
          global[1] += global[0];
          return true;
        }}},
      {"_Z6jitterPff", {{8, 4}, jitter}},
      {"await", {{8}, await}},
      {"awaitThrough", {{8}, awaitThrough}},
      {"awaitBriefly", {{8}, awaitBriefly}},
      {"addRows", {{8, 8}, addRows}},
      {"addRowsAtomically", {{8, 8}, addRows}},
      {"awaitMiddle", {{8}, setFlag}},
      {"storeAlike", {{8}, setFlag}},
      {"spareWarpIdles", {{8}, doNothing}},
      {"spareWarpStores", {{8}, doNothing}},
      {"raceAndSpin", {{8}, doNothing}},
      {"copyAcross", {{8}, doNothing}},
      {"scatter", {{8, 8}, doNothing}},
      {"stall", {{}, stall}},
      {"crash", {{}, crash}},
      {"crashOnZero",
       {{8}, [](Parameters p, unsigned, Word*) { return await(p, 0, nullptr) || crash(p, 0, nullptr); }}},
      {rewarp::block_hash::kKernel, {{8}, hashBlocks}},
      {rewarp::float_scan::kKernel, {{8}, scanFloats}},
      {rewarp::probe::kHarvestKernel, {{8, 8, 4}, harvestProbe}},
      // Some of tests/emulated/nans.cu.
      {"_Z4rootPKfPf", {{8, 8}, root}},
      {"_Z3addPKfPf", {{8, 8}, addFloats<false>}},
      {"_Z5totalPKfPf", {{8, 8}, addFloats<true>}},
      {"_Z4maskPfi", {{8, 4}, maskRows}},
      {"_Z7softmaxPKfPf", {{8, 8}, softmax}},
      // Those of kernels/gallery/missing_wait.cu, so that its frozen trace replays here.
      {"_Z7producePi", {{8}, produce}},
      {"_Z7consumePKiPi", {{8, 8}, consume}},
      {"_Z9otherWorkv", {{}, doNothing}},
  };
  const auto found = kernels->find(name);
  return found == kernels->end() ? nullptr : &found->second;
}

}  // namespace fake
