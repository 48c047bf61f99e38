#include "replayer/job/rank_worker.h"

#include <csignal>

#include "replayer/analysis/kernel_traits.h"
#include "replayer/core/channel.h"
#include "replayer/core/worker.h"
#include "replayer/fuzz/coverage.h"
#include "replayer/job/rank_protocol.h"
#include "replayer/job/rank_trace.h"
#include "replayer/run/peers.h"
#include "replayer/run/replacement.h"
#include "replayer/run/worker_protocol.h"

namespace rewarp {
namespace {

class CoordinatedPeers final : public Peers {
 public:
  CoordinatedPeers(const Program& program, Heartbeat& heartbeat, RankTrace* kept, Duration hangTimeout)
      : program_(program), heartbeat_(heartbeat), kept_(kept), timeToDrain_(hangTimeout), traits_(program) {}

  // Returns once it may use the card.
  void join(CardRoom room) { exchange({RankRequest::Kind::Join}, bytesOf(room)); }

  void post(VertexId work, Posting posting) override {
    heartbeat_.beat(0);
    while (firstAdder_ < work && !traits_.of(firstAdder_).addsFloats) ++firstAdder_;
    posting.head.drifts = firstAdder_ < work || !drifting_.empty();
    sendMessage(heartbeat_.channel(), messageOf(RankRequest{RankRequest::Kind::Post, work}, posting.encode()));
  }

  std::optional<Bytes> collect(VertexId work, Engine& engine) override {
    std::optional<Bytes> received = ask(engine, {RankRequest::Kind::Collect, work});
    if (received && kept_ != nullptr && needsPeers(program_.vertex(work).work.getCollectives()))
      kept_->addReceived(*program_.vertex(work).op, program_.vertex(work).node, *received, drifts(work));
    return received;
  }

  bool awaitAny(std::span<const VertexId> works, Engine& engine) override {
    const ByteView others(reinterpret_cast<const std::uint8_t*>(works.data()), works.size_bytes());
    return ask(engine, {RankRequest::Kind::AwaitAny, works.front()}, others).has_value();
  }

  bool drifts(VertexId work) const override { return drifting_.contains(work); }

 private:
  Bytes exchange(RankRequest request, ByteView rest = {}) {
    heartbeat_.beat(0);
    sendMessage(heartbeat_.channel(), messageOf(request, rest));
    std::optional<Bytes> answer = receiveMessage(heartbeat_.channel());
    if (!answer) std::_Exit(0);
    return std::move(*answer);
  }

  std::optional<Bytes> ask(Engine& engine, RankRequest request, ByteView rest = {}) {
    Bytes answer = exchange(request, rest);
    if (static_cast<RankAnswer>(answer.front()) == RankAnswer::Park) {
      if (!engine.park(timeToDrain_)) {
        timeToDrain_ = {};  // the runner's clock must get to see the hang
        return std::nullopt;
      }
      answer = exchange({RankRequest::Kind::Parked});
      engine.unpark();
    }
    if (static_cast<RankAnswer>(answer.front()) == RankAnswer::Blocked) return std::nullopt;
    if (static_cast<RankAnswer>(answer.front()) == RankAnswer::Drifting && request.kind == RankRequest::Kind::Collect)
      drifting_.insert(request.work);
    answer.erase(answer.begin());
    return answer;
  }

  const Program& program_;
  Heartbeat& heartbeat_;
  RankTrace* kept_;
  Duration timeToDrain_;
  TraitsOfKernels traits_;
  VertexId firstAdder_ = 0;  // no launch before it adds floats atomically
  std::set<VertexId> drifting_;
};

[[noreturn]] void reportOutcome(Heartbeat& heartbeat, Outcome outcome) {
  heartbeat.beat(0);
  std::fflush(nullptr);
  sendMessage(heartbeat.channel(),
              messageOf(RankRequest{RankRequest::Kind::Done}, encode(JobResult{std::move(outcome)})));
  std::_Exit(0);  // the driver's exit handlers may wait for a kernel that hangs
}

[[noreturn]] void runRank(Heartbeat& heartbeat) {
  const Job job = decodeJob(receiveMessage(heartbeat.channel()).value());
  const Bytes keptAs = receiveMessage(heartbeat.channel()).value();
  TraceReader trace(job.trace, job.replayOptions.start);
  replaceKernels(trace, job.replayOptions.replacements);
  const Program program(trace);
  ReplaySession session(program, job.replayOptions, [&](OpId op) { heartbeat.beat(op); });
  std::optional<RankTrace> kept;
  if (!keptAs.empty()) kept.emplace(job.trace, job.replayOptions.start, std::string(keptAs.begin(), keptAs.end()));
  CoordinatedPeers peers(program, heartbeat, kept ? &*kept : nullptr, job.replayOptions.timeouts.beforeHang);
  if (const std::optional<CardRoom> room = session.backend().room()) peers.join(*room);
  session.setPeers(peers);
  Outcome outcome = session.run(job.request);
  heartbeat.beat(0);
  session.releaseMemory();
  if (kept) kept->seal();
  outcome.report.coverage = coverageOfReplay(program, outcome.report, {});
  outcome.report.coverage.ending = program.stopReason();
  reportOutcome(heartbeat, std::move(outcome));
}

}  // namespace

void serveRank() {
  // A terminal or a batch system sends these to the coordinator too, which ends its workers.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Heartbeat heartbeat;
  if (!heartbeat.inWorker()) fail(Status::Usage, "{} is for rewarp's own use", kRankWorkerArgument);
  try {
    runRank(heartbeat);
  } catch (const AddressClash& clash) {
    heartbeat.askForAnotherWorker(clash);
  } catch (...) {
    const Error error = currentError();
    Outcome outcome;
    outcome.error = {error.status(), error.what()};
    reportOutcome(heartbeat, std::move(outcome));
  }
}

}  // namespace rewarp
