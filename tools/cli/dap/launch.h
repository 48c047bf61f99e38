#pragma once

#include "tools/cli/dap/messages.h"
#include "tools/cli/debugger/target.h"

namespace rewarp::dap {

// What a `launch` request asks for. Its arguments become the flags of `rewarp debug`, so both mean the same.
struct Launch {
  // Members that it does not know are the editor's own.
  explicit Launch(const Members& arguments);

  // Checks the flags and files. Relative paths start from the current folder, which should be `folder`.
  std::unique_ptr<debug::Target> open() const;

  std::vector<std::string> words;
  std::string folder;
  bool stopsOnEntry = false;
};

}  // namespace rewarp::dap
