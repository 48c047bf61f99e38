#include "tools/cli/dap/source_paths.h"

#include <algorithm>
#include <utility>

#include "format/model/names.h"

namespace rewarp::dap {
namespace {

std::size_t partsInCommonAtEnd(const std::filesystem::path& a, const std::filesystem::path& b) {
  const std::vector<std::filesystem::path> ours(a.begin(), a.end());
  const std::vector<std::filesystem::path> theirs(b.begin(), b.end());
  return std::mismatch(ours.rbegin(), ours.rend(), theirs.rbegin(), theirs.rend()).first - ours.rbegin();
}

}  // namespace

const std::string& SourcePaths::pathOf(const std::string& file) {
  const auto [known, isNew] = paths_.try_emplace(file);
  if (const auto found = isNew ? sources_.find(file) : std::nullopt)
    known->second = std::filesystem::absolute(*found).lexically_normal();
  return known->second;
}

Json SourcePaths::describe(const std::string& file) {
  Json source = {{"name", printable(std::filesystem::path(file).filename().string())}};
  if (const std::string& path = pathOf(file); !path.empty()) {
    source["path"] = path;
  } else {
    source["presentationHint"] = "deemphasize";
    source["origin"] = printable(file) + R"( is not on this machine: name its folder in "source")";
  }
  return source;
}

std::vector<std::string> SourcePaths::filesAt(const std::string& path, const std::vector<std::string>& files) {
  std::vector<std::string> same;
  std::vector<std::string> likeliest;
  std::size_t mostInCommon = 1;
  for (const std::string& file : files) {
    std::error_code missing;
    const std::string& known = pathOf(file);
    if (!known.empty() && (known == path || std::filesystem::equivalent(known, path, missing))) same.push_back(file);
    const std::size_t inCommon = known.empty() ? partsInCommonAtEnd(file, path) : 0;
    if (inCommon < mostInCommon) continue;
    if (std::exchange(mostInCommon, inCommon) < inCommon) likeliest.clear();
    likeliest.push_back(file);
  }
  if (same.empty()) same = std::move(likeliest);
  // The editor's spelling wins, or a link would make it open the file a second time.
  for (const std::string& file : same) paths_[file] = path;
  return same;
}

}  // namespace rewarp::dap
