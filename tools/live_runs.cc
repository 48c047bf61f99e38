#include "tools/live_runs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "format/installation.h"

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

}  // namespace

void LiveRuns::start(std::uint64_t number, std::uint64_t seed) {
  std::filesystem::create_directories(request_.out);
  std::filesystem::path folder = request_.out / fmt::format("chaos-{}", seed);
  // What an earlier campaign kept must stay.
  for (int again = 2; !std::filesystem::create_directory(folder); ++again)
    folder = request_.out / fmt::format("chaos-{}-{}", seed, again);
  std::vector<std::string> words = {commandPath(),       "record",  "-o",
                                    folder / kTraceName, "--chaos", std::to_string(seed)};
  words.insert(words.end(), request_.recordFlags.begin(), request_.recordFlags.end());
  words.emplace_back("--");
  words.insert(words.end(), request_.command.begin(), request_.command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (folder / kLogName).c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // or an interruption would fail the run
  pid_t pid = 0;
  errno = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  checkErrno(errno == 0, "cannot start `rewarp record`");
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  running_.push_back({pid, number, folder, std::chrono::steady_clock::now() + request_.longestRun});
}

bool LiveRuns::reap(Running& run) {
  int ended = 0;
  if (waitpid(run.pid, &ended, WNOHANG) != run.pid) {
    if (std::chrono::steady_clock::now() < run.deadline) return false;
    kill(-run.pid,
         std::exchange(run.warned, true) ? SIGKILL : SIGTERM);  // `record` outlives the first, and seals the trace
    run.deadline += kTimeToSeal;
    return false;
  }
  kill(-std::exchange(run.pid, 0), SIGKILL);
  const int status = WIFSIGNALED(ended) ? 128 + WTERMSIG(ended) : WEXITSTATUS(ended);
  if (!std::filesystem::exists(run.folder / kTraceName))
    fail(Status::CannotRun, "the program was not recorded: {}", lastLineOf(run.folder / kLogName));
  ++finished;
  if (status == 0 && !run.warned) {
    std::filesystem::remove_all(run.folder);
  } else {
    failures.push_back({run.folder / kTraceName, status, run.number + 1, run.warned});
  }
  return true;
}

void LiveRuns::abandon() {
  for (const Running& run : std::exchange(running_, {})) {
    if (run.pid != 0) kill(-run.pid, SIGKILL), waitpid(run.pid, nullptr, 0);
    std::error_code ignored;
    std::filesystem::remove_all(run.folder, ignored);
  }
}

void LiveRuns::run(const CampaignOptions& options, const std::function<void()>& tick) {
  std::signal(SIGCHLD, SIG_DFL);
  const auto tidy = kj::defer([this] {
    abandon();
    std::ranges::sort(failures, {}, &Failure::run);
  });
  for (std::uint64_t started = 0; finished < options.runs; std::this_thread::sleep_for(kPause)) {
    tick();
    for (; started < options.runs && running_.size() < request_.jobs; ++started) {
      start(started, options.seed + started * options.shards + options.shard);
    }
    for (auto run = running_.begin(); run != running_.end();) run = reap(*run) ? running_.erase(run) : std::next(run);
  }
}

}  // namespace rewarp
