#include "replayer/run/worker_pool.h"

#include <poll.h>
#include <sys/resource.h>

#include <csignal>

#include "replayer/core/channel.h"
#include "replayer/run/replacement.h"
#include "replayer/run/worker_protocol.h"

namespace rewarp {
namespace {

constexpr int kTickMs = 50;

std::uint64_t peakMemory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKiB;
}

Outcome failedWith(Status status, std::string message) {
  Outcome outcome;
  outcome.error = {status, std::move(message)};
  return outcome;
}

}  // namespace

WorkerPool::WorkerPool(std::string trace, const ReplayOptions& replayOptions, Placement placement,
                       std::function<void()> tick)
    : trace_(std::move(trace)),
      replayOptions_(replayOptions),
      placement_(std::move(placement)),
      tick_(std::move(tick)),
      slots_(placement_.workers) {}

std::size_t WorkerPool::slotsThatFit() const {
  if (!placement_.memory) return slots_.size();
  return largestWorker_ == 0 ? 1 : std::clamp<std::uint64_t>(*placement_.memory / largestWorker_, 1, slots_.size());
}

void WorkerPool::dispatch(Slot& slot, RunRequest request) {
  std::string name = "rewarp";
  std::string argument = kPoolWorkerArgument;
  std::array<char*, 3> arguments = {name.data(), argument.data(), nullptr};
  const bool needsPatches =
      replayOptions_.patches || (replayOptions_.patchesOnDemand && (request.watch.any() || !request.controls.empty()));
  // Patches need a new process.
  if (needsPatches && !slot.hasPatches) slot.worker.reset();
  if (!slot.worker) {
    slot.worker = std::make_unique<Worker>(arguments.data());
    slot.hasPatches = needsPatches;
  }
  Job job{trace_, replayOptions_, std::move(request)};
  job.replayOptions.patches = slot.hasPatches;
  if (const auto& devices = placement_.devices; !devices.empty())
    job.replayOptions.device = devices[(&slot - slots_.data()) % devices.size()];
  sendMessage(slot.worker->channel(), encode(job));
}

std::optional<Outcome> WorkerPool::collect(Slot& slot, const RunRequest& request, bool readable) {
  try {
    if (!readable) {
      slot.worker->requireBeats(replayOptions_.timeouts.beforeHang);
      return std::nullopt;
    }
    if (const auto answer = receiveMessage(slot.worker->channel())) {
      JobResult result = decodeJobResult(*answer);
      Outcome& outcome = result.outcome;
      largestWorker_ = std::max(largestWorker_, result.peakMemory);
      if (outcome.error || (outcome.hungOrFaulted() && !replayOptions_.capabilities().survivesFailures))
        slot.worker.reset();
      slot.clashes = 0;
      return std::move(outcome);
    }
    const int status = slot.worker->wait(replayOptions_.timeouts.beforeHang);
    if (!slot.worker->wantsAnother(++slot.clashes)) fail(Status::CannotRun, "a worker ended with status {}", status);
    slot.worker.reset();
    dispatch(slot, request);
    return std::nullopt;
  } catch (const Error& error) {
    slot.worker.reset();
    return failedWith(error.status(), error.what());
  }
}

std::vector<Outcome> WorkerPool::runAll(const std::vector<RunRequest>& requests) {
  std::vector<Outcome> outcomes(requests.size());
  const auto abandon = kj::defer([this] {
    for (Slot& slot : slots_) {
      if (slot.request) slot = {};
    }
  });
  for (std::size_t given = 0, done = 0; done < requests.size();) {
    if (tick_) tick_();
    std::vector<pollfd> watched;
    const std::size_t fitting = slotsThatFit();
    for (Slot& slot : slots_) {
      if (!slot.request && watched.size() >= fitting) {
        slot.worker.reset();
      } else if (!slot.request && given < requests.size()) {
        slot.request = given++;
        dispatch(slot, requests[*slot.request]);
      }
      watched.push_back({slot.request ? slot.worker->channel() : -1, POLLIN, 0});
    }
    poll(watched.data(), watched.size(), kTickMs);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const std::optional<std::size_t> request = slots_[i].request;
      auto outcome = request ? collect(slots_[i], requests[*request], watched[i].revents != 0) : std::nullopt;
      if (!request || !outcome) continue;
      if (outcome->error && tick_) tick_();  // the signal that ended the worker may be for this process too
      outcomes[*request] = std::move(*outcome);
      slots_[i].request.reset();
      ++done;
    }
  }
  return outcomes;
}

void serveRuns() {
  // A terminal or a batch system sends these to the pool too, which ends its workers.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Heartbeat heartbeat;
  if (!heartbeat.inWorker()) fail(Status::Usage, "{} is for rewarp's own use", kPoolWorkerArgument);
  std::optional<TraceReader> trace;
  std::optional<Program> program;
  std::optional<ReplaySession> session;
  while (const auto message = receiveMessage(heartbeat.channel())) {
    Outcome outcome;
    try {
      Job job = decodeJob(*message);
      if (!session) {
        replaceKernels(trace.emplace(job.trace, job.replayOptions.start), job.replayOptions.replacements);
        session.emplace(program.emplace(*trace), job.replayOptions, [&](OpId op) { heartbeat.beat(op); });
      }
      outcome = session->run(job.request);
    } catch (const AddressClash& clash) {
      heartbeat.askForAnotherWorker(clash);
    } catch (...) {
      const Error error = currentError();
      outcome = failedWith(error.status(), error.what());
    }
    heartbeat.beat(0);
    std::fflush(nullptr);
    sendMessage(heartbeat.channel(), encode(JobResult{std::move(outcome), peakMemory()}));
  }
  std::_Exit(0);  // the driver's exit handlers may wait for a kernel that hangs
}

}  // namespace rewarp
