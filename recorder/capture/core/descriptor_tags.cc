#include "recorder/capture/core/descriptor_tags.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>
#include <random>

namespace rewarp {
namespace {

constexpr std::int64_t kFirstTag = std::int64_t{1} << 61;

}  // namespace

std::optional<std::uint64_t> tagDescriptor(int descriptor) {
  std::random_device random;
  const std::int64_t tag = std::uniform_int_distribution(kFirstTag, 2 * kFirstTag)(random);
  const flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = tag, .l_len = 1, .l_pid = 0};
  return fcntl(descriptor, F_OFD_SETLK, &lock) == 0 ? tagOf(descriptor) : std::nullopt;
}

// A lock's line ends with its last byte.
std::optional<std::uint64_t> tagOf(int descriptor) {
  std::ifstream info(fmt::format("/proc/thread-self/fdinfo/{}", descriptor));
  for (std::string line; std::getline(info, line);) {
    if (!line.starts_with("lock:") || line.find("OFDLCK") == std::string::npos) continue;
    const std::int64_t last = std::strtoll(&line[line.rfind(' ')], nullptr, 10);
    if (last >= kFirstTag) return last;
  }
  return std::nullopt;
}

}  // namespace rewarp
