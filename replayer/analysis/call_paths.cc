#include "replayer/analysis/call_paths.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/model/user_frames.h"

namespace rewarp {
namespace {

using Path = CallPaths::Path;

bool areInOneFunction(const CallPaths::Frame& a, const CallPaths::Frame& b) {
  return a.function == b.function && a.at.file == b.at.file;
}

bool haveSameCallers(const Path& a, std::size_t inA, const Path& b, std::size_t inB) {
  return std::ranges::equal(std::span(a).subspan(inA + 1), std::span(b).subspan(inB + 1));
}

}  // namespace

const Path& CallPaths::of(VertexId id) {
  const Operation::Reader op = program_.vertex(id).op->get();
  const auto [entry, isNew] = paths_.try_emplace({op.getSite(), op.getPythonSite()});
  if (!isNew) return entry->second;
  const TraceReader& trace = program_.trace();
  for (const auto frame : userFrames(trace.site(op.getSite()), trace.site(op.getPythonSite())))
    entry->second.push_back({text(frame.getFunction()), {text(frame.getFile()), frame.getLine()}});
  return entry->second;
}

// Whether that function does, when it is called from there.
bool CallPaths::usesSeveralStreams(const Path& path, std::size_t depth) {
  if (streams_.empty()) {
    for (VertexId id = 0; id < program_.size(); ++id) {
      const Vertex& vertex = program_.vertex(id);
      if (vertex.point == Point::Start && !vertex.isHostWrite()) streams_[&of(id)].insert(vertex.op->get().getStream());
    }
  }
  const std::size_t callers = path.size() - depth - 1;
  std::set<std::uint32_t> used;
  for (const auto& [other, streams] : streams_) {
    if (other->size() <= callers) continue;
    const std::size_t there = other->size() - callers - 1;
    if (!areInOneFunction(path[depth], (*other)[there]) || !haveSameCallers(path, depth, *other, there)) continue;
    used.insert(streams.begin(), streams.end());
    if (used.size() > 1) return true;
  }
  return false;
}

std::array<std::size_t, 2> CallPaths::responsibleFrames(VertexId a, VertexId b) {
  const Path& one = of(a);
  const Path& other = of(b);
  if (&one == &other || program_.vertex(a).isHostWrite() || program_.vertex(b).isHostWrite()) return {};
  for (std::size_t i = 0; i < one.size(); ++i) {
    for (std::size_t j = 0; j < other.size(); ++j) {
      if (!areInOneFunction(one[i], other[j]) || one[i].at.line == other[j].at.line) continue;
      if (haveSameCallers(one, i, other, j) || usesSeveralStreams(one, i) || usesSeveralStreams(other, j))
        return {i, j};
    }
  }
  return {};
}

bool passesThrough(const Path& path, const SourceLine& line) {
  return std::ranges::any_of(path, [&](const auto& frame) { return frame.at.line == line.line && frame.at == line; });
}

std::string briefLine(const SourceLine& at) {
  return at.file.empty() ? "" : fmt::format("{}:{}", at.file.substr(at.file.rfind('/') + 1), at.line);
}

}  // namespace rewarp
