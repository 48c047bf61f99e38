#pragma once

#include "replayer/analysis/sources.h"
#include "tools/cli/dap/messages.h"

namespace rewarp::dap {

// A trace names a source file as the compiler did, perhaps on another machine. An editor names it by its path here.
class SourcePaths {
 public:
  explicit SourcePaths(std::vector<std::string> folders) : sources_(std::move(folders)) {}

  // The protocol's Source. It has no path if the file is not on this machine.
  Json describe(const std::string& file);
  // Which of the trace's files the editor means: all that lead to its path. If there is none, those that are not found
  // here and end most like the path, which are from then on taken to lie there.
  std::vector<std::string> filesAt(const std::string& path, const std::vector<std::string>& files);

 private:
  const std::string& pathOf(const std::string& file);

  Sources sources_;
  std::map<std::string, std::string> paths_;  // empty where none is known
};

}  // namespace rewarp::dap
