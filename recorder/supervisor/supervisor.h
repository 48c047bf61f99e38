#pragma once

#include "recorder/supervisor/session.h"

namespace rewarp {

struct RecordRequest {
  std::vector<std::string> command;
  std::string output;
  std::string library;                 // the one to inject
  std::vector<std::string> preloaded;  // the libraries that watch threads and hook the driver, if they are wanted
  RecordingOptions options;
  bool emulated = false;          // `library` is then the emulated driver
  int saveSignal = 0;             // saves a copy of each trace, and is not passed on
  bool yieldsPipes = false;       // the caller has no more use for its input and output
  bool needsDeviceOrder = false;  // the user asked for it, so nothing is recorded without
};

// Runs the command and records each of its processes that uses CUDA. Returns the status for `rewarp record`.
int record(const RecordRequest& request, const Session::Report& report);

}  // namespace rewarp
