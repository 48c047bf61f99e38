#pragma once

#include <future>

namespace rewarp {

template <class Future>
bool isRunning(const Future& job) {
  return job.valid() && job.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

}  // namespace rewarp
