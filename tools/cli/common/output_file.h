#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/base/file.h"
#include "format/base/unfinished_file.h"

namespace rewarp {

// What `-o` names, or else standard output.
class OutputFile {
 public:
  // Throws Status::Usage if that is one of the inputs.
  OutputFile(std::optional<std::string> path, const std::vector<std::string>& inputs);

  void write(std::string_view text);
  // To be called once, at the end. Only then is an older file of the name replaced.
  void flush();

 private:
  void writeWaiting();

  std::optional<std::string> path_;
  std::optional<UnfinishedFile> unfinished_;
  std::optional<PrivateFile> file_;
  std::uint64_t written_ = 0;
  std::string waiting_;
};

}  // namespace rewarp
