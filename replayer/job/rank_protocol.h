// What the coordinator of a job and the worker of a rank send each other. Both are the same build.
//
// The worker first gets its Job, and then the path for its rank's trace, which may be empty. After that it speaks: each
// message starts with a RankRequest. Only Collect and AwaitAny are answered, with a RankAnswer in front.
#pragma once

#include "format/model/order_graph.h"

namespace rewarp {

// The first argument of a rank's worker.
constexpr const char* kRankWorkerArgument = "--serve-rank";

struct RankRequest {
  enum class Kind : std::uint32_t {  // NOLINT(performance-enum-size): leaves no padding
    Post,                            // then a Posting
    Collect,
    AwaitAny,  // then more vertices
    Done,      // then a JobResult
  };

  Kind kind{};
  VertexId work = 0;
};

// `Ready` for a Collect is followed by what was received.
enum class RankAnswer : std::uint8_t { Blocked, Ready };

template <class Head>
Bytes messageOf(const Head& head, ByteView rest = {}) {
  Bytes message;
  append(message, bytesOf(head));
  append(message, rest);
  return message;
}

}  // namespace rewarp
