#pragma once

#include "replayer/job/rank_log.h"

namespace rewarp {

// The traces of one run of a job: those that are joined by the keys of their communicators, or of what they share.
class JobTraces {
 public:
  struct Member {
    const RankLog* log = nullptr;  // null if its trace is missing
    const SideLog* calls = nullptr;
  };

  JobTraces(std::vector<RankLog> logs, std::shared_ptr<const CallPool> pool);
  JobTraces(const JobTraces&) = delete;
  JobTraces(JobTraces&&) = default;
  JobTraces& operator=(JobTraces&&) = default;

  // By rank.
  const std::vector<RankLog>& logs() const { return logs_; }
  const CallPool& pool() const { return *pool_; }
  // That of each of its communicators, and those that have had a message.
  const std::set<Channel>& channels() const { return channels_; }
  std::uint32_t sidesOf(const Channel& channel) const;
  Member member(const Side& side) const;
  bool hasCommunicators() const { return !channels_.empty(); }

  // Such as "rank 3" or "ranks 0-2, 5". They are the job's ranks where those are known, and not the communicator's.
  std::string nameOf(const std::vector<Side>& sides) const;
  // Those that others have calls with, and whose traces are not here. Empty if there are none.
  std::string nameMissing() const;
  // For each log, so that all start at one cut. Empty if there is none.
  std::vector<TraceStart> chooseStarts(TraceStart preferred) const;

 private:
  struct Membership {
    std::uint32_t size = 0;
    std::map<std::uint32_t, const RankLog*> logs;  // by rank
  };

  std::vector<TraceStart> startsFrom(TraceStart first, TraceStart preferred) const;

  std::vector<RankLog> logs_;
  std::shared_ptr<const CallPool> pool_;
  std::map<std::uint64_t, Membership> communicators_;
  std::set<Channel> channels_;
};

struct SortedTraces {
  std::vector<JobTraces> jobs;     // a trace with no peers is one by itself
  std::vector<std::string> notes;  // on those that are left out
};

// Reads them on all cores. One that cannot be read is left out if it may be a rank of a job that the others form, and
// else throws. Also throws Status::Usage for two runs whose keys are the same.
SortedTraces sortIntoJobs(const std::vector<std::string>& traces);

// For traces that are known to be of one.
JobTraces readJob(const std::vector<std::string>& traces);

// Such as "0-2, 5".
std::string formatRanks(const std::vector<const RankLog*>& logs);
// With "rank" or "ranks" in front.
std::string nameRanks(const std::vector<const RankLog*>& logs);

}  // namespace rewarp
