// The traces that a verb is given.
#pragma once

#include <string>
#include <vector>

namespace rewarp {

// Whether they are more than one file.
bool namesSeveral(const std::vector<std::string>& given);
// Each folder stands for its .rwt files. Throws Status::Usage for one that has none.
std::vector<std::string> listTraces(const std::vector<std::string>& given);

}  // namespace rewarp
