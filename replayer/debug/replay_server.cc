
#include "replayer/debug/replay_server.h"

#include <sys/prctl.h>

#include <csignal>

#include "replayer/core/channel.h"
#include "replayer/core/worker.h"
#include "replayer/debug/breakpoint_matcher.h"
#include "replayer/debug/queries.h"
#include "replayer/run/replacement.h"

namespace rewarp::debug {
namespace {

// Between pauses, which are when the user can interrupt, and checkpoints are taken.
constexpr std::chrono::milliseconds kSlice{100};
constexpr Moment kInstructionsPerClockRead = 4096;

// The process in which the debugger's replay runs. It observes the run, and counts each callback, before a vertex or
// before a warp's instruction, as one moment. It changes nothing, so a moment is the same place in every run.
//
// To stop, it does not leave the run: it serves the prompt's requests from inside the callback, and returns when it is
// told to go on. So the engine needs no way to suspend itself. The CPU engine has one thread and no state outside its
// process, so a fork at that point is a whole checkpoint.
//
// A long search pauses every so often and reports where it is, which lets the prompt take a checkpoint or see a Ctrl-C.
class ReplayServer final : public RunObserver, public cpu::InstructionObserver {
 public:
  ReplayServer(int channel, std::vector<std::string> sourceFolders)
      : channel_(channel), sources_(std::move(sourceFolders)) {
    for (QueryHandlers some : {codeQueries(), dataQueries(), variableQueries(), tensorQueries(), overviewQueries(),
                               breakpointQueries(), threadQueries(), editorQueries()})
      handlers_.merge(some);
  }

  int channel() const { return channel_.get(); }

  // Makes the run, and serves the prompt from inside it.
  void run(ReplaySession& session, const RunRequest& request) {
    backend_ = &session.backend();
    session.setObserver(*this);
    session.run(request);
  }

  void beforeRun(const RunContext& context, Engine& engine) override {
    std::optional<Search> search = matcher_ ? std::optional(matcher_->search) : std::nullopt;
    if (replay_) replay_->forgetSimulator();
    matcher_.reset();
    auto* gpu = dynamic_cast<HandOverEngine*>(&engine);
    if (gpu != nullptr && gpu->handOvers().empty() && gpu->code().ownFunctions(1).empty()) {
      replay_.emplace(context, engine, std::nullopt, nullptr);
    } else {
      replay_.emplace(context, engine, gpu != nullptr ? gpu->keepSimulator() : backend_->simulatorOf(engine), gpu);
    }
    if (search) matcher_.emplace(*replay_, std::move(*search));
    if (replay_->stepsThreads()) replay_->device().machine().instructionObserver = this;
  }

  void beforeVertex(VertexId id) override {
    replay_->vertex = id;
    replay_->warp = nullptr;
    atMoment(true);
    if (replay_->gpu != nullptr && matcher_->needsThreadsOf(id)) replay_->gpu->handOver(id);
    matcher_->noteVertexAccesses();
    replay_->noteStart(id);
    replay_->vertex.reset();
  }

  void afterVertex(VertexId id) override { replay_->finished[id] = true; }

  void before(const cpu::Warp& warp, std::uint32_t instruction, cpu::Mask lanes) override {
    replay_->warp = &warp;
    replay_->instruction = instruction;
    replay_->lanes = lanes;
    atMoment(next_ % kInstructionsPerClockRead == 0);
    replay_->noteInstruction();
  }

  void afterRun(const Run& run) override {
    replay_->end = &run;
    replay_->warp = nullptr;
    atMoment(false);
  }

 private:
  bool isOver() const {
    const Search& search = matcher_->search;
    return replay_->now >= search.until || replay_->end != nullptr || (!search.lastBefore && !matcher_->hits.empty());
  }

  void atMoment(bool readsClock) {
    replay_->now = next_++;
    if (!matcher_) return serve();
    if (!matcher_->search.breakpoints.empty()) {
      matcher_->checkLastMoment();
      matcher_->checkThisMoment();
    }
    if (isOver() || (readsClock && std::chrono::steady_clock::now() > sliceEnd_)) serve();
  }

  void sendStop() {
    Stop stop{replay_->now, matcher_ && !isOver(), replay_->end != nullptr};
    if (matcher_) {
      stop.hits = matcher_->hits;
      stop.passedOver = matcher_->passedOver;
    }
    stop.culprit = replay_->culprit();
    stop.hasFailed = stop.isEnd && replay_->end->end != Run::End::Finished;
    if (replay_->gpu != nullptr) stop.handOvers = replay_->gpu->handOvers();
    send(channel(), Response{std::move(stop)});
  }

  // Returns when the run is to go on.
  void serve() {
    sendStop();
    while (true) {
      std::optional<Request> request = receiveRequest(channel());
      if (!request) std::_Exit(0);  // the driver's exit handlers may wait for a kernel that hangs
      if (request->kind == Request::Kind::Ask || request->kind == Request::Kind::Fork) {
        respond(*request);
        continue;
      }
      if (request->kind == Request::Kind::Search) matcher_.emplace(*replay_, std::move(request->search));
      if (request->kind == Request::Kind::Search && matcher_->search.lastBefore) matcher_->checkThisMoment();
      if (!isOver()) {
        sliceEnd_ = std::chrono::steady_clock::now() + kSlice;
        return;
      }
      sendStop();
    }
  }

  void respond(const Request& request) try {
    if (request.kind == Request::Kind::Fork) {
      Descriptor other = acceptChannel(channel());
      const pid_t child = fork();
      checkErrno(child >= 0, "cannot make a checkpoint");
      if (child == 0) {
        channel_ = std::move(other);
        return;
      }
      return send(channel(), Response());
    }
    QueryContext context{request.query, Scope(*replay_, request.query.view), sources_};
    handlers_.at(request.query.kind)(context);
    send(channel(), Response{{}, std::move(context.answer)});
  } catch (...) {
    const Error error = currentError();
    send(channel(), Response{{}, {}, RunError{error.status(), error.what()}});
  }

  Descriptor channel_;
  const Backend* backend_ = nullptr;
  Sources sources_;
  QueryHandlers handlers_;
  std::optional<StoppedReplay> replay_;
  std::optional<BreakpointMatcher> matcher_;
  Moment next_ = 0;
  std::chrono::steady_clock::time_point sliceEnd_;
};

}  // namespace

void serveDebugger() {
  std::signal(SIGINT, SIG_IGN);  // the prompt hears of it too
  // Forks outlive those they came from, and this process clears them away.
  std::signal(SIGCHLD, SIG_IGN);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Heartbeat heartbeat;
  const auto start = heartbeat.inWorker() ? receiveRequest(heartbeat.channel()) : std::nullopt;
  if (!start || !start->job) fail(Status::Usage, "{} is for rewarp's own use", kReplayServerArgument);
  ReplayServer server(heartbeat.channel(), start->sourceFolders);
  try {
    TraceReader trace(start->job->trace, start->job->replayOptions.start);
    replaceKernels(trace, start->job->replayOptions.replacements);
    const Program program(trace);
    ReplaySession session(program, start->job->replayOptions, [](OpId) {});
    server.run(session, start->job->request);
  } catch (const AddressClash& clash) {
    heartbeat.askForAnotherWorker(clash);
  } catch (...) {
    const Error error = currentError();
    send(server.channel(), Response{{}, {}, RunError{error.status(), error.what()}});
  }
  std::_Exit(0);
}

}  // namespace rewarp::debug
