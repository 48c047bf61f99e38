#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace rewarp {

// Says each stage of a long job as it begins, and again while it lasts. A thread does that, since a stage may be one
// long wait.
class StageReporter {
 public:
  StageReporter();

  // Such as "replaying up to operation 12".
  void begin(std::string stage);
  // Cheap enough for every step of a replay. 0 is for none.
  void reach(std::uint64_t operation) { operation_.store(operation, std::memory_order_relaxed); }

 private:
  using Clock = std::chrono::steady_clock;

  void remind(const std::stop_token& stop);

  std::atomic<std::uint64_t> operation_ = 0;
  std::mutex mutex_;  // guards the next two
  std::string stage_;
  Clock::time_point began_;
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace rewarp
