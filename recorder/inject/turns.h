#pragma once

#include "recorder/inject/handles.h"

namespace rewarp {

// Work is committed when its call returns, and two threads may return in another order than the driver queued their
// work. So calls whose order matters take turns: those on one stream or event, and on the legacy and a blocking stream.
// A call may block in the driver until another thread acts, so every turn runs out.
class Turns {
 public:
  static constexpr std::chrono::milliseconds kLongest{250};

  // At entry of a call that queues work. Answers as Handles::stream does.
  std::optional<Handles::Stream> take(Call& call, CUstream handle, CUevent event = nullptr);
  // The work is committed already, and the call will now wait for the device.
  void shorten(Call& call);
  void end(Call& call);

 private:
  struct Turn {
    std::uint32_t thread = 0;
    Handles::Stream stream;
    CUevent event = nullptr;
    std::chrono::steady_clock::time_point until;

    bool excludes(const Turn& other) const;
  };

  void wakeWaiters(Call& call);

  std::vector<Turn> taken_;
  std::uint64_t changes_ = 0;
};

}  // namespace rewarp
