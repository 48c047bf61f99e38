#include "replayer/engines/common/hash_jobs.h"

#include "format/base/hash.h"

namespace rewarp {
namespace {

// Small enough for a tensor of a few MiB to keep many multiprocessors busy.
constexpr std::uint64_t kBytesOfHashJob = 256 * kKiB;

void digestBytes(ByteView bytes, block_hash::Job& job) {
  block_hash::Sum sum;
  const std::uint8_t* at = bytes.data();
  const std::size_t whole = bytes.size() / 16;
  for (std::size_t index = 0; index < whole; ++index, at += 16)
    sum.add(index, loadUnaligned<std::uint64_t>(at), loadUnaligned<std::uint64_t>(at + 8));
  if (bytes.size() % 16 != 0) sum.addBytes(whole, bytes.data(), bytes.size());
  std::ranges::copy(sum.halves, job.digest);
}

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
  Bytes bytes(job.size);
  memory.save(Range::sized(job.address, job.size), bytes);
  digestBytes(bytes, job);
}

std::uint64_t hashAsMemory(ByteView bytes) {
  const Range all{0, bytes.size()};
  const auto run = [&](std::span<block_hash::Job> jobs) {
    for (block_hash::Job& job : jobs) digestBytes(bytes.subspan(job.address, job.size), job);
  };
  return hashInJobs({&all, 1}, run).front();
}

}  // namespace rewarp
