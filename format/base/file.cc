#include "format/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "format/base/error.h"
#include "format/base/unfinished_file.h"

namespace rewarp {

void checkErrno(bool ok, const std::string& doing) {
  if (!ok) throw std::system_error(errno, std::generic_category(), doing);
}

// O_NONBLOCK keeps a FIFO from stalling the open.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), fd_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat info{};
  if (fd_.get() < 0 || fstat(fd_.get(), &info) != 0) {
    fail(Status::Usage, "cannot open {}: {}", path_, std::strerror(errno));
  }
  if (!S_ISREG(info.st_mode)) fail(Status::Usage, "{} is not a regular file", path_);
  size_ = info.st_size;
}

Bytes InputFile::read(std::uint64_t offset, std::size_t size) const {
  Bytes bytes(std::min<std::uint64_t>(size, size_ - std::min(offset, size_)));
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(fd_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count <= 0) {
      fail(Status::BadFile, "{}: cannot read at offset {}: {}", path_, offset + done,
           count == 0 ? "the file shrank" : std::strerror(errno));
    }
    done += count;
  }
  return bytes;
}

PrivateFile::PrivateFile(const std::string& path)
    : fd_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0600)) {
  struct stat info{};
  checkErrno(fd_.get() >= 0 && fstat(fd_.get(), &info) == 0, "cannot create " + path);
  if (S_ISREG(info.st_mode)) checkErrno(fchmod(fd_.get(), 0600) == 0, "cannot make " + path + " private");
}

void PrivateFile::write(std::uint64_t offset, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    checkErrno(count > 0, "cannot write");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void PrivateFile::truncate(std::uint64_t size) {
  checkErrno(ftruncate(fd_.get(), static_cast<off_t>(size)) == 0, "cannot truncate");
}

void replaceFile(const std::string& path, const std::function<void(const std::string& unfinished)>& write) {
  const UnfinishedFile file(path);
  write(file.path());
  file.finish();
}

}  // namespace rewarp
