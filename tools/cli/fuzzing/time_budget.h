#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace rewarp {

// Ends a long search when its time is up or the user interrupts it, and shows progress meanwhile.
class TimeBudget {
 public:
  struct Spent {
    std::string reason;
  };

  // Takes over SIGINT and SIGTERM. A second SIGINT ends the process at once. SIGTERM often comes twice: from a batch
  // system, and from the script that passes it on.
  void start(std::optional<std::chrono::nanoseconds> limit);

  // To be called often. Throws Spent.
  void tick(const std::function<std::string()>& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<std::chrono::nanoseconds> limit_;
  Clock::time_point began_;
  Clock::time_point shown_;
  Clock::duration cost_{};  // of the last progress
};

}  // namespace rewarp
