#pragma once

#include <filesystem>
#include <list>

#include "replayer/fuzz/campaign.h"

namespace rewarp {

// Records a program again and again under `--chaos`. A run that fails keeps its folder, with its trace and its output.
class LiveRuns {
 public:
  struct Request {
    std::vector<std::string> command;
    std::vector<std::string> recordFlags;
    std::filesystem::path out;
    std::size_t jobs = 1;
    std::chrono::seconds longestRun{};
  };
  struct Failure {
    std::string trace;
    int status = 0;
    std::uint64_t run = 0;
    bool timedOut = false;
  };

  explicit LiveRuns(Request request) : request_(std::move(request)) {}
  LiveRuns(const LiveRuns&) = delete;
  ~LiveRuns() { abandon(); }

  // `tick` is called often, and may throw to stop.
  void run(const CampaignOptions& options, const std::function<void()>& tick);

  std::uint64_t finished = 0;
  std::vector<Failure> failures;

 private:
  struct Running {
    pid_t pid = 0;
    std::uint64_t number = 0;
    std::filesystem::path folder;
    std::chrono::steady_clock::time_point deadline;
    bool warned = false;
  };

  void start(std::uint64_t number, std::uint64_t seed);
  bool reap(Running& run);
  void abandon();

  Request request_;
  std::list<Running> running_;
};

}  // namespace rewarp
