#pragma once

#include "format/base/host_alias.h"
#include "format/model/region.h"
#include "recorder/capture/core/call.h"

namespace rewarp {

inline ByteView memoryAt(Range range) { return {unprotectedPointerTo(range.begin), range.size()}; }

// Commits the hash, and the first bytes, of what a copy left in host memory. `early` makes it a host read.
void emitDownload(Call& call, OpId copy, std::int32_t node, schema::Place::Kind kind, const Region& region,
                  bool early = false);

// Commits a host read of a buffer that `work` reaches. What the host saw there may be half done, so it is no output.
void emitSharedRead(Call& call, OpId work, std::int32_t node, std::uint64_t address, schema::Download::Seen seen);

}  // namespace rewarp
