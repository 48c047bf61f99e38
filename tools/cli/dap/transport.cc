#include "tools/cli/dap/transport.h"

#include <fcntl.h>
#include <poll.h>
#include <strings.h>

#include <csignal>

#include "format/base/error.h"
#include "format/base/numbers.h"
#include "replayer/debug/words.h"

namespace rewarp::dap {
namespace {

constexpr std::size_t kLongestHeader = 4096;
constexpr std::uint64_t kLongestMessage = kMiB;
constexpr std::size_t kBytesPerRead = 4096;
constexpr std::size_t kMostQuoted = 60;

Descriptor takeOver(int standard, int replacement) {
  Descriptor own(fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  checkErrno(own.get() >= 0 && dup2(replacement, standard) >= 0, "cannot take over standard input and output");
  return own;
}

// Nothing for another field.
std::optional<std::uint64_t> lengthIn(const std::string& field) {
  const std::size_t colon = field.find(':');
  if (colon == std::string::npos || field.starts_with('{')) {
    fail(Status::BadFile, "expected a header of the Debug Adapter Protocol, such as \"Content-Length: 80\", not \"{}\"",
         field.substr(0, kMostQuoted));
  }
  if (strcasecmp(field.substr(0, colon).c_str(), "Content-Length") != 0) return std::nullopt;
  const std::string digits = debug::withoutBlanks(field.substr(colon + 1));
  const std::optional<std::uint64_t> length = parseNumber(digits);
  if (!length) fail(Status::BadFile, "Content-Length must be a number, not \"{}\"", digits.substr(0, kMostQuoted));
  if (*length > kLongestMessage)
    fail(Status::BadFile, "a message of {} bytes is over the limit of {} MiB", *length, kLongestMessage / kMiB);
  return length;
}

}  // namespace

Transport::Transport()
    : input_(takeOver(STDIN_FILENO, Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get())),
      output_(takeOver(STDOUT_FILENO, STDERR_FILENO)) {
  std::signal(SIGPIPE, SIG_IGN);  // an editor that has gone ends the session in good order
}

std::optional<std::string> Transport::takeMessage() {
  buffer_.erase(0, buffer_.find_first_not_of("\r\n"));
  std::optional<std::uint64_t> length;
  std::size_t at = 0;
  while (true) {
    const std::size_t end = buffer_.find('\n', at);
    if (std::min(end, buffer_.size()) > kLongestHeader)
      fail(Status::BadFile, "a message's header is over {} bytes long", kLongestHeader);
    if (end == std::string::npos) return std::nullopt;
    const std::string field = debug::withoutBlanks(std::string_view(buffer_).substr(at, end - at));
    at = end + 1;
    if (field.empty()) break;
    if (const auto given = lengthIn(field)) length = given;
  }
  if (!length) fail(Status::BadFile, "a message's header has no Content-Length");
  if (buffer_.size() - at < *length) return std::nullopt;
  std::string message = buffer_.substr(at, *length);
  buffer_.erase(0, at + *length);
  return message;
}

bool Transport::readMore(bool waits) {
  pollfd input{input_.get(), POLLIN, 0};
  if (isClosed_ || TEMP_FAILURE_RETRY(poll(&input, 1, waits ? -1 : 0)) == 0) return false;
  std::array<char, kBytesPerRead> bytes{};
  const ssize_t got = TEMP_FAILURE_RETRY(read(input_.get(), bytes.data(), bytes.size()));
  isClosed_ = got <= 0;
  if (isClosed_ && !buffer_.empty()) fail(Status::BadFile, "the input ends inside a message");
  if (!isClosed_) buffer_.append(bytes.data(), got);
  return !isClosed_;
}

std::optional<std::string> Transport::receive(bool waits) {
  std::optional<std::string> message = takeMessage();
  while (!message && readMore(waits)) message = takeMessage();
  return message;
}

void Transport::send(const std::string& message) {
  const std::string frame = fmt::format("Content-Length: {}\r\n\r\n{}", message.size(), message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(output_.get(), rest.data(), rest.size()));
    if (written < 0) {
      isClosed_ = true;
      return;
    }
    rest.remove_prefix(written);
  }
}

}  // namespace rewarp::dap
