#pragma once

namespace rewarp {

// Makes one rank's run for `runTogether`.
[[noreturn]] void serveRank();

}  // namespace rewarp
