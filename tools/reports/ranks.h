#pragma once

#include <string>
#include <vector>

namespace rewarp {

// Where each process of a job stopped, side by side, and then in full. The lines are safe to print.
std::vector<std::string> reportRanks(const std::vector<std::string>& traces);

}  // namespace rewarp
