#pragma once

#include <cstdint>
#include <string>

namespace rewarp {

// A file that people edit, without its byte order mark. Throws Status::BadFile if it is in UTF-16, or has more than
// `mebibytes`. `what` names such files, as in "too much for suppressions".
std::string readTextFile(const std::string& path, std::uint64_t mebibytes, const char* what);

}  // namespace rewarp
