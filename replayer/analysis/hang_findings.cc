#include "replayer/analysis/hang_findings.h"

#include "format/base/words.h"
#include "format/container/blocking.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/hang_cause.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/wait_graph.h"
#include "replayer/engines/common/saved_memory.h"
#include "replayer/simulator/instructions/mbarrier.h"

namespace rewarp {
namespace {

constexpr std::size_t kLongestChain = 8;

void describeWord(const Program& program, const Run& run, const StuckGroup& group, const Word& word, StuckSite& stuck) {
  stuck.word = Range::sized(word.address, word.size);
  stuck.shared = word.shared;
  stuck.value = group.value;
  const std::string allocation = word.shared ? "" : allocationFor(program, word.address, stuck.site.work());
  std::string line = word.shared ? fmt::format("byte {} of shared memory", word.address)
                                 : fmt::format("{:#x}{}{}", word.address, allocation.empty() ? "" : ", ", allocation);
  if (group.value) {
    const bool isPhase = group.doing == StuckGroup::Doing::AwaitsPhase;
    line += ", holds " + (isPhase ? cpu::describeMemoryBarrier(*group.value) : std::to_string(*group.value));
  }
  const auto recorded =
      word.shared ? std::nullopt : valueAtHang(program.trace(), program.graph().operations(), stuck.word);
  if (recorded) line += fmt::format("; when the recording hung, it held {}", *recorded);
  stuck.details.push_back(line + (group.otherWords ? ". Some of the threads poll other words" : ""));

  if (!group.writer) {
    if (run.stall.knowsWriters) stuck.details.emplace_back("nothing has written it since the trace's start");
    return;
  }
  const LastWrite& write = *group.writer;
  const auto id = static_cast<VertexId>(write.work);
  stuck.writer = write.thread ? siteOf(program, id, *write.thread) : siteOf(program, id);
  line = "last written by " + (write.thread ? fmt::format("{}, in {}", write.thread->describe(), program.describe(id))
                                            : stuck.writer->description);
  if (group.doing != StuckGroup::Doing::AwaitsPhase) line += fmt::format(", when it held {}", write.before);
  stuck.details.push_back(line + (write.group ? "; that thread is stuck too" : ""));
}

StuckSite describeGroup(const Program& program, const Run& run, const StuckGroup& group) {
  const auto id = static_cast<VertexId>(group.work);

  StuckSite stuck;
  stuck.site = group.first ? siteOf(program, id, *group.first) : siteOf(program, id);
  stuck.doing = group.doing;
  stuck.threads = group.threads;
  stuck.blocks = group.blocks;
  stuck.text = !group.first ? fmt::format("stream {} waits for a value in {}", stuck.site.stream, program.describe(id))
                            : fmt::format("{}: {} in {} of {}, such as {}", describe(group.doing),
                                          counted(group.threads, "thread"), counted(group.blocks, "block"),
                                          briefName(program.kernelName(id)), group.first->describe());
  if (group.word) describeWord(program, run, group, *group.word, stuck);
  const DeviceStack frames = group.first ? ownFramesOf(group.first->stack) : DeviceStack();
  std::string callers;
  for (std::size_t depth = frames.size(); depth-- > 1;)
    callers +=
        (callers.empty() ? "called from " : ", from ") + briefLine({frames[depth - 1].file, frames[depth - 1].line});
  if (!callers.empty()) stuck.details.push_back(callers);
  return stuck;
}

// From the first call that cannot return, back to work that runs. Empty if the trace ends before any waits.
std::vector<Edge> chainOfWaits(const Program& program, const Run& run) {
  std::unordered_map<VertexId, Edge> awaited;
  for (const Edge& edge : program.graph().edges()) {
    if (!run.finished[edge.from]) awaited.try_emplace(edge.to, edge);
  }
  VertexId at = 0;
  const auto isBlockedCall = [&](VertexId id) {
    return program.vertex(id).point == Point::Submit && awaited.contains(id) &&
           awaited.at(id).kind != EdgeKind::HostOrder;
  };
  while (at < program.size() && !isBlockedCall(at)) ++at;
  std::vector<Edge> chain;
  for (; awaited.contains(at); at = chain.back().from) chain.push_back(awaited.at(at));
  return chain;
}

void describeChain(const Program& program, const std::vector<Edge>& chain, std::vector<std::string>& lines) {
  const Site call = siteOf(program, chain.front().to);
  lines.push_back(fmt::format("host thread {} cannot return from {}{}", call.thread, call.description,
                              chain.front().kind == EdgeKind::CustomarySync ? ": the call implies a sync" : ""));
  for (const Edge& edge : chain) {
    // A run of one stream's work is told by its ends.
    const bool isLast = &edge == &chain.back();
    if (!isLast && (edge.kind == EdgeKind::Stream || edge.kind == EdgeKind::Graph || lines.size() >= kLongestChain))
      continue;
    const Site work = siteOf(program, edge.from);
    lines.push_back(fmt::format("  it waits for {}, on stream {}", work.description, work.stream));
  }
}

}  // namespace

void explainHang(const Program& program, const Run& run, Finding& finding) {
  const schema::Ending::Reader ending = program.trace().ending();
  const bool hungThen = ending.getKind() == schema::Ending::Kind::HANG;
  const std::vector<Edge> chain = chainOfWaits(program, run);
  HangDetails hang;
  std::string implicitSync;
  if (!chain.empty()) {
    describeChain(program, chain, hang.waits);
    if (chain.front().kind == EdgeKind::CustomarySync)
      implicitSync = program.trace().callName(program.vertex(chain.front().to).op->get().getCall());
  } else {
    for (const std::string& line : describeWaits(ending)) hang.waits.push_back("when recorded, " + line);
    for (const auto thread : ending.getThreads()) {
      if (thread.getImplicit() && thread.getAwaits().size() > 0) implicitSync = text(thread.getCall());
    }
  }

  HangDiagnosis diagnosis = diagnoseHang(program, run, implicitSync);
  hang.cause = diagnosis.cause;
  // The call that would have ended the wait may have come after the trace's end.
  const bool mayBeCut =
      chain.empty() && hang.cause == HangCause::UnansweredWait && ending.getKind() != schema::Ending::Kind::EXIT;
  if (hang.cause == HangCause::Budget || (mayBeCut && !hungThen)) finding.certainty = Certainty::Possible;
  finding.summary += fmt::format("{}{}: {}", run.limit.empty() ? "" : " within ", run.limit, diagnosis.what);
  if (run.stall.isExact) finding.key += ' ' + nameOf(diagnosis.cause);  // a GPU's cause depends on its patches
  finding.fix = std::move(diagnosis.fix);

  const std::vector<StuckGroup>& groups = run.stall.groups;
  for (const StuckGroup& group : std::span(groups).first(std::min(groups.size(), kMostStuckGroups))) {
    hang.stuck.push_back(describeGroup(program, run, group));
  }
  for (const auto& [work, blocks] : run.stall.unstartedBlocks) hang.unstartedBlocks += blocks;
  hang.waitGraph = waitGraphOf(program, run, chain, hang.stuck.size());
  finding.details = std::move(hang);
}

void refuseWaitForHost(const Program& program, const Run& run) {
  const bool exited = program.trace().ending().getKind() == schema::Ending::Kind::EXIT;
  if (!exited || !run.stall.unstartedBlocks.empty() || chainOfWaits(program, run).empty()) return;
  for (const StuckGroup& group : run.stall.groups) {
    if (!group.first || !group.word || group.word->shared) continue;
    const auto launch = static_cast<VertexId>(group.work);
    const OpId time = program.vertex(launch).op->id;
    const std::optional<VertexId> holder = allocationHolding(program, group.word->address, time);
    if (!holder || !program.vertex(*holder).work.isAllocate()) continue;
    const auto allocation = program.vertex(*holder).work.getAllocate();
    // Kernels wait for each other in managed memory too, so there the host must have been seen to take part.
    const bool hostWroteLast =
        group.writer && group.writer->work > launch && program.vertex(group.writer->work).isHostWrite();
    if (allocation.getManaged() ? !hostWroteLast : !onHost(allocation.getKind())) continue;
    fail(Status::CannotRun,
         "{} waits for a store of the host that the trace does not have: {} polls a word ({}). It did not hang in the "
         "recording. Of several stores to one word with no CUDA call in between, only the last is recorded",
         program.describe(launch), group.first->describe(), allocationAt(program, group.word->address, time));
  }
}

std::optional<Finding> findLazyLoadHang(const Program& program, const Run& run) {
  const auto ending = program.trace().ending();
  if (ending.getKind() != schema::Ending::Kind::HANG || !ending.getExact()) return std::nullopt;
  const auto isFirstUse = [&](const Vertex& launch) {
    return std::ranges::any_of(program.graph().operations(), [&](const RecordedOp& op) {
      return op.get().isFunction() && op.get().getFunction().getId() == launch.work.getLaunch().getFunction() &&
             op.isOfSameCall(*launch.op);
    });
  };
  std::optional<VertexId> waiter;
  std::optional<VertexId> held;
  for (const auto stream : ending.getStreams()) {
    const auto id = program.find({stream.getFirst()});
    if (!id || run.spans.at(*id).begin == 0 || stream.getAwaits().size() > 0) continue;
    if (run.spans.at(*id).waited) {
      waiter = id;
    } else if (program.vertex(*id).work.isLaunch() && isFirstUse(program.vertex(*id))) {
      held = id;
    }
  }
  if (!waiter || !held || *held < *waiter) return std::nullopt;
  Finding finding;
  finding.certainty = Certainty::Possible;
  finding.sites = {siteOf(program, *waiter), siteOf(program, *held)};
  finding.key = fmt::format("lazy load\n{}\n{}", siteKeyOf(program, *waiter), siteKeyOf(program, *held));
  finding.summary = fmt::format(
      "{} waits for later work. In the recording {} never ran: it is that kernel's first launch, and loading its code "
      "waits for running kernels",
      program.describe(*waiter), program.describe(*held));
  finding.fix = "set CUDA_MODULE_LOADING=EAGER, or load the kernel beforehand with cudaFuncGetAttributes";
  HangDetails hang{HangCause::ImplicitSync};
  for (const std::string& line : describeWaits(ending)) hang.waits.push_back("when recorded, " + line);
  hang.waitGraph = waitGraphOf(ending);
  finding.details = std::move(hang);
  return finding;
}

Finding describeSplitBarrier(const Program& program, WorkKey launch, const std::vector<ThreadSite>& threads) {
  const VertexId id = program.find(launch).value_or(0);
  Finding finding;
  finding.details = HangDetails{HangCause::DivergentBarrier};
  finding.key = "split barrier\n" + program.kernelName(id);
  finding.summary =
      fmt::format("in {}, warps of one block meet at a barrier from different lines, which CUDA leaves undefined",
                  briefName(program.kernelName(id)));
  finding.fix = "let all threads reach each __syncthreads(), or use named barriers with their counts";
  for (const ThreadSite& thread : threads) finding.sites.push_back(siteOf(program, id, thread));
  return finding;
}

}  // namespace rewarp
