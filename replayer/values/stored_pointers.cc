#include "replayer/values/stored_pointers.h"

#include <unordered_set>

namespace rewarp {
namespace {

constexpr std::uint64_t kMostSearchedBytes = 256 * kMiB;

// Aligned words of all that the launch read, but for tensors whose type rules pointers out.
RangeSet bytesToSearch(const CheckContext& context, VertexId launch) {
  const Program& program = context.program;
  const RangeSet read = useBy(context, launch).read.bridged();
  RangeSet words;
  RangeSet numbers;
  for (const Range range : read.ranges()) {
    words.add({roundUp(range.begin, sizeof(std::uint64_t)), roundDown(range.end, sizeof(std::uint64_t))});
    for (const Block* block : program.blocks().liveIn(range, program.vertex(launch).op->id)) {
      if (isFloating(block->type)) numbers.add(block->room);
    }
  }
  return words.without(numbers);
}

// A footprint lacks what is read as a constant.
std::vector<Range> variablesOf(const Program& program) {
  std::vector<Range> variables;
  const auto add = [&](schema::Global::Reader variable) {
    variables.push_back(Range::sized(variable.getAddress(), roundDown(variable.getSize(), sizeof(std::uint64_t))));
  };
  for (const RecordedOp& op : program.graph().operations()) {
    if (op.get().isGlobal()) add(op.get().getGlobal());
  }
  std::erase_if(variables, [](Range range) { return range.size() > 64 * kKiB; });
  return variables;
}

// Those that the misuse reaches into, live or not.
std::set<const Block*> blocksReachedBy(const Program& program, const Misuse& misuse) {
  const OpId time = program.vertex(misuse.work).op->id;
  std::set<const Block*> reached;
  for (const Range range : misuse.bytes.ranges()) {
    for (std::uint64_t address = range.begin; address < range.end;) {
      const Block* block = program.blocks().lastAt(address, time);
      if (block != nullptr && block != misuse.block) reached.insert(block);
      address = block != nullptr ? block->room.end : roundDown(address, kBytesOfLine) + kBytesOfLine;
    }
  }
  return reached;
}

// Some kernels take one pointer, and the distances of other tensors from it.
bool isReachedByOffset(const Block& block, std::span<const Pointer> bases,
                       const std::unordered_set<std::uint64_t>& words) {
  return std::ranges::any_of(bases, [&](const Pointer& base) {
    const auto distance = static_cast<std::int64_t>(block.bytes.begin - base.address);
    return std::ranges::any_of(std::array{1, 2, 4, 8},
                               [&](std::int64_t size) { return words.contains(distance / size); });
  });
}

void addPointersFor(const Program& program, const Misuse& misuse, const std::unordered_set<std::uint64_t>& words,
                    std::vector<std::uint64_t>& pointers) {
  const std::vector<Pointer> bases = pointersIntoBlocks(program, misuse.work);
  RangeSet rooms;
  for (const Block* block : blocksReachedBy(program, misuse)) {
    rooms.add(block->room);
    if (!misuse.isAdjacent && isReachedByOffset(*block, bases, words)) pointers.push_back(block->bytes.begin);
  }
  std::ranges::copy_if(words, std::back_inserter(pointers),
                       [&](std::uint64_t word) { return rooms.meets(Range::sized(word, 1)); });
}

}  // namespace

bool mayFollowStoredPointer(const Program& program, const Misuse& misuse) {
  return !misuse.isStale && program.vertex(misuse.work).work.isLaunch() && !blocksReachedBy(program, misuse).empty();
}

std::map<VertexId, std::vector<std::uint64_t>> findStoredPointers(const CheckContext& context,
                                                                  std::span<const Misuse> misuses) {
  const Program& program = context.program;
  const std::vector<Range> variables = variablesOf(program);
  std::map<VertexId, std::unordered_set<std::uint64_t>> words;
  RunRequest request = context.request();
  std::set<VertexId> launches;
  for (const Misuse& misuse : misuses) {
    if (!launches.insert(misuse.work).second) continue;
    const RangeSet bytes = bytesToSearch(context, misuse.work);
    if (bytes.size() > kMostSearchedBytes) continue;
    const WorkKey work = program.keyOf(misuse.work);
    // One for each run of bytes, since an inspection gives nothing if any of its bytes are the driver's own.
    request.inspections.push_back({Inspection::Kind::Read, work, false, {}});
    for (const Range range : bytes.ranges())
      request.inspections.push_back({Inspection::Kind::Read, work, false, RangeSet::of(range)});
    for (const Range range : variables)
      request.inspections.push_back({Inspection::Kind::Read, work, false, RangeSet::of(range)});
  }
  if (request.inspections.empty()) return {};
  for (const InspectionResult& result : context.executor.tryRun(request).inspected) {
    auto& own = words[program.find(request.inspections[result.inspection].work).value_or(0)];
    forEachWord(result.bytes, [&](std::uint64_t word) { own.insert(word); });
  }
  std::map<VertexId, std::vector<std::uint64_t>> pointers;
  for (const Misuse& misuse : misuses) {
    const auto own = words.find(misuse.work);
    if (own == words.end()) continue;
    forEachWord(view(program.vertex(misuse.work).work.getLaunch().getParameters()),
                [&](std::uint64_t word) { own->second.insert(word); });
    addPointersFor(program, misuse, own->second, pointers[misuse.work]);
  }
  return pointers;
}

}  // namespace rewarp
