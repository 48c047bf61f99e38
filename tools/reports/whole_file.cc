#include "tools/reports/whole_file.h"

#include <fcntl.h>

#include "format/base/file.h"
#include "format/base/stop_signals.h"

namespace rewarp {

void replaceWhole(const std::filesystem::path& path, ByteView bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::string unfinished = path.parent_path() / ("." + path.filename().string() + ".XXXXXX");
  const Descriptor file(mkostemp(unfinished.data(), O_CLOEXEC));
  checkErrno(file.get() >= 0, "cannot create " + path.string());
  const TemporaryPath temporary(unfinished);
  PrivateFile(unfinished).write(0, bytes);
  checkErrno(fdatasync(file.get()) == 0, "cannot write " + path.string());
  std::filesystem::rename(unfinished, path);
}

}  // namespace rewarp
