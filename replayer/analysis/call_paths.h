#pragma once

#include <array>
#include <map>
#include <set>

#include "replayer/analysis/edit.h"
#include "replayer/core/program.h"

namespace rewarp {

// The program's own lines that lead to each call, and which of them answer for the order of two calls.
//
// A helper that launches on the stream it is given cannot know what must precede its work. So a race between two of its
// calls belongs to the function that made both. A helper that itself uses several streams does know, and a race between
// two of its lines belongs there, however many places call it.
class CallPaths {
 public:
  struct Frame {
    std::string function;
    SourceLine at;

    bool operator==(const Frame&) const = default;
  };
  // Innermost first. They are Python's where those were recorded. Empty without debug information.
  using Path = std::vector<Frame>;

  explicit CallPaths(const Program& program) : program_(program) {}

  const Path& of(VertexId id);
  // For each of the two, the index of the frame that answers for their order.
  std::array<std::size_t, 2> responsibleFrames(VertexId a, VertexId b);

 private:
  bool usesSeveralStreams(const Path& path, std::size_t depth);

  const Program& program_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Path> paths_;  // by the two sites
  std::map<const Path*, std::set<std::uint32_t>> streams_;         // filled on first use
};

bool passesThrough(const CallPaths::Path& path, const SourceLine& line);

// Such as "train.py:12". Empty if the line is not known.
std::string briefLine(const SourceLine& at);

}  // namespace rewarp
