#pragma once

#include "format/base/message.h"

namespace rewarp {

// One thread's frames in an interpreter, such as Python, that the program runs in. A frontend provides it.
class InterpreterStack {
 public:
  virtual ~InterpreterStack() = default;
  // Reads them. The answer is equal for equal frames, and 0 if there are none.
  virtual std::uint64_t read() = 0;
  // Those that were read last.
  virtual void describe(schema::Note::Builder note) const = 0;

  bool needsDeepNativeStack = false;  // what explains the thread's calls lies far up there
};

}  // namespace rewarp
