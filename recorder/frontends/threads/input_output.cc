// Tells the recorder which bytes the program gives to a system call. Linux would fail it on a page that is protected.
#undef _FORTIFY_SOURCE  // which defines some of these inline
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "recorder/frontends/threads/interpose.h"

namespace rewarp {
namespace {

template <class Transfer>
auto withBuffers(const iovec* buffers, int count, BufferUse use, Transfer transfer) {
  const SystemCallWatcher watcher = systemCallWatcher.load(kRelaxed);
  if (watcher == nullptr || buffers == nullptr || count > IOV_MAX) return transfer();
  for (int i = 0; i < count; ++i) watcher(keyOf(buffers[i].iov_base), buffers[i].iov_len, use);
  const auto result = transfer();
  for (int i = 0; i < count; ++i) watcher(keyOf(buffers[i].iov_base), buffers[i].iov_len, BufferUse::Ended);
  return result;
}

template <class Transfer>
auto withBuffer(const void* bytes, size_t size, BufferUse use, Transfer transfer) {
  const iovec buffer{const_cast<void*>(bytes), size};
  return withBuffers(&buffer, 1, use, transfer);
}

}  // namespace
}  // namespace rewarp

using namespace rewarp;

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, readability-identifier-naming)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define TRANSFERS(Result, name, parameters, arguments, bytes, use)                        \
  Result name parameters {                                                                \
    return withBuffer(data, bytes, BufferUse::use, [&] { return NEXT(name) arguments; }); \
  }

extern "C" {

// clang-format off
TRANSFERS(ssize_t, read, (int file, void* data, size_t size), (file, data, size), size, Fills)
TRANSFERS(ssize_t, __read_chk, (int file, void* data, size_t size, size_t room), (file, data, size, room), size, Fills)
TRANSFERS(ssize_t, pread, (int file, void* data, size_t size, off_t at), (file, data, size, at), size, Fills)
TRANSFERS(ssize_t, pread64, (int file, void* data, size_t size, off_t at), (file, data, size, at), size, Fills)
TRANSFERS(ssize_t, recv, (int file, void* data, size_t size, int flags), (file, data, size, flags), size, Fills)
TRANSFERS(size_t, fread, (void* data, size_t size, size_t count, FILE* file), (data, size, count, file),
          size * count, Fills)
TRANSFERS(size_t, __fread_chk, (void* data, size_t room, size_t size, size_t count, FILE* file),
          (data, room, size, count, file), size * count, Fills)

TRANSFERS(ssize_t, write, (int file, const void* data, size_t size), (file, data, size), size, Sends)
TRANSFERS(ssize_t, pwrite, (int file, const void* data, size_t size, off_t at), (file, data, size, at), size, Sends)
TRANSFERS(ssize_t, pwrite64, (int file, const void* data, size_t size, off_t at), (file, data, size, at), size, Sends)
TRANSFERS(ssize_t, send, (int file, const void* data, size_t size, int flags), (file, data, size, flags), size, Sends)
TRANSFERS(size_t, fwrite, (const void* data, size_t size, size_t count, FILE* file), (data, size, count, file),
          size * count, Sends)
// clang-format on

ssize_t readv(int file, const iovec* buffers, int count) {
  return withBuffers(buffers, count, BufferUse::Fills, [&] { return NEXT(readv)(file, buffers, count); });
}

ssize_t writev(int file, const iovec* buffers, int count) {
  return withBuffers(buffers, count, BufferUse::Sends, [&] { return NEXT(writev)(file, buffers, count); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, readability-identifier-naming)
