#include "replayer/core/launch_size.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

#include "format/code/ptx_text.h"

namespace rewarp {
namespace {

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
  const std::string head(headOfKernel(program.ptxOf(function.getModule()), text(function.getName())));
  if (head.find(".blocksareclusters") == std::string::npos) return given;
  return {given.blocks * volumeOfDirective(head, ".reqnctapercluster"), volumeOfDirective(head, ".reqntid")};
}

}  // namespace rewarp
