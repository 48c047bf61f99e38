#pragma once

#include <string>
#include <vector>

#include "replayer/analysis/finding.h"

namespace rewarp {

// How far the CPU engine checked a launch of a trace that ran on a GPU.
struct LaunchCheck {
  std::string kernel;
  WorkKey launch{};
  std::uint64_t alike = 0;  // the launches that it stands for, itself included
  std::uint64_t blocks = 0;
  std::uint64_t blocksRun = 0;  // 0 if it was not handed over
  std::uint64_t orders = 0;     // of its threads
  std::string shortfall{};      // why it was not, or why those blocks did not get to their end
};

// How far a search went, so that no finding is not taken for more than it is.
struct Coverage {
  std::vector<std::string> levels;  // at which races were looked for
  std::uint64_t kernels = 0;
  std::uint64_t launches = 0;
  std::uint64_t kernelsWithFootprints = 0;
  std::uint64_t kernelsCheckedInside = 0;  // by the race detector, or by perturbing their threads
  std::uint64_t lostRuns = 0;              // that rewarp could not make; they are not among `Report::runs`
  std::vector<std::string> gaps;           // what was not checked, in words
  std::string ending;                      // why there were no more runs
  std::vector<LaunchCheck> handedOver;
};

// How a note starts that points at a hang which the run does not explain.
constexpr std::string_view kEndedInHang = "the recording ended in a hang";

// What one run, or a campaign of them, showed.
struct Report {
  std::string digest;
  std::uint64_t checked = 0;  // these three count outputs
  std::uint64_t differing = 0;
  std::uint64_t rounding = 0;
  std::uint64_t unchecked = 0;  // outputs that stand behind a collective whose values the run lacked
  OpId firstDiffering = 0;
  OpId unanswered = 0;  // the collective at which the run ended, since its other ranks never get there
  std::uint64_t steps = 0;
  std::uint64_t runs = 1;
  std::vector<Finding> suppressed;
  std::optional<bool> matched;  // after a search for the recorded outputs
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  Schedule schedule;  // of the one run
  Coverage coverage;

  // A run's hang or fault is its last finding.
  bool endsIn(FindingKind kind) const { return !findings.empty() && findings.back().kind() == kind; }
};

}  // namespace rewarp
