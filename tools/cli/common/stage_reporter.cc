#include "tools/cli/common/stage_reporter.h"

#include <fmt/core.h>

#include "tools/reports/console.h"

namespace rewarp {
namespace {

constexpr std::chrono::seconds kFirstReminder{2};
// Reminders come ever more seldom, so that a log stays short.
constexpr int kAgePerPause = 5;

}  // namespace

StageReporter::StageReporter() : thread_([this](const std::stop_token& stop) { remind(stop); }) {}

void StageReporter::begin(std::string stage) {
  const std::lock_guard lock(mutex_);
  say(stage);
  stage_ = std::move(stage);
  began_ = Clock::now();
  operation_ = 0;
  changed_.notify_one();
}

void StageReporter::remind(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return !stage_.empty(); });
  while (!stop.stop_requested()) {
    const Clock::time_point began = began_;
    const Clock::duration pause = std::max<Clock::duration>(kFirstReminder, (Clock::now() - began) / kAgePerPause);
    if (changed_.wait_for(lock, stop, pause, [&] { return began_ != began; }) || stop.stop_requested()) continue;
    const std::uint64_t operation = operation_;
    say(fmt::format("still {} after {} s{}", stage_,
                    std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - began).count(),
                    operation == 0 ? "" : fmt::format(", now at operation {}", operation)));
  }
}

}  // namespace rewarp
