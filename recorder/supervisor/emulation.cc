#include "recorder/supervisor/emulation.h"

#include <unistd.h>

#include <sstream>

#include "format/base/error.h"
#include "format/code/linkage.h"

namespace rewarp {

std::string findProgram(const std::string& name) {
  const char* folders = std::getenv("PATH");
  std::istringstream path(name.find('/') == std::string::npos && folders != nullptr ? folders : "");
  for (std::string folder; std::getline(path, folder, ':');) {
    if (const auto file = std::filesystem::path(folder) / name; access(file.c_str(), X_OK) == 0) return file;
  }
  return name;
}

void requireEmulable(const std::string& program) {
  const CudaLinkage linkage = cudaLinkageOf(findProgram(program));
  // nvcc links the runtime into a program of the driver API too. The emulator speaks up if that one does call it.
  if (linkage.inner != InnerRuntime::None && linkage.needsDriver) return;
  if (const std::string reason = whyNotEmulable(linkage, program); !reason.empty())
    throw Error(Status::RecorderFailed, reason);
}

}  // namespace rewarp
