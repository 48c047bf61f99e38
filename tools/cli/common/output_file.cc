#include "tools/cli/common/output_file.h"

#include <filesystem>

#include "format/base/error.h"

namespace rewarp {

OutputFile::OutputFile(std::optional<std::string> path, const std::vector<std::string>& inputs)
    : path_(std::move(path)) {
  for (std::error_code missing; const std::string& input : inputs) {
    if (path_ && std::filesystem::equivalent(input, *path_, missing))
      fail(Status::Usage, "-o would overwrite {}", input);
  }
}

void OutputFile::write(std::string_view text) {
  waiting_ += text;
  if (waiting_.size() >= kMiB) writeWaiting();
}

void OutputFile::flush() {
  writeWaiting();
  if (unfinished_) unfinished_->finish();
}

void OutputFile::writeWaiting() {
  if (path_ && !file_) file_.emplace(unfinished_.emplace(*path_).path());
  if (file_) {
    file_->write(written_, bytesOfText(waiting_));
  } else {
    checkErrno(std::fwrite(waiting_.data(), 1, waiting_.size(), stdout) == waiting_.size(), "cannot print");
  }
  written_ += waiting_.size();
  waiting_.clear();
}

}  // namespace rewarp
