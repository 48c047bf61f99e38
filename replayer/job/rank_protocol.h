// What the coordinator of a job and the worker of a rank send each other. Both are the same build.
//
// The worker first gets its Job, and then the path for its rank's trace, which may be empty. After that it speaks: each
// message starts with a RankRequest. Join, Collect and AwaitAny are answered, with a RankAnswer in front.
//
// Park is no last answer. The worker moves its memory off the card, says Parked, and waits on. If its kernels do not
// end, it goes on as if it had been told Blocked.
#pragma once

#include "format/model/order_graph.h"

namespace rewarp {

// The first argument of a rank's worker.
constexpr const char* kRankWorkerArgument = "--serve-rank";

struct RankRequest {
  enum class Kind : std::uint32_t {  // NOLINT(performance-enum-size): leaves no padding
    Join,                            // first of all, on a GPU; then a CardRoom
    Post,                            // then a Posting
    Parked,
    Collect,
    AwaitAny,  // then more vertices
    Done,      // then a JobResult
  };

  Kind kind{};
  VertexId work = 0;
};

// `Ready` for a Collect is followed by what was received, and so is `Drifting`: see `Exchange::drifts`.
enum class RankAnswer : std::uint8_t { Blocked, Ready, Drifting, Park };

template <class Head>
Bytes messageOf(const Head& head, ByteView rest = {}) {
  Bytes message;
  append(message, bytesOf(head));
  append(message, rest);
  return message;
}

}  // namespace rewarp
