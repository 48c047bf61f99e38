#pragma once

#include <stdexcept>

#include "replayer/program.h"

namespace rewarp {

// The replayed work did something illegal. The engine is of no more use.
class DeviceFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Does what a program's vertices say, in the order that the runner gives them. Any call may throw DeviceFault.
class Engine {
 public:
  enum class State : std::uint8_t {
    Done,
    Running,
    Blocked,  // cannot end until something else has run
  };

  virtual ~Engine() = default;
  // Only a choice may still be running when this returns.
  virtual void start(VertexId id) = 0;
  virtual State poll(VertexId id) = 0;
};

}  // namespace rewarp
