#include "replayer/core/pointers.h"

#include "format/model/work_traits.h"

namespace rewarp {

std::vector<std::uint64_t> addressesAmongArguments(Work::Reader work) {
  constexpr std::uint64_t kLowestAddress = 64 * kKiB;
  constexpr int kBitsOfAddress = 57;
  std::vector<std::uint64_t> addresses;
  if (work.isLaunch()) {
    forEachWord(view(work.getLaunch().getParameters()), [&](std::uint64_t word) {
      if (word >= kLowestAddress && word >> kBitsOfAddress == 0) addresses.push_back(word);
    });
  }
  forEachDeclaredAccess(work, [&](const DeclaredAccess& access) { addresses.push_back(access.region.span().begin); });
  std::ranges::sort(addresses);
  addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  return addresses;
}

const Block* blockBehind(const Program& program, VertexId work, std::uint64_t address) {
  const Vertex& vertex = program.vertex(work);
  const Block* block = program.blocks().meantBy(vertex, address);
  if (block == nullptr) block = program.blocks().lastAt(address, vertex.op->id);
  while (block != nullptr && block->resizedTo != nullptr && block->freedAt <= vertex.op->id) block = block->resizedTo;
  return block;
}

std::vector<Pointer> pointersIntoBlocks(const Program& program, VertexId work) {
  std::vector<Pointer> pointers;
  if (program.blocks().all().empty()) return pointers;
  for (const std::uint64_t address : addressesAmongArguments(program.vertex(work).work)) {
    if (const Block* block = blockBehind(program, work, address)) pointers.push_back({address, block});
  }
  return pointers;
}

}  // namespace rewarp
