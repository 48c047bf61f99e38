#pragma once

#include <optional>

#include "replayer/report.h"

namespace rewarp {

struct ReplayContext {
  std::string trace;
  std::string schedule;  // its path, or empty if it was not saved
  std::optional<std::uint64_t> seed;
  std::string stopReason;
};

void printTextReport(const Report& report, const ReplayContext& context);
void printJsonReport(const Report& report, const ReplayContext& context);

}  // namespace rewarp
