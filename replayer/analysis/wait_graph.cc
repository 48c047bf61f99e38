#include "replayer/analysis/wait_graph.h"

#include <fmt/format.h>

#include <filesystem>

#include "format/base/words.h"
#include "format/model/endings.h"

namespace rewarp {
namespace {

std::string labelOfThread(schema::Ending::ThreadStop::Reader thread) {
  const std::string name = thread.getThread() != 0 ? fmt::format("host thread {}", thread.getThread())
                                                   : fmt::format("OS thread {}", thread.getOsId());
  if (thread.hasCall()) return fmt::format("{}, in {}", name, text(thread.getCall()));
  return thread.getCallback() != 0 ? name + ", in a host callback" : name;
}

std::string labelOfStream(schema::Ending::Reader ending, std::uint32_t id) {
  for (const auto stream : ending.getStreams()) {
    if (stream.getStream() == id) return fmt::format("stream {}: {}", id, describeFirstWork(stream));
  }
  return fmt::format("stream {}", id);
}

std::string labelOfVertex(const Program& program, VertexId id) {
  const Operation::Reader op = program.vertex(id).op->get();
  if (program.vertex(id).point == Point::Submit)
    return fmt::format("host thread {}, in {}", op.getThread(), program.trace().callName(op.getCall()));
  return fmt::format("stream {}: {}", op.getStream(), program.describe(id));
}

std::string labelOfGpuThread(const ThreadSite& thread) {
  ThreadSite brief = thread;
  brief.file = std::filesystem::path(thread.file).filename();
  return brief.describe();
}

std::string labelOfGroup(const Program& program, const StuckGroup& group) {
  if (!group.first) return labelOfVertex(program, group.work);
  const std::string doing = describe(group.doing);
  if (group.threads == 1) return fmt::format("{}: {}", doing, labelOfGpuThread(*group.first));
  return fmt::format("{}: {}, such as {}", doing, counted(group.threads, "thread"), labelOfGpuThread(*group.first));
}

std::string labelOfWord(const StuckGroup& group, const Word& word) {
  const std::string place = word.shared
                                ? fmt::format("byte {} of the shared memory of block {}", word.address, word.block)
                                : fmt::format("the word at {:#x}", word.address);
  const bool isNumber = group.value && group.doing != StuckGroup::Doing::AwaitsPhase;
  return isNumber ? fmt::format("{}, which holds {}", place, *group.value) : place;
}

void addGroups(const Program& program, const Run& run, std::size_t shownGroups, std::vector<WaitEdge>& edges) {
  const std::vector<StuckGroup>& groups = run.stall.groups;
  const auto label = [&](std::size_t index) { return labelOfGroup(program, groups[index]); };
  for (std::size_t index = 0; index < shownGroups; ++index) {
    const StuckGroup& group = groups[index];
    const std::string work = labelOfVertex(program, group.work);
    if (group.first) edges.push_back({work, label(index)});
    if (group.doing == StuckGroup::Doing::AtBarrier || group.doing == StuckGroup::Doing::AwaitsLanes) {
      for (std::size_t other = 0; other < shownGroups; ++other) {
        if (other != index && groups[other].work == group.work) edges.push_back({label(index), label(other)});
      }
    }
    if (!group.word) continue;
    const std::string word = labelOfWord(group, *group.word);
    edges.push_back({label(index), word});
    const auto writer = group.writer ? group.writer->group : std::nullopt;
    if (writer && *writer < shownGroups && *writer != index) edges.push_back({word, label(*writer)});
    if (const auto unstarted = run.stall.unstartedBlocks.find(group.work);
        !group.word->shared && unstarted != run.stall.unstartedBlocks.end()) {
      const std::string blocks =
          fmt::format("{} no room to start", counted(unstarted->second, "block that has", "blocks that have"));
      edges.insert(edges.end(), {{word, blocks}, {blocks, label(index)}});
    }
  }
}

}  // namespace

std::vector<WaitEdge> waitGraphOf(schema::Ending::Reader ending) {
  std::vector<WaitEdge> edges;
  for (const auto thread : ending.getThreads()) {
    for (const std::uint32_t stream : thread.getAwaits())
      edges.push_back({labelOfThread(thread), labelOfStream(ending, stream)});
    for (const auto other : ending.getThreads()) {
      if (thread.getLockHolder() != 0 && other.getOsId() == thread.getLockHolder())
        edges.push_back({labelOfThread(thread), labelOfThread(other)});
    }
    for (const auto stream : ending.getStreams()) {
      if (thread.getCallback() != 0 && stream.getFirst() == thread.getCallback())
        edges.push_back({labelOfStream(ending, stream.getStream()), labelOfThread(thread)});
    }
  }
  for (const auto stream : ending.getStreams()) {
    for (const std::uint32_t other : stream.getAwaits())
      edges.push_back({labelOfStream(ending, stream.getStream()), labelOfStream(ending, other)});
  }
  return edges;
}

std::vector<WaitEdge> waitGraphOf(const Program& program, const Run& run, const std::vector<Edge>& chain,
                                  std::size_t shownGroups) {
  std::vector<WaitEdge> edges = chain.empty() ? waitGraphOf(program.trace().ending()) : std::vector<WaitEdge>();
  std::string waiter = chain.empty() ? "" : labelOfVertex(program, chain.front().to);
  for (const Edge& edge : chain) {
    // A run of one stream's work is told by its ends.
    if (&edge != &chain.back() && (edge.kind == EdgeKind::Stream || edge.kind == EdgeKind::Graph)) continue;
    const std::string awaited = labelOfVertex(program, edge.from);
    if (awaited != waiter) edges.push_back({std::exchange(waiter, awaited), awaited});
  }
  addGroups(program, run, shownGroups, edges);
  std::set<std::pair<std::string, std::string>> known;
  std::erase_if(edges, [&](const WaitEdge& edge) { return !known.emplace(edge.waiter, edge.awaited).second; });
  return edges;
}

}  // namespace rewarp
