#pragma once

#include <array>
#include <filesystem>
#include <list>

#include "replayer/fuzz/campaign.h"

namespace rewarp {

// Records a program again and again under `--chaos`. A run that fails keeps its folder, with its trace and its output,
// and so does the first that passes.
class LiveRuns {
 public:
  struct Request {
    std::vector<std::string> command;
    std::vector<std::string> recordFlags;
    std::filesystem::path out;
    std::size_t jobs = 1;
    Duration longestRun{};
    std::vector<std::string> gpus{};  // a CUDA_VISIBLE_DEVICES for each job, or none
    std::function<void(std::uint64_t run, std::uint64_t seed, int status)> onRun{};
  };

  LiveRuns(Request request, LiveCampaignState state) : request_(std::move(request)), state_(std::move(state)) {}
  LiveRuns(const LiveRuns&) = delete;
  ~LiveRuns() { abandon(); }

  // `tick` is called often, and may throw to stop.
  void run(const CampaignOptions& options, const std::function<void()>& tick);
  const LiveCampaignState& state() const { return state_; }

 private:
  struct Running {
    pid_t pid = 0;
    std::uint64_t number = 0;
    std::uint64_t seed = 0;
    std::size_t job = 0;
    std::filesystem::path folder;
    std::chrono::steady_clock::time_point deadline;
    std::array<Descriptor, 2> leash;  // closing it kills the run's processes
    bool warned = false;
    int status = 0;  // once `pid` is 0
  };

  void start(std::uint64_t number, std::uint64_t seed);
  bool reap(Running& run);
  void abandon();

  Request request_;
  LiveCampaignState state_;
  std::list<Running> running_;
};

}  // namespace rewarp
