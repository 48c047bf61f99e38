#pragma once

#include <filesystem>

#include "replayer/job/job_traces.h"

namespace rewarp {

// A job as it is replayed: with a joint trace in place of each group of processes that share memory or events.
class RunnableJob {
 public:
  // `folder` is asked only if there is such a group. One that cannot be joined stays as it is, and gets a note.
  RunnableJob(const JobTraces& recorded, TraceStart preferred, const std::function<std::filesystem::path()>& folder);

  const JobTraces& recorded() const { return *recorded_; }
  const JobTraces& traces() const { return joined_ ? *joined_ : *recorded_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  const JobTraces* recorded_;
  std::optional<JobTraces> joined_;
  std::vector<std::string> notes_;
};

}  // namespace rewarp
