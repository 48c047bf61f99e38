#pragma once

#include "replayer/debug/accesses.h"
#include "replayer/job/contributions.h"
#include "tools/cli/jobs/job_setup.h"

namespace rewarp::debug {

// Why the replay stands where it does, for a front end that shows that in its own way.
struct StopCause {
  enum class Kind : std::uint8_t { Step, Breakpoint, Watchpoint, Start, End, Finding, Jump };

  Kind kind{};
  std::vector<std::uint64_t> breakpoints{};  // the numbers of those that were hit
};

// What the user has set up, and the commands that move the replay. Each prints its result, or throws Error.
class Session {
 public:
  using Output = std::function<void(std::string_view line)>;

  // Each is called when it is first needed, so that the prompt need not wait for it. A history is of the rank
  // that is chosen when it is made.
  Session(std::function<History()> makeHistory, std::function<std::optional<Finding>()> examine,
          std::function<ChosenRank&()> rank, Output output)
      : makeHistory_(std::move(makeHistory)),
        examine_(std::move(examine)),
        rank_(std::move(rank)),
        output_(std::move(output)) {}

  void print(std::string_view line) const { output_(line); }
  // For an editor, which shows itself where the replay has stopped, and turns to the thread that caused it.
  void leaveStopsToEditor() { hasEditor_ = true; }
  // Whether a command has moved the replay or the focus since the last stop was taken.
  bool hasNewStop() const { return stop_.has_value(); }
  std::optional<StopCause> takeStop() { return std::exchange(stop_, std::nullopt); }
  const Selection& view() const { return view_; }
  void select(const std::optional<GpuThread>& thread, std::optional<std::uint32_t> level);
  // Null unless a command has looked for it.
  const Finding* knownFinding() const { return finding_ ? &*finding_ : nullptr; }
  const std::vector<AccessPoint>& accessesOfRace() const { return accesses_; }

  // Prints the replay server's answer.
  void show(Query::Kind kind, const std::string& argument = {}, const std::string& format = {});
  void showStop(const std::string& format = {});

  void addBreakpoint(Query::Kind kind, const std::string& argument, bool once = false);
  // One that a query has planned. Returns its number.
  std::uint64_t keepBreakpoint(Breakpoint breakpoint, bool once = false);
  bool hasBreakpoint(std::uint64_t number) const { return breakpoints_.contains(number); }
  void forgetBreakpoint(std::uint64_t number) { breakpoints_.erase(number); }
  void deleteBreakpoints(const std::string& numbers);
  void listBreakpoints() const;
  void addDisplay(const std::string& argument, const std::string& format);
  void deleteDisplays() { displays_.clear(); }

  void restart();
  void proceed(bool backwards);

  void step(Step step, std::uint64_t count);
  void runUntil(const std::string& argument);
  void goTo(const std::string& argument);
  void whoWrote(const std::string& argument);
  void goToRank(const std::string& argument);
  void focus(const std::string& argument);

  void startAtFinding();
  void goToAccess(std::size_t index);
  void showFinding();

  History& history();

 private:
  struct UserBreakpoint {
    Breakpoint breakpoint;
    bool once = false;
  };

  Answer ask(Query query);
  // Runs to one of a command's own breakpoints. False if one of the user's, or an end of the replay, comes first.
  bool move(std::vector<Breakpoint> own, bool backwards);
  void reportHit(const Hit& hit);
  void reportEnd();
  void printLines(const std::vector<std::string>& lines) const;
  const std::optional<Finding>& finding();
  void goToSite(const Site& site);
  void findWriter(const Breakpoint& watched);
  void followContribution(const Contribution& contribution, Breakpoint watched);
  void noteNewRank();
  void seekTo(Moment moment, const std::optional<GpuThread>& thread);

  std::function<History()> makeHistory_;
  std::optional<History> history_;
  std::function<std::optional<Finding>()> examine_;  // until it has run
  std::function<ChosenRank&()> rank_;
  Output output_;
  bool hasEditor_ = false;
  std::optional<StopCause> stop_;
  // Of the reduction that `whoWrote` came to last.
  std::vector<Contribution> contributions_;
  Breakpoint reduced_;
  std::optional<Finding> finding_;
  std::vector<AccessPoint> accesses_;
  Selection view_;
  std::optional<GpuThread> cause_;  // of the last stop
  std::map<std::uint64_t, UserBreakpoint> breakpoints_;
  std::uint64_t lastNumber_ = 0;
  std::vector<Query> displays_;
  std::string listFrom_;
};

}  // namespace rewarp::debug
