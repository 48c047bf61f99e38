#include "replayer/engines/common/hash_jobs.h"

#include "format/base/hash.h"

namespace rewarp {
namespace {

// Small enough for a tensor of a few MiB to keep many multiprocessors busy.
constexpr std::uint64_t kBytesOfHashJob = 256 * kKiB;

}  // namespace

std::vector<std::uint64_t> hashInJobs(std::span<const Range> ranges,
                                      const std::function<void(std::span<block_hash::Job>)>& run) {
  std::vector<block_hash::Job> jobs;
  for (const Range range : ranges) {
    for (std::uint64_t at = range.begin; at < range.end; at += kBytesOfHashJob)
      jobs.push_back({at, static_cast<std::uint32_t>(std::min(range.end - at, kBytesOfHashJob)), 0, {}});
  }
  run(jobs);
  std::vector<std::uint64_t> hashes;
  auto job = jobs.begin();
  for (const Range range : ranges) {
    std::uint64_t& hash = hashes.emplace_back();
    for (std::uint64_t at = range.begin; at < range.end; at += kBytesOfHashJob, ++job)
      hash = drawFrom(hash, job->size, job->digest[0], job->digest[1]);
  }
  return hashes;
}

void runHashJobOnHost(MemoryView& memory, block_hash::Job& job) {
  std::vector<std::uint64_t> words((job.size + 15) / 16 * 2);
  memory.save(Range::sized(job.address, job.size), {reinterpret_cast<std::uint8_t*>(words.data()), job.size});
  block_hash::Sum sum;
  for (std::size_t index = 0; index < words.size() / 2; ++index) sum.add(index, words[2 * index], words[2 * index + 1]);
  std::ranges::copy(sum.halves, job.digest);
}

}  // namespace rewarp
