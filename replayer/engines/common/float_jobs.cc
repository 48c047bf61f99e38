#include "replayer/engines/common/float_jobs.h"

namespace rewarp {
namespace {

unsigned exponentBitsOf(ElementType type) {
  switch (type) {
    case ElementType::FLOAT8E4M3:
      return 4;
    case ElementType::FLOAT8E5M2:
    case ElementType::FLOAT16:
      return 5;
    case ElementType::BFLOAT16:
    case ElementType::FLOAT32:
      return 8;
    case ElementType::FLOAT64:
      return 11;
    default:
      throw std::logic_error("a scan of elements that are no floats");
  }
}

// With no address yet.
float_scan::Job jobFor(const Floats& floats, std::optional<StandIn> standIn) {
  const std::uint32_t size = sizeOf(floats.type);
  const unsigned exponentBits = exponentBitsOf(floats.type);
  const unsigned fractionBits = size * 8 - 1 - exponentBits;
  const std::uint64_t sign = std::uint64_t{1} << (size * 8 - 1);
  const std::uint64_t topExponent = (std::uint64_t{1} << exponentBits) - 1;
  const bool hasInfinity = floats.type != ElementType::FLOAT8E4M3;
  float_scan::Job job{};
  job.format = {sign, hasInfinity ? topExponent << fractionBits : sign - 1, size, hasInfinity};
  job.replaced = standIn ? floats.classes : 0;
  job.standIn = standIn == StandIn::Half ? (topExponent / 2 - 1) << fractionBits : 0;
  return job;
}

// The jobs of one scan come by rising address.
void addTally(FloatScan& scan, const float_scan::Job& job, ElementType type) {
  const float_scan::Tally& tally = job.tally;
  for (unsigned one = 0; one < float_scan::kFinite; ++one) {
    if (tally.counts[one] == 0) continue;
    FloatScan::OfClass& sum = scan.nonFinite.at(one);
    if (sum.count == 0) sum.first = job.address + tally.firsts[one];
    sum.last = job.address + tally.lasts[one];
    sum.count += tally.counts[one];
  }
  if (tally.least > tally.greatest) return;
  const std::uint64_t least = job.format.bitsOf(tally.least);
  const std::uint64_t greatest = job.format.bitsOf(tally.greatest);
  scan.least = std::min(scan.least, valueOf(type, bytesOf(least).data()));
  scan.greatest = std::max(scan.greatest, valueOf(type, bytesOf(greatest).data()));
}

}  // namespace

std::vector<FloatScan> scanInJobs(std::span<const Floats> all, std::optional<StandIn> standIn,
                                  const RunFloatJobs& run) {
  std::vector<float_scan::Job> jobs;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < all.size(); ++i) {
    float_scan::Job job = jobFor(all[i], standIn);
    for (const Range range : all[i].bytes.ranges()) {
      // A GPU would fault on a misaligned element.
      if (range.begin % job.format.size != 0) continue;
      for (job.address = range.begin; job.address < range.end; job.address += job.size) {
        job.size = std::min<std::uint64_t>(range.end - job.address, float_scan::kBytesOfJob);
        jobs.push_back(job);
        owners.push_back(i);
      }
    }
  }
  run(jobs);
  std::vector<FloatScan> scans(all.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) addTally(scans[owners[i]], jobs[i], all[owners[i]].type);
  return scans;
}

void runFloatJobOnHost(MemoryView& memory, float_scan::Job& job) {
  const Range range = Range::sized(job.address, job.size);
  Bytes bytes(job.size);
  memory.save(range, bytes);
  job.tally = float_scan::tallyOf(job, bytes.data(), 0, 1);
  if (job.replaced != 0) memory.restore(range, bytes);
}

}  // namespace rewarp
