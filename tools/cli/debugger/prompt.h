// Where commands come from. Both may throw Quit.
#pragma once

#include <istream>

#include "tools/cli/debugger/commands.h"

namespace rewarp::debug {

// A script ends at an error. Other input goes on, as if it were typed. `status` gets that of the first error.
void runLines(Session& session, std::istream& input, const std::string& name, bool isScript, int& status,
              std::size_t firstLine = 1);
// With line editing, until the user quits. Errors do not count.
void runInteractively(Session& session);

}  // namespace rewarp::debug
