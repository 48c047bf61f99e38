#pragma once

#include "recorder/supervisor/supervisor.h"

namespace rewarp {

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

// Throws Status::RecorderFailed if the environment has a tool that the recording could not work beside.
void requireNoRival(const RecordRequest& request);
// Sets the variables by which the program, and all that it starts, will load the recorder.
void prepareEnvironment(const RecordRequest& request, const std::string& socketName);

}  // namespace rewarp
