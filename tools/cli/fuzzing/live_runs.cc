#include "tools/cli/fuzzing/live_runs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include <thread>

#include "format/base/installation.h"
#include "format/model/thresholds.h"

namespace rewarp {
namespace {

constexpr std::chrono::milliseconds kPause{5};
constexpr std::chrono::seconds kTimeToSeal{10};
constexpr const char* kTraceName = "trace.rwt";
constexpr const char* kLogName = "output.txt";

std::string lastLineOf(const std::filesystem::path& path) {
  const InputFile file(path);
  const Bytes tail = file.read(file.size() - std::min(file.size(), kKiB), kKiB);
  std::string text(tail.begin(), tail.end());
  text.erase(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

// Its name alone, or none. Among the ranks of a launcher, `record` adds to the name that it is given.
std::filesystem::path firstTraceIn(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / kTraceName)) return kTraceName;
  std::set<std::filesystem::path> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".rwt") names.insert(entry.path().filename());
  }
  return names.empty() ? "" : *names.begin();
}

// What an earlier campaign kept must stay.
std::filesystem::path newFolder(const std::filesystem::path& out, const char* kind, std::uint64_t seed) {
  std::filesystem::path folder = out / fmt::format("{}-{}", kind, seed);
  for (int again = 2; !std::filesystem::create_directory(folder); ++again)
    folder = out / fmt::format("{}-{}-{}", kind, seed, again);
  return folder;
}

// When one end of this pipe is closed, the kernel tells the owner of the other, which is the group, with SIGKILL. So no
// run outlives the command, however that ends.
std::array<Descriptor, 2> leashOn(pid_t group) {
  int ends[2] = {};
  checkErrno(pipe2(ends, O_CLOEXEC) == 0, "cannot watch `rewarp record`");
  for (const int end : ends) {
    fcntl(end, F_SETOWN, -group);
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

void LiveRuns::start(std::uint64_t number, std::uint64_t seed) {
  std::filesystem::create_directories(request_.out);
  const std::filesystem::path folder = newFolder(request_.out, "chaos", seed);
  std::vector<std::string> words = {commandPath(),       "record",  "-o",
                                    folder / kTraceName, "--chaos", std::to_string(seed)};
  words.insert(words.end(), request_.recordFlags.begin(), request_.recordFlags.end());
  words.emplace_back("--");
  words.insert(words.end(), request_.command.begin(), request_.command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  std::size_t job = 0;
  while (std::ranges::any_of(running_, [&](const Running& run) { return run.pid != 0 && run.job == job; })) ++job;
  constexpr std::string_view kVisible = "CUDA_VISIBLE_DEVICES=";
  std::string ownGpu = request_.gpus.empty() ? "" : std::string(kVisible) + request_.gpus.at(job);
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (ownGpu.empty() || !std::string_view(*variable).starts_with(kVisible)) variables.push_back(*variable);
  }
  if (!ownGpu.empty()) variables.push_back(ownGpu.data());
  variables.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (folder / kLogName).c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // or an interruption would fail the run
  pid_t pid = 0;
  errno = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), variables.data());
  checkErrno(errno == 0, "cannot start `rewarp record`");
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  running_.push_back(
      {pid, number, seed, job, folder, std::chrono::steady_clock::now() + request_.longestRun, leashOn(pid)});
}

bool LiveRuns::reap(Running& run) {
  const auto now = std::chrono::steady_clock::now();
  if (run.pid != 0) {
    int ended = 0;
    if (waitpid(run.pid, &ended, WNOHANG) != run.pid) {
      if (now < run.deadline) return false;
      // `record` outlives the first, and seals the trace.
      kill(-run.pid, std::exchange(run.warned, true) ? SIGKILL : SIGTERM);
      run.deadline += kTimeToSeal;
      return false;
    }
    kill(-std::exchange(run.pid, 0), SIGKILL);
    run.status = WIFSIGNALED(ended) ? 128 + WTERMSIG(ended) : WEXITSTATUS(ended);
    run.deadline = run.status == 0 || run.warned ? now : now + thresholds::kTimeForSignal;
  }
  if (now < run.deadline) return false;
  const std::filesystem::path trace = firstTraceIn(run.folder);
  if (trace.empty()) fail(Status::CannotRun, "the program was not recorded: {}", lastLineOf(run.folder / kLogName));
  ++state_.finished;
  state_.unfinished.erase(run.number);
  if (run.status == 0 && !run.warned) {
    if (state_.passingTrace.empty()) {
      const std::filesystem::path kept = newFolder(request_.out, "passed", run.seed);
      std::filesystem::rename(run.folder, kept);
      state_.passingTrace = kept.filename() / trace;
    } else {
      std::filesystem::remove_all(run.folder);
    }
  } else {
    const auto place = std::ranges::upper_bound(state_.failures, run.number, {}, &LiveCampaignState::Failure::run);
    state_.failures.insert(place, {run.folder.filename() / trace, run.status, run.number + 1, run.warned});
  }
  if (request_.onRun) request_.onRun(run.number + 1, run.seed, run.status);
  return true;
}

void LiveRuns::abandon() {
  for (const Running& run : std::exchange(running_, {})) {
    if (run.pid != 0) {
      kill(-run.pid, SIGKILL);
      waitpid(run.pid, nullptr, 0);
    }
    std::error_code ignored;
    std::filesystem::remove_all(run.folder, ignored);
  }
}

void LiveRuns::run(const CampaignOptions& options, const std::function<void()>& tick) {
  std::signal(SIGCHLD, SIG_DFL);
  const auto tidy = kj::defer([this] { abandon(); });
  const auto hasRoom = [&] {
    return state_.finished + running_.size() < options.runs &&
           running_.size() - std::ranges::count(running_, 0, &Running::pid) < request_.jobs;
  };
  for (std::set<std::uint64_t> again = state_.unfinished; state_.finished < options.runs;
       std::this_thread::sleep_for(kPause)) {
    tick();
    while (hasRoom()) {
      const std::uint64_t number = again.empty() ? state_.begun++ : again.extract(again.begin()).value();
      state_.unfinished.insert(number);
      start(number, options.seed + number * options.shard.count + options.shard.index);
    }
    for (auto run = running_.begin(); run != running_.end();) run = reap(*run) ? running_.erase(run) : std::next(run);
  }
}

}  // namespace rewarp
