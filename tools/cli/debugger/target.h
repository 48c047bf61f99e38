#pragma once

#include "tools/cli/common/engine_flags.h"
#include "tools/cli/debugger/session.h"

namespace rewarp::debug {

// What is debugged: a trace or one rank of a job, in one order, on one engine. The prompt and an editor choose it by
// the same flags.
class Target {
 public:
  void declare(Arguments& arguments);
  // Refuses bad flags and files. It comes before a session.
  void check();
  // This object must outlive it. `wantsPause` is as for a History.
  Session makeSession(Session::Output output, const std::function<bool()>& wantsPause = {});

  bool startsAtFinding() const { return schedule_ && !fromStart_; }
  const std::vector<std::string>& sourceFolders() const { return sources_; }

 private:
  ChosenRank& chosen();
  bool isOfJob() const;
  std::string tracePath();
  std::optional<Finding> findingOfRanks();
  std::optional<Finding> findFinding();
  EngineKind engine();
  Job job();

  std::vector<std::string> traces_;
  std::optional<std::uint64_t> rank_;
  EngineFlags flags_;
  std::optional<std::string> schedule_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::uint64_t> checkpoints_;
  std::vector<std::string> sources_;
  bool fromStart_ = false;

  std::optional<ChosenRank> chosen_;
  std::string firstTrace_;
  RunRequest request_;
  std::optional<EngineKind> engine_;
};

}  // namespace rewarp::debug
