#include "replayer/job/origins.h"

#include <filesystem>

namespace rewarp {

schema::Frame::Reader lineOfCollective(capnp::List<schema::Frame>::Reader site) {
  for (unsigned i = indexOfCaller(site); i < site.size() && site[i].getFile().size() > 0; ++i) {
    const std::string extension = std::filesystem::path(text(site[i].getFile())).extension();
    if (!extension.starts_with(".h") && extension != ".cuh") return site[i];
  }
  return callerFrame(site);
}

std::string originOfCollective(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python) {
  const schema::Frame::Reader frame = lineOfCollective(site);
  return python.size() > 0 || !frame.hasObject() ? describeOrigin(site, python) : describeFrame(frame);
}

}  // namespace rewarp
