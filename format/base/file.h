#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <utility>

#include "format/base/bytes.h"

namespace rewarp {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  int get() const { return fd_; }

 private:
  int fd_;
};

class InputFile {
 public:
  explicit InputFile(std::string path);
  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  // Fewer bytes than asked for only at the end of the file.
  Bytes read(std::uint64_t offset, std::size_t size) const;

 private:
  std::string path_;
  Descriptor fd_;
  std::uint64_t size_ = 0;
};

// Where a trace goes. Both calls throw std::system_error.
class Output {
 public:
  virtual ~Output() = default;
  virtual void write(std::uint64_t offset, ByteView bytes) = 0;
  virtual void truncate(std::uint64_t size) = 0;
};

// Only its owner can read the file, because a trace holds the program's data.
class PrivateFile final : public Output {
 public:
  explicit PrivateFile(const std::string& path);
  void write(std::uint64_t offset, ByteView bytes) override;
  void truncate(std::uint64_t size) override;

 private:
  Descriptor fd_;
};

// Has `write` fill a file beside `path`, which takes that name only if nothing is thrown. A link is followed, and a
// device is written directly.
void replaceFile(const std::string& path, const std::function<void(const std::string& unfinished)>& write);

// Throws std::system_error for errno unless `ok`.
void checkErrno(bool ok, const std::string& doing);

}  // namespace rewarp
