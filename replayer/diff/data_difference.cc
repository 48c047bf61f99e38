#include "replayer/diff/data_difference.h"

#include <cmath>

#include "format/base/words.h"
#include "format/model/blocks.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/diff/parameter_types.h"

namespace rewarp::diff {
namespace {

template <class Visit>
void forEachDifferingElement(std::size_t size, const Both<ByteView>& bytes, Visit visit) {
  const std::size_t length = std::min(bytes[0].size(), bytes[1].size());
  for (std::size_t at = 0; at + size <= length; at += size) {
    if (std::memcmp(&bytes[0][at], &bytes[1][at], size) != 0) visit(at);
  }
}

// A worker's variables and heap lie wherever its driver puts them, so only their looks tell: high in the address space,
// and not what a small integer or a float would be beside one large integer.
bool lookLikeAddresses(std::uint64_t one, std::uint64_t other) {
  constexpr Range kMapped{0x5500ULL << 32, 0x8000ULL << 32};
  if (!kMapped.holds(one) || !kMapped.holds(other)) return false;
  const auto isSmall = [](std::uint64_t word) {
    return std::abs(std::int64_t{static_cast<std::int32_t>(word)}) < 1 << 20;
  };
  const auto isFloat = [](std::uint64_t word) {
    return isLikelyFloat(std::bit_cast<float>(static_cast<std::uint32_t>(word)));
  };
  const bool areSmall = isSmall(one) && isSmall(other);
  const bool areFloats = one >> 32 == other >> 32 && isFloat(one) && isFloat(other);
  return !areSmall && !areFloats;
}

struct Tally {
  std::uint64_t elements = 0;
  std::uint64_t differing = 0;
  std::uint64_t nonFinite = 0;
  double absolute = 0;
  double relative = 0;
  Range bytes;
  Both<std::string> firstValues;

  void add(ElementType type, std::uint64_t address, const Both<ByteView>& both) {
    const std::size_t size = sizeOf(type);
    elements += both[0].size() / size;
    forEachDifferingElement(size, both, [&](std::size_t at) {
      if (differing++ == 0) {
        bytes.begin = address + at;
        firstValues = {textOfElement(type, &both[0][at]), textOfElement(type, &both[1][at])};
      }
      bytes.end = std::max(bytes.end, address + at + size);
      const double first = valueOf(type, &both[0][at]);
      const double second = valueOf(type, &both[1][at]);
      if (!std::isfinite(first - second)) {
        ++nonFinite;
      } else if (first != second) {
        absolute = std::max(absolute, std::abs(first - second));
        relative = std::max(relative, std::abs(first - second) / std::max(std::abs(first), std::abs(second)));
      }
    });
  }
};

// The tensor or allocation that holds an address.
struct Holder {
  const Block* block = nullptr;
  Range bytes{0, UINT64_MAX};
};

Holder holderOf(const Program& program, VertexId step, std::uint64_t address) {
  const Block* block = program.blocks().meantBy(program.vertex(step), address);
  if (block != nullptr && block->bytes.holds(address)) return {block, block->bytes};
  const auto id = allocationHolding(program, address, program.vertex(step).op->id);
  if (!id) return {};
  const Vertex& vertex = program.vertex(*id);
  const Operation::Reader op = vertex.op->get();
  return {nullptr, op.isGlobal() ? rangeOfBlock(op.getGlobal())
                   : op.isMap()  ? rangeOfBlock(op.getMap())
                                 : rangeOfBlock(vertex.work.getAllocate())};
}

}  // namespace

void ignoreAddresses(const Recordings& recordings, Contents& contents) {
  auto& [first, second] = contents.bytes;
  for (std::size_t at = -contents.addresses[0] % 8; at + 8 <= std::min(first.size(), second.size()); at += 8) {
    const auto one = loadUnaligned<std::uint64_t>(&first[at]);
    const auto other = loadUnaligned<std::uint64_t>(&second[at]);
    if (one == other || one >> 48 != 0) continue;
    const bool areAddresses =
        (recordings[0]->mayBeAddress(one) && recordings[1]->mayBeAddress(other)) || lookLikeAddresses(one, other);
    if (areAddresses || (recordings[0]->isTexture(one) && recordings[1]->isTexture(other)))
      std::memcpy(&second[at], &one, sizeof one);
  }
}

bool isLikelyFloat(double value) { return value == 0 || (std::abs(value) > 1e-20 && std::abs(value) < 1e20); }

ElementType guessType(const Both<ByteView>& bytes) {
  for (const ElementType type : {ElementType::FLOAT32, ElementType::FLOAT64}) {
    std::uint64_t differing = 0;
    std::uint64_t likely = 0;
    forEachDifferingElement(sizeOf(type), bytes, [&](std::size_t at) {
      const auto isLikely = [&](ByteView side) {
        const double value = valueOf(type, &side[at]);
        // A small negative integer reads as a NaN with its sign set.
        return isLikelyFloat(value) || std::isinf(value) || (std::isnan(value) && !std::signbit(value));
      };
      ++differing;
      likely += isLikely(bytes[0]) && isLikely(bytes[1]);
    });
    if (differing > 0 && likely * 10 >= differing * 9) return type;
  }
  return bytes[0].size() % 4 == 0 ? ElementType::INT32 : ElementType::UINT8;
}

double relativeDistance(ElementType type, const Both<ByteView>& bytes) {
  if (!isFloating(type) || bytes[0].size() % sizeOf(type) != 0) return INFINITY;
  double error = 0;
  double largest = 0;
  forEachDifferingElement(sizeOf(type), bytes, [&](std::size_t at) {
    const double first = valueOf(type, &bytes[0][at]);
    const double apart = std::abs(first - valueOf(type, &bytes[1][at]));
    error = std::isfinite(apart) ? std::max(error, apart) : INFINITY;
    if (std::isfinite(first)) largest = std::max(largest, std::abs(first));
  });
  return error == 0 ? 0 : error / largest;
}

std::string textOfElement(ElementType type, const std::uint8_t* from) {
  if (type == ElementType::INT64) return std::to_string(loadUnaligned<std::int64_t>(from));
  if (type == ElementType::UINT64) return std::to_string(loadUnaligned<std::uint64_t>(from));
  const double value = valueOf(type, from);
  if (!isFloating(type)) return std::to_string(static_cast<std::int64_t>(value));
  // Through a float, so that 0.1f does not show as 0.10000000149.
  return partOf(type) == ElementType::FLOAT64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

DataDifference describeData(const Recordings& recordings, Both<VertexId> steps, std::span<const Contents> all,
                            VertexId hint) {
  const int a = sideOfA(recordings);
  const Program& program = recordings[a]->program();
  const Contents& first = *std::ranges::find_if(all, &Contents::differs);
  const std::uint64_t offset = std::ranges::mismatch(first.bytes[0], first.bytes[1]).in1 - first.bytes[0].begin();
  const Holder holder = holderOf(program, steps[a], first.addresses[a] + offset);

  ElementType type = holder.block != nullptr ? holder.block->type : ElementType::UNKNOWN;
  if (type == ElementType::UNKNOWN)
    type = typePointedTo(recordings[0]->program(), hint, Range::sized(first.addresses[0], first.bytes[0].size()));
  const bool isGuessed = type == ElementType::UNKNOWN;
  if (isGuessed) type = guessType({first.bytes[0], first.bytes[1]});

  Tally tally;
  std::vector<const Contents*> sorted;
  for (const Contents& contents : all) sorted.push_back(&contents);
  std::ranges::sort(sorted, {}, [&](const Contents* contents) { return contents->addresses[a]; });
  const auto count = [&] {
    for (const Contents* contents : sorted) {
      const Range part = Range::sized(contents->addresses[a], contents->bytes[0].size()).clippedTo(holder.bytes);
      if (part.empty()) continue;
      const std::size_t skipped = part.begin - contents->addresses[a];
      tally.add(type, part.begin,
                {ByteView(contents->bytes[0]).subspan(skipped, part.size()),
                 ByteView(contents->bytes[1]).subspan(skipped, part.size())});
    }
  };
  count();
  // They are less than one element.
  if (tally.differing == 0) {
    type = ElementType::UINT8;
    tally = {};
    count();
  }

  DataDifference difference{
      tally.bytes, allocationAt(program, tally.bytes.begin, program.vertex(steps[a]).op->id), {}, {}};
  const bool isTensor = holder.block != nullptr && holder.block->type == type;
  if (holder.block != nullptr) difference.holder = "in " + program.blocks().describe(*holder.block);
  const std::uint64_t start = holder.bytes.begin != 0 ? holder.bytes.begin : first.addresses[a];
  const std::string place = isTensor ? BlockHistory::describePlace(*holder.block, tally.bytes.begin)
                                     : fmt::format("element {}", (tally.bytes.begin - start) / sizeOf(type));
  difference.amount = fmt::format("{} of {}{} {}", tally.differing, counted(tally.elements, "element"),
                                  isGuessed ? ", read as" : " of", nameOf(type));
  difference.facts = {fmt::format("first: {} is {}", place, inEach(recordings, tally.firstValues))};
  if (tally.nonFinite < tally.differing)
    difference.facts.push_back(
        fmt::format("largest difference: {:.3g} absolute, {:.3g} relative", tally.absolute, tally.relative));
  if (tally.nonFinite > 0)
    difference.facts.push_back(fmt::format("not finite in A or B: {} of those", tally.nonFinite));
  return difference;
}

std::string inEach(const Recordings& recordings, const Both<std::string>& texts) {
  const int a = sideOfA(recordings);
  return fmt::format("{} in {} and {} in {}", texts[a], recordings[a]->name(), texts[1 - a], recordings[1 - a]->name());
}

std::string describeAddress(const Program& program, VertexId step, std::uint64_t address) {
  if (const Block* block = program.blocks().meantBy(program.vertex(step), address))
    return fmt::format("{} of {}", BlockHistory::describePlace(*block, address), program.blocks().describe(*block));
  const std::string place = allocationAt(program, address, program.vertex(step).op->id);
  return place.empty() ? fmt::format("{:#x}", address) : place;
}

}  // namespace rewarp::diff
