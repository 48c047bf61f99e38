#include "replayer/core/launch_size.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

#include "format/code/fatbin.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

// From the kernel's name to its body. Empty if it is not there.
std::string headOfKernel(const std::vector<Bytes>& parts, const std::string& name) {
  for (const Bytes& part : parts) {
    for (const CodeForm& form : codeForms(part)) {
      const Bytes code = form.isPtx ? form.unpack() : Bytes();
      const std::string_view ptx(reinterpret_cast<const char*>(code.data()), code.size());
      const std::size_t begin = ptx.rfind(".entry " + name + "(");
      if (begin != std::string_view::npos) return std::string(ptx.substr(begin, ptx.find('{', begin) - begin));
    }
  }
  return {};
}

std::uint64_t volumeOfDirective(const std::string& head, const std::string& directive) {
  const std::size_t at = head.find(directive);
  if (at == std::string::npos) return 1;
  std::uint64_t volume = 1;
  const char* next = head.c_str() + at + directive.size();
  for (int axis = 0; axis < 3; ++axis) {
    char* end = nullptr;
    volume *= std::clamp<std::uint64_t>(std::strtoull(next, &end, 10), 1, UINT16_MAX);
    if (*end != ',') break;
    next = end + 1;
  }
  return volume;
}

}  // namespace

LaunchSize givenSizeOf(const Program& program, VertexId launch) {
  const auto described = program.vertex(launch).work.getLaunch();
  return {volumeOf(described.getGrid()), volumeOf(described.getBlock())};
}

LaunchSize trueSizeOf(const Program& program, VertexId launch) {
  const LaunchSize given = givenSizeOf(program, launch);
  const auto function = program.graph().objects().function(program.vertex(launch).work.getLaunch().getFunction());
  for (const RecordedOp& op : program.graph().operations()) {
    if (moduleLoadedBy(op.get()) != function.getModule()) continue;
    const std::string head = headOfKernel(imageParts(program.trace(), op), text(function.getName()));
    if (head.find(".blocksareclusters") == std::string::npos) break;
    return {given.blocks * volumeOfDirective(head, ".reqnctapercluster"), volumeOfDirective(head, ".reqntid")};
  }
  return given;
}

}  // namespace rewarp
