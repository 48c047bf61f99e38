#include "recorder/capture/memory/written_pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <numeric>
#include <semaphore>

#include "format/base/file.h"
#include "format/base/newer_linux.h"
#include "recorder/capture/core/host_sync.h"
#include "recorder/capture/core/own_thread.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMostUnprotectedBytes = 64 * kKiB;

// The interface of Linux 6.7, which the headers of older systems lack.
constexpr std::uint64_t kProtectsUnpopulated = 1 << 13;
constexpr std::uint64_t kLiftsProtectionItself = 1 << 15;
struct PageRun {
  Range range;
  std::uint64_t categories;
};
struct PageScan {
  enum Flag : std::uint8_t { kProtect = 1, kFailIfUnwatched = 2 };
  static constexpr std::uint64_t kWritten = 2;

  std::uint64_t size = sizeof(PageScan);
  std::uint64_t flags = 0;
  Range range;
  std::uint64_t reached = 0;
  PageRun* runs = nullptr;
  std::uint64_t mostRuns = 0;
  std::uint64_t mostPages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t required = kWritten;
  std::uint64_t anyOf = 0;
  std::uint64_t returned = kWritten;
};
constexpr unsigned long kScanPages = _IOWR('f', 16, PageScan);

// The watch lasts as long as a descriptor. A thread holds that in a table of its own, where the program cannot close
// it.
class Registrar {
 public:
  Registrar() {
    startOwnThread("rewarp-pages", [this] { serve(); });
  }

  // For one thread at a time.
  bool add(Range pages) {
    request_ = {{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
    asked_.release();
    answered_.acquire();
    return isAdded_;
  }

 private:
  [[noreturn]] void serve() {
    const InsideRewarp inside;
    const bool hasOwnTable = syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    const Descriptor faults(hasOwnTable ? static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY)) : -1);
    uffdio_api api{UFFD_API, UFFD_FEATURE_WP_HUGETLBFS_SHMEM | kProtectsUnpopulated | kLiftsProtectionItself, 0};
    const bool works = ioctl(faults.get(), UFFDIO_API, &api) == 0;
    for (;;) {
      asked_.acquire();
      isAdded_ = works && ioctl(faults.get(), UFFDIO_REGISTER, &request_) == 0;
      answered_.release();
    }
  }

  std::binary_semaphore asked_{0};
  std::binary_semaphore answered_{0};
  uffdio_register request_{};
  bool isAdded_ = false;
};

std::optional<std::vector<Range>> scanForWritten(Range pages, std::uint64_t flags) {
  const Descriptor table(open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC));
  std::vector<Range> written;
  std::array<PageRun, 64> runs{};
  for (PageScan scan; !pages.empty(); pages.begin = scan.reached) {
    scan.flags = flags | PageScan::kFailIfUnwatched;
    scan.range = pages;
    scan.runs = runs.data();
    scan.mostRuns = runs.size();
    const int count = ioctl(table.get(), kScanPages, &scan);
    if (count < 0) return std::nullopt;
    for (const PageRun& run : std::span(runs).first(count)) written.push_back(run.range);
  }
  return written;
}

long faultsOfProcess() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

}  // namespace

WrittenPages::WrittenPages(Range buffer)
    : buffer_(buffer), pages_{roundUp(buffer.begin, getpagesize()), roundDown(buffer.end, getpagesize())} {}

// A scan passes over memory that a device driver maps page by page, so it must find all pages written at first.
std::optional<WrittenPages> WrittenPages::watch(Range buffer) {
  static auto* registrar = new Registrar;
  const WrittenPages watched(buffer);
  if (watched.pages_.empty() || !registrar->add(watched.pages_)) return std::nullopt;
  const auto written = scanForWritten(watched.pages_, PageScan::kProtect);
  return written && !written->empty() ? std::optional(watched) : std::nullopt;
}

std::vector<Range> WrittenPages::take() {
  std::vector<Range> written;
  if (const long faults = faultsOfProcess(); std::exchange(faultsAtScan_, faults) != faults) {
    unprotected_ = scanForWritten(pages_, 0).value_or(std::vector{pages_});
    const auto bytes = std::transform_reduce(unprotected_.begin(), unprotected_.end(), std::uint64_t{0}, std::plus(),
                                             std::mem_fn(&Range::size));
    const auto protectedNow = bytes > kMostUnprotectedBytes ? scanForWritten(pages_, PageScan::kProtect) : std::nullopt;
    if (protectedNow) {
      written = *protectedNow;
      unprotected_.clear();
    }
  }
  written.insert(written.end(), unprotected_.begin(), unprotected_.end());
  written.insert(written.end(), {{buffer_.begin, pages_.begin}, {pages_.end, buffer_.end}});
  return written;
}

}  // namespace rewarp
