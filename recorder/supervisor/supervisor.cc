#include "recorder/supervisor/supervisor.h"

#include <poll.h>
#include <sys/wait.h>

#include <future>
#include <list>
#include <random>

#include "driver/nvidia_libraries.h"
#include "format/base/error.h"
#include "format/base/installation.h"
#include "format/model/thresholds.h"
#include "recorder/supervisor/child.h"
#include "recorder/supervisor/emulation.h"
#include "recorder/supervisor/environment.h"
#include "recorder/supervisor/futures.h"

namespace rewarp {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kTimeForLauncher{10};
constexpr std::chrono::seconds kTimeUntilExplaining{5};

void requireUsableOutput(const RecordRequest& request) {
  const std::filesystem::path output = request.output;
  if (std::filesystem::is_directory(output)) fail(Status::RecorderFailed, "{} is a folder", request.output);
  std::error_code missing;
  const auto isOutput = [&](const std::string& word) { return std::filesystem::equivalent(word, output, missing); };
  // A script may well be told the name of its trace.
  if (isOutput(findProgram(request.command.front())) ||
      (output.extension() != ".rwt" && std::ranges::any_of(request.command, isOutput))) {
    fail(Status::RecorderFailed, "-o would overwrite {}, which the command uses", request.output);
  }
  if (!request.options.takesSnapshots()) return;
  if (std::filesystem::is_other(output))
    fail(Status::RecorderFailed, "{} is not a regular file, which a recording with snapshots needs", request.output);
  const std::filesystem::path folder = std::filesystem::absolute(output).parent_path();
  checkErrno(access(folder.c_str(), W_OK) == 0, "cannot write in " + folder.string());
}

// Before the program starts, since it may run for hours.
void requireCuptiIfAsked(const RecordRequest& request) {
  const bool usesHooks = std::ranges::count(request.preloaded, hooksLibraryPath().string()) > 0;
  if (request.emulated || (usesHooks && !request.needsDeviceOrder)) return;
  if (!findLibrary(kCupti, libraryFolder()).path.empty()) return;
  fail(Status::RecorderFailed, "{} cannot be served: {}", usesHooks ? "--device-order always" : "--capture cupti",
       kCupti.missing());
}

// Also points the program's environment to it.
Descriptor listenFor(const RecordRequest& request) {
  std::random_device random;
  const std::string name = fmt::format("rewarp-{}-{:08x}{:08x}", getpid(), random(), random());
  const sockaddr_un address = socketAddress(name);
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  checkErrno(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                 listen(listener.get(), SOMAXCONN) == 0,
             "cannot listen for the program");
  prepareEnvironment(request, name);
  return listener;
}

class Supervisor {
 public:
  Supervisor(const RecordRequest& request, const Session::Report& report)
      : request_(request),
        report_(report),
        names_(request.output),
        listener_(listenFor(request)),
        child_(request.command, signals_, request.yieldsPipes) {}

  int run() {
    // Processes that the program left behind are recorded to their end.
    for (bool told = false; !childStatus_ || anyRunning() || awaitsOrphans();) {
      std::array<pollfd, 2> watched{{{listener_.get(), POLLIN, 0}, {signals_.descriptor(), POLLIN, 0}}};
      const int timeoutMs = childStatus_ && anyRunning() ? 5 : 50;
      poll(watched.data(), watched.size(), timeoutMs);
      if (watched[0].revents != 0) accept();
      followChild();
      dropFinished();
      watchForIdleness();
      endIfHung();
      const bool lingers = childStatus_ && steady_clock::now() - childEnded_ > kTimeUntilExplaining;
      if (lingers && (anyDraining() || !anyRunning()) && !std::exchange(told, true))
        report_("the program has ended, but processes that it started still run; interrupt to stop recording them");
    }
    return finish(*childStatus_);
  }

  bool endedByInterrupt() const {
    return child_.wasInterrupted() && childStatus_ && WIFSIGNALED(*childStatus_) && WTERMSIG(*childStatus_) == SIGINT;
  }

 private:
  struct Client {
    std::unique_ptr<Session> session;
    std::atomic<bool> draining = true;
    std::future<void> done;
  };

  static bool finished(const Client& client) { return !isRunning(client.done); }
  bool anyRunning() const { return !std::ranges::all_of(clients_, finished); }
  bool anyDraining() const {
    return std::ranges::any_of(clients_, [](const Client& client) { return client.draining.load(); });
  }

  // Keeps one idle process's records, in case none ever gives the device work.
  void dropFinished() {
    clients_.remove_if([&](Client& client) {
      if (!finished(client)) return false;
      if (endsJob(*client.session)) {
        doomed_.push_back(std::move(client.session));
        return true;
      }
      libraryFailed_ |= client.session->libraryFailed();
      anyLost_ |= client.session->isLost();
      if (!idle_ && !names_.anyClaimed() && client.session->hasOperations()) idle_ = std::move(client.session);
      return true;
    });
  }

  bool endsJob(const Session& session) const { return halting_ || (session.hung() && !request_.options.leavesHung); }

  // Every trace is sealed before any process is ended, or the others would only show how they took the news.
  void endIfHung() {
    halting_ |= !doomed_.empty() ||
                std::ranges::any_of(clients_, [&](const Client& client) { return endsJob(*client.session); });
    if (!halting_) return;
    for (Client& client : clients_) client.session->halt();
    if (anyDraining()) return;
    const auto now = steady_clock::now();
    if (!killedAt_ && !childStatus_ && !childUsesCuda_) kill(child_.pid(), SIGTERM);
    if (!killedAt_) killedAt_ = now;
    for (const auto& session : std::exchange(doomed_, {})) session->killProcess();
    const bool childIsDue = childUsesCuda_ || now - *killedAt_ > kTimeForLauncher;
    if (!childStatus_ && childIsDue) kill(child_.pid(), SIGKILL);
  }

  // A job is idle only if all its processes are: one may well wait while the others work.
  void watchForIdleness() {
    const auto now = steady_clock::now();
    const std::chrono::nanoseconds step =
        std::min(now - std::exchange(lastLook_, now), thresholds::kLongestWatchdogStep);
    if (request_.options.idleTimeout.count() == 0) return;
    bool usesCuda = false;
    bool hasWorked = false;
    for (Client& client : clients_) {
      usesCuda |= client.draining && client.session->hasOperations();
      hasWorked |= client.session->hasWorked();
    }
    idleFor_ = hasWorked || !usesCuda ? std::chrono::nanoseconds() : idleFor_ + step;
    if (idleFor_ < request_.options.idleTimeout) return;
    for (Client& client : clients_) client.session->declareIdle();
  }

  // A program that ends well before anything was recorded has most likely made a daemon of its job.
  bool awaitsOrphans() const {
    if (stopping_ || halting_) return false;
    const bool mayBeDaemon = childStatus_ == 0 && !names_.anyClaimed() && !libraryFailed_;
    return (mayBeDaemon || steady_clock::now() - childEnded_ < thresholds::kTimeForOrphans) && child_.hasOrphans();
  }

  // A signal that ended the program was ours before it had ended, and must not pass for a later one.
  void followChild() {
    const std::optional<int> status = child_.reap();
    while (const auto signal = signals_.take()) handleSignal(*signal, status.has_value());
    if (!status || childStatus_) return;
    childStatus_ = status;
    childEnded_ = steady_clock::now();
    childPromise_.set_value(*status);
  }

  void handleSignal(const signalfd_siginfo& info, bool hasJustEnded) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == request_.saveSignal) {
      for (Client& client : clients_) client.session->saveCopy();
    } else if (!childStatus_) {
      if (child_.isUnawareOf(info) && !hasJustEnded) child_.send(info);
    } else if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP) {
      stopping_ = true;
      for (Client& client : clients_) client.session->stop();
    }
  }

  void accept() {
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) return;
    std::unique_ptr<Session> session;
    try {
      session = std::make_unique<Session>(std::move(socket), peer.pid, request_.options, names_, report_);
    } catch (const std::exception& error) {
      libraryFailed_ = true;
      return report_(fmt::format("process {} is not recorded: {}", peer.pid, error.what()));
    }
    childUsesCuda_ |= peer.pid == child_.pid();
    Client& client = clients_.emplace_back();
    client.session = std::move(session);
    client.done = std::async(std::launch::async, [&client, isChild = peer.pid == child_.pid(), status = childFuture_] {
      client.session->drain();
      client.draining = false;
      client.session->seal(isChild && !client.session->endedEarly() ? std::optional(status.get()) : std::nullopt);
    });
  }

  int finish(int waitStatus) {
    dropFinished();
    endIfHung();
    if (!halting_ && !names_.anyClaimed() && idle_) {
      idle_->keepAnyway();
      idle_->seal(waitStatus);
      anyLost_ |= idle_->isLost();
    }
    names_.settle(report_);
    if (halting_) return static_cast<int>(Status::Hung);
    if (!names_.anyClaimed()) {
      if (libraryFailed_) return static_cast<int>(Status::RecorderFailed);
      report_(fmt::format(
          "no trace was written: the program never used CUDA. If it should have, {}, and check that its launcher "
          "passes on {} and {}",
          request_.emulated ? "do not strip it" : "run `rewarp doctor`",
          request_.emulated ? "LD_PRELOAD" : std::string("LD_PRELOAD, ") + kInjectionVariable, kSupervisorVariable));
    }
    if (anyLost_ && waitStatus == 0) return static_cast<int>(Status::RecorderFailed);
    return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
  }

  const RecordRequest& request_;
  const Session::Report& report_;
  BlockedSignals signals_;
  TraceNames names_;
  Descriptor listener_;
  Child child_;
  std::optional<int> childStatus_;
  steady_clock::time_point childEnded_;
  std::promise<int> childPromise_;
  std::shared_future<int> childFuture_ = childPromise_.get_future();
  std::unique_ptr<Session> idle_;
  std::list<Client> clients_;
  bool libraryFailed_ = false;
  bool childUsesCuda_ = false;
  bool anyLost_ = false;
  bool halting_ = false;
  bool stopping_ = false;
  steady_clock::time_point lastLook_;
  std::chrono::nanoseconds idleFor_{};
  std::vector<std::unique_ptr<Session>> doomed_;  // sealed, with their processes still to end
  std::optional<steady_clock::time_point> killedAt_;
};

}  // namespace

int record(const RecordRequest& request, const Session::Report& report) {
  requireNoRival(request);
  requireCuptiIfAsked(request);
  try {
    checkErrno(access(request.library.c_str(), R_OK) == 0, "cannot read " + request.library);
    requireUsableOutput(request);
    if (request.emulated) requireEmulable(request.command.front());
    auto supervisor = std::make_unique<Supervisor>(request, report);
    const int status = supervisor->run();
    if (supervisor->endedByInterrupt()) {
      supervisor.reset();
      BlockedSignals::suffer(SIGINT);
    }
    return status;
  } catch (const std::system_error& error) {
    throw Error(Status::RecorderFailed, error.what());
  }
}

}  // namespace rewarp
