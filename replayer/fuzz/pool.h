#pragma once

#include "replayer/lab.h"
#include "replayer/worker.h"

namespace rewarp {

// Makes runs in worker processes. A worker serves run after run, until one leaves its GPU unusable or brings it down.
class Pool final : public Runs {
 public:
  // `tick` is called often while runs are under way, and may throw to give them up.
  Pool(std::string trace, const LabOptions& lab, std::size_t jobs, std::function<void()> tick = {});

  std::vector<Outcome> runAll(const std::vector<Trial>& trials) override;

 private:
  struct Seat {
    std::unique_ptr<Worker> worker;
    std::optional<std::size_t> trial;
    int clashes = 0;
  };

  void give(Seat& seat, Trial trial);
  // Nothing if the run goes on, or has been given to a new worker.
  std::optional<Outcome> collect(Seat& seat, const Trial& trial, bool readable);

  std::string trace_;
  LabOptions lab_;
  std::function<void()> tick_;
  std::vector<Seat> seats_;
};

// The first argument of a pool's worker.
constexpr const char* kPoolWorkerArgument = "--serve-runs";
[[noreturn]] void serveRuns();

}  // namespace rewarp
