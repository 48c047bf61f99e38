#pragma once

#include "tools/cli/dap/messages.h"
#include "tools/cli/debugger/target.h"

namespace rewarp::dap {

// What a `launch` request asks for. Its arguments become the flags of `rewarp debug`, so both mean the same.
struct Launch {
  // Members that it does not know are the editor's own.
  explicit Launch(const Members& arguments);

  // Enters the folder, and checks the flags and files.
  std::unique_ptr<debug::Target> open() const;

  std::vector<std::string> words;
  std::string folder;
  bool stopsOnEntry = false;
};

}  // namespace rewarp::dap
