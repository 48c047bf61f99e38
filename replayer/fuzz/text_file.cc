#include "replayer/fuzz/text_file.h"

#include "format/base/error.h"
#include "format/base/file.h"

namespace rewarp {

std::string readTextFile(const std::string& path, std::uint64_t mebibytes, const char* what) {
  const InputFile file(path);
  if (file.size() > mebibytes * kMiB)
    fail(Status::BadFile, "{} is over {} MiB, which is too much for {}", path, mebibytes, what);
  const Bytes bytes = file.read(0, file.size());
  std::string_view content = textOfBytes(bytes);
  // Any such file begins with an ASCII character, and in UTF-16 one half of that is zero.
  const bool beginsWide = content.size() >= 2 && (content[0] == 0) != (content[1] == 0);
  if (beginsWide || content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF"))
    fail(Status::BadFile, "{} is in UTF-16: save it as UTF-8", path);
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  return std::string(content);
}

}  // namespace rewarp
