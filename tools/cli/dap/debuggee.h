#pragma once

#include "tools/cli/dap/inspector.h"
#include "tools/cli/dap/launch.h"

namespace rewarp::dap {

// All that lasts from a launch until the next restart.
struct Debuggee {
  // Starts the replay, so that a trace that cannot run fails here.
  Debuggee(const Launch& launch, const Client& client, debug::Session::Output output,
           const std::function<bool()>& wantsPause)
      : target(launch.open()),
        session(target->makeSession(std::move(output), wantsPause)),
        paths(target->sourceFolders()),
        inspector(session, paths, client) {
    session.leaveStopsToEditor();
    session.history().now();
  }

  std::unique_ptr<debug::Target> target;
  debug::Session session;
  SourcePaths paths;
  Inspector inspector;
};

}  // namespace rewarp::dap
