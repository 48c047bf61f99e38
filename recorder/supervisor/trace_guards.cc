#include "recorder/supervisor/trace_guards.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace rewarp {
namespace {

// No trace is of use in less.
constexpr std::uint64_t kLeastRoom = 64 * kKiB;

bool isStillAt(const Descriptor& file, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

// Some file systems of clusters have no locks.
bool isFree(const Descriptor& file) { return flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

}  // namespace

std::unique_ptr<NameLock> NameLock::take(const std::filesystem::path& trace) {
  const std::string doing = "cannot write " + trace.string();
  std::unique_ptr<NameLock> lock(new NameLock);
  if (std::filesystem::exists(trace)) {
    lock->file_ = Descriptor(open(trace.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK));
    checkErrno(lock->file_.get() >= 0 && pwrite(lock->file_.get(), "", 0, 0) == 0, doing);
    if (!std::filesystem::is_regular_file(trace)) return lock;
  }
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(trace));
  if (lock->file_.get() >= 0 && access(target.parent_path().c_str(), W_OK) != 0)
    return isFree(lock->file_) ? std::move(lock) : nullptr;

  const std::filesystem::path path = target.parent_path() / fmt::format(".{}.lock", target.filename().string());
  do {
    lock->file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    checkErrno(lock->file_.get() >= 0, doing);
    if (!isFree(lock->file_)) return nullptr;
  } while (!isStillAt(lock->file_, path));
  lock->path_ = path;
  errno = posix_fallocate(lock->file_.get(), 0, kLeastRoom);
  checkErrno(errno == 0 && ftruncate(lock->file_.get(), 0) == 0, doing);
  return lock;
}

NameLock::~NameLock() {
  if (!path_.empty()) unlink(path_.c_str());
}

OlderTrace::OlderTrace(const std::filesystem::path& trace) : path_(std::filesystem::weakly_canonical(trace)) {
  if (!std::filesystem::is_regular_file(path_) || std::filesystem::is_empty(path_)) return;
  std::string name = path_.string() + ".old";
  for (int number = 2; std::filesystem::exists(name); ++number) name = fmt::format("{}.old{}", path_.string(), number);
  if (rename(path_.c_str(), name.c_str()) == 0) keptAs_ = name;
}

void OlderTrace::remove() const {
  if (!keptAs_.empty()) unlink(keptAs_.c_str());
}

void OlderTrace::restore() const {
  std::error_code missing;
  if (!keptAs_.empty()) {
    rename(keptAs_.c_str(), path_.c_str());
  } else if (std::filesystem::is_regular_file(path_, missing)) {
    unlink(path_.c_str());
  }
}

}  // namespace rewarp
