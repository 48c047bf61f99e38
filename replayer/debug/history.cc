#include "replayer/debug/history.h"

#include <csignal>
#include <ranges>

#include "replayer/core/channel.h"
#include "replayer/debug/replay_server.h"

namespace rewarp::debug {
namespace {

using Stopwatch = std::chrono::steady_clock;

constexpr Duration kShortestSpacing = std::chrono::milliseconds(100);
constexpr int kRunningPerCheckpointing = 10;

volatile std::sig_atomic_t interruptCame = 0;

Response exchange(int channel, const Request& request) {
  send(channel, request);
  if (auto response = receiveResponse(channel)) return std::move(*response);
  return {{}, {}, RunError{Status::CannotRun, "the process of the replay was killed, or crashed"}};
}

Response require(Response response) {
  if (response.error) throw Error(response.error->status, response.error->message);
  return response;
}

}  // namespace

void catchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interruptCame = 1; };
  sigaction(SIGINT, &action, nullptr);
}

bool takeInterrupt() { return std::exchange(interruptCame, 0) != 0; }

History::History(Job job, std::vector<std::string> sourceFolders, std::size_t mostCheckpoints,
                 std::function<bool()> wantsPause)
    : start_{Request::Kind::Start, {}, {}, std::move(job), std::move(sourceFolders)},
      mostCheckpoints_(mostCheckpoints),
      wantsPause_(std::move(wantsPause)) {}

void History::checkInterrupt() const {
  if (takeInterrupt() || (wantsPause_ && wantsPause_())) throw Interrupted();
}

History::Connection History::startWorker() const {
  std::string name = "rewarp";
  std::string argument = kReplayServerArgument;
  std::array<char*, 3> arguments = {name.data(), argument.data(), nullptr};
  for (int attempt = 1;; ++attempt) {
    Connection connection{std::make_unique<Worker>(arguments.data()), Descriptor(), {}};
    const Response response = exchange(connection.channel(), start_);
    if (response.error && connection.worker->wantsAnother(attempt)) continue;
    connection.stop = require(response).stop;
    return connection;
  }
}

History::Connection History::forkOf(const Connection& original) {
  send(original.channel(), Request{Request::Kind::Fork});
  Connection copy{nullptr, offerChannel(original.channel()), original.stop};
  require(receiveResponse(original.channel())
              .value_or(Response{{}, {}, RunError{Status::CannotRun, "a checkpoint was killed"}}));
  return copy;
}

// A server that died is started again when it is next needed.
History::Connection& History::active() {
  if (!active_) seek(lastSeen_);
  return *active_;
}

Moment History::checkpointFor(Moment moment) const {
  return checkpoints_.empty() ? 0 : std::prev(checkpoints_.upper_bound(moment))->first;
}

void History::restartAt(Moment checkpoint) {
  active_.reset();
  if (engine().canFork && checkpoints_.empty()) checkpoints_.emplace(0, startWorker());
  active_ = engine().canFork ? forkOf(checkpoints_.at(checkpoint)) : startWorker();
  lastSeen_ = checkpoint;
  sinceCheckpoint_ = {};
}

Answer History::ask(const Query& query) {
  const Response response = exchange(active().channel(), {Request::Kind::Ask, {}, query});
  if (response.error && response.error->status == Status::CannotRun) active_.reset();
  return require(response).answer;
}

Stop History::runSearch(Search search) {
  for (Request request{Request::Kind::Search, std::move(search)};; request = {Request::Kind::Resume}) {
    const auto began = Stopwatch::now();
    const Moment from = active_->stop.moment;
    const Response response = exchange(active_->channel(), request);
    if (response.error) active_.reset();
    lastSeen_ = require(response).stop.moment;
    active_->stop = response.stop;
    if (!response.stop.handOvers.empty()) start_.job->request.schedule.handOvers = response.stop.handOvers;
    if (checkpointFor(lastSeen_) > from) sinceCheckpoint_ = {};
    sinceCheckpoint_ += Stopwatch::now() - began;
    if (engine().canFork && sinceCheckpoint_ > std::max(kShortestSpacing, kRunningPerCheckpointing * costOfCheckpoint_))
      takeCheckpoint();
    if (!response.stop.isPause) return response.stop;
    checkInterrupt();
  }
}

Stop History::runOn(Search search) {
  active();
  return runSearch(std::move(search));
}

std::vector<Hit> History::findLast(Search search, Moment before) {
  search.lastBefore = before;
  for (search.until = before; search.until > 0;) {
    const Moment from = checkpointFor(search.until - 1);
    restartAt(from);
    if (Stop stop = runSearch(search); !stop.hits.empty()) return std::move(stop.hits);
    checkInterrupt();
    search.until = from;
  }
  return {};
}

void History::seek(Moment moment) {
  const Moment checkpoint = checkpointFor(moment);
  if (!active_ || active_->stop.moment > moment || active_->stop.moment < checkpoint) restartAt(checkpoint);
  runSearch({{}, std::nullopt, moment});
}

void History::takeCheckpoint() {
  if (!engine().canFork) fail(Status::Usage, "a GPU has no checkpoints: going back runs the trace again");
  const auto began = Stopwatch::now();
  sinceCheckpoint_ = {};
  if (const Moment moment = now(); !checkpoints_.contains(moment)) checkpoints_.emplace(moment, forkOf(active()));
  costOfCheckpoint_ = Stopwatch::now() - began;
  if (checkpoints_.size() > mostCheckpoints_) thinOut();
}

// Drops the one that leaves the smallest gap for its distance, so they stay dense where the user is.
void History::thinOut() {
  const auto costOfDropping = [&](auto at) {
    const Moment next = std::next(at) == checkpoints_.end() ? std::max(lastSeen_, at->first) : std::next(at)->first;
    const Moment distance = std::max(at->first, lastSeen_) - std::min(at->first, lastSeen_);
    return static_cast<double>(next - std::prev(at)->first) / static_cast<double>(distance + 1);
  };
  auto cheapest = std::next(checkpoints_.begin());
  for (auto at = cheapest; at != checkpoints_.end(); ++at) {
    if (costOfDropping(at) < costOfDropping(cheapest)) cheapest = at;
  }
  checkpoints_.erase(cheapest);
}

std::vector<Moment> History::checkpoints() const {
  const auto moments = checkpoints_ | std::views::keys;
  return {moments.begin(), moments.end()};
}

}  // namespace rewarp::debug
