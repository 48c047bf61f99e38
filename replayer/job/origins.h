// Where the user's code makes a collective. Programs wrap NCCL's calls in helpers, whose one line would tell nothing.
#pragma once

#include "format/model/names.h"

namespace rewarp {

// The caller's frame, or the first above it that lies in no header.
schema::Frame::Reader lineOfCollective(capnp::List<schema::Frame>::Reader site);
// As `describeOrigin`, with that frame.
std::string originOfCollective(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python);

}  // namespace rewarp
