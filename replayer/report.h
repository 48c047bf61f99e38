#pragma once

#include <string>
#include <vector>

#include "replayer/schedule/schedule.h"

namespace rewarp {

// The file and line are those of a host call or of a kernel's thread, and empty without debug information.
struct Site {
  OpId operation = 0;
  std::string kernel;
  std::string file;
  std::uint32_t line = 0;
  std::string description;
};

struct Finding {
  std::string kind;
  std::string certainty = "confirmed";
  std::string summary;
  std::vector<Site> sites;
};

struct Report {
  std::string digest;
  std::uint64_t checked = 0;
  std::uint64_t differing = 0;
  std::uint64_t rounding = 0;
  std::uint64_t steps = 0;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  Schedule schedule;  // that shows the findings again
};

}  // namespace rewarp
