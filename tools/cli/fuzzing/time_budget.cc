#include "tools/cli/fuzzing/time_budget.h"

#include <fmt/core.h>

#include <csignal>

#include "format/base/stop_signals.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

constexpr std::chrono::seconds kShortestPause{2};

volatile std::sig_atomic_t interrupted = 0;
volatile std::sig_atomic_t hasHadSigint = 0;

void noteInterruption(int signal) {
  if (signal == SIGINT && hasHadSigint != 0) tidyAndDieOf(signal);
  if (signal == SIGINT) hasHadSigint = 1;
  interrupted = 1;
}

}  // namespace

void TimeBudget::start(std::optional<std::chrono::nanoseconds> limit) {
  limit_ = limit;
  began_ = Clock::now();
  shown_ = began_;
  struct sigaction action{};
  action.sa_handler = noteInterruption;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // unless under nohup
  sigaction(SIGINT, &action, nullptr);
}

void TimeBudget::tick(const std::function<std::string()>& progress) {
  const Clock::time_point now = Clock::now();
  if (interrupted != 0) throw Spent{"it was interrupted"};
  if (limit_ && now - began_ >= *limit_) throw Spent{fmt::format("its {} s are over", formatSeconds(*limit_))};
  // Ever more seldom, so that a night's log stays short. A large trace's races take long to merge for a report.
  if (now - shown_ < std::max<Clock::duration>({kShortestPause, (now - began_) / 20, 20 * cost_})) return;
  shown_ = now;
  say(fmt::format("{} after {} s", progress(), std::chrono::duration_cast<std::chrono::seconds>(now - began_).count()));
  cost_ = Clock::now() - now;
}

}  // namespace rewarp
