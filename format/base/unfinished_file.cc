#include "format/base/unfinished_file.h"

#include <fmt/core.h>

#include <filesystem>

namespace rewarp {

UnfinishedFile::UnfinishedFile(const std::string& path, pid_t process) : target_(path) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) return;
  target_ = std::filesystem::weakly_canonical(path);
  temporary_.emplace(fmt::format("{}.{}.part", target_, process));
}

void UnfinishedFile::finish() const {
  if (temporary_) std::filesystem::rename(temporary_->path(), target_);
}

}  // namespace rewarp
