#include "replayer/values/nan_flow.h"

#include "format/model/collectives.h"
#include "format/model/work_traits.h"
#include "replayer/engines/common/mapping_aliases.h"
#include "replayer/values/contributions.h"

namespace rewarp::first_nan {
namespace {

// The blocks of a graph's node can only be asked for by address. A gap between them is searched in such strides, so
// far.
constexpr std::uint64_t kStrideToBlock = 256;
constexpr int kMostStridesToBlock = 64;

// By `Piece::Role`. Where they overlap, the later role counts.
using ByRole = std::array<RangeSet, 3>;

// A range with one type.
struct Typed {
  Range range;
  ElementType type{};
  const Block* block = nullptr;
  std::uint64_t base = 0;
};

bool isSameBlock(const Block* earlier, const Block* later) {
  while (later != nullptr && later != earlier) later = later->resizedFrom;
  return later == earlier;
}

// Gathers the ranges that belong together.
class Pieces {
 public:
  void add(const Typed& typed, Piece::Role role = {}, std::optional<StepId> writer = std::nullopt) {
    // An element goes with its last byte, which has the exponent.
    const std::uint64_t size = isFloating(typed.type) ? sizeOf(typed.type) : 1;
    const Range range{typed.range.begin / size * size, typed.range.end / size * size};
    if (range.empty()) return;
    const auto [entry, isNew] = places_.try_emplace({typed.base, typed.type, role, writer}, pieces_.size());
    if (isNew) pieces_.push_back({{}, typed.type, typed.block, typed.base, role, writer});
    pieces_[entry->second].bytes.add(range);
  }
  std::vector<Piece> take() { return std::move(pieces_); }

 private:
  std::map<std::tuple<std::uint64_t, ElementType, Piece::Role, std::optional<StepId>>, std::size_t> places_;
  std::vector<Piece> pieces_;
};

}  // namespace

// One pass through the recorded order.
class FloatFlow::Walk {
 public:
  explicit Walk(FloatFlow& flow) : flow_(flow), program_(flow.program_), blocks_(program_.blocks()) {}

  void visit(VertexId id) {
    vertex_ = &program_.vertex(id);
    own_.reset();
    if (noteAllocation(id)) return;
    const Work::Reader work = vertex_->work;
    Step step{.vertex = id, .isLaunch = work.isLaunch(), .written = {}, .found = {}};
    const ByRole touched = findBytes(step);
    if (std::ranges::all_of(touched, &RangeSet::empty)) return;
    step.written = typeWrites(touched.front());
    const StepId number = steps.size();
    step.isDetailed = !step.isLaunch || flow_.wanted_.contains(number);
    if (step.isDetailed) step.found = typeFinds(touched);
    if (work.isCopy()) inheritTypes(step);
    for (const Piece& piece : step.written) {
      for (const Range range : piece.bytes.ranges())
        writes_.assign(range, {number, piece.type, piece.block, piece.base});
    }
    steps.push_back(std::move(step));
  }

  std::vector<Step> steps;

 private:
  struct LastWrite {
    StepId step = 0;
    ElementType type{};
    const Block* block = nullptr;
    std::uint64_t base = 0;
  };

  bool noteAllocation(VertexId id) {
    const Operation::Reader op = vertex_->op->get();
    const Range range = vertex_->work.isAllocate() ? rangeOfBlock(vertex_->work.getAllocate())
                        : op.isMap()               ? rangeOfBlock(op.getMap())
                        : op.isGlobal()            ? rangeOfBlock(op.getGlobal())
                        : op.isUnmap()             ? rangeOfBlock(op.getUnmap())
                                                   : Range();
    if (vertex_->work.isFree()) allocations_.erase(program_.graph().freedAt(id));
    if (op.isUnmap()) {
      allocations_.erase(range);
    } else if (!range.empty()) {
      // Mappings that touch are one buffer, as in an expandable segment.
      const auto* below = op.isMap() ? allocations_.find(range.begin - 1) : nullptr;
      allocations_.assign(below != nullptr && below->value ? range.widenedTo(below->range) : range, op.isMap());
      if (!op.isGlobal()) writes_.erase(range);
    }
    return !range.empty() || vertex_->work.isFree();
  }

  ByRole findBytes(Step& step) {
    const Operation::Reader op = vertex_->op->get();
    const Footprint* footprint = flow_.data_.footprintOf(step.vertex);
    RangeSet written = MappingAliases::withoutAliases(flow_.data_.writtenBy(step.vertex));
    RangeSet read = flow_.data_.downloadedBy(step.vertex);
    step.isOutput = !read.empty() && !vertex_->work.isCollectives();
    step.hasFootprint = !step.isLaunch || footprint != nullptr;
    if (op.isMemory()) {
      for (const auto variable : op.getMemory().getGlobals()) allocations_.assign(rangeOfBlock(variable), false);
      for (const auto piece : op.getMemory().getPieces()) {
        if (piece.getPlace().getKind() != schema::Place::Kind::ARRAY)
          written.add(Range::sized(piece.getPlace().getAddress(), piece.getExtent().getWidth()));
      }
    }
    const RangeSet spanned = !step.hasFootprint     ? bytesPointedInto()
                             : footprint != nullptr ? (*footprint)[Touch::GUESSED_READ]
                                                    : RangeSet();
    if (!step.hasFootprint) written = spanned;
    for (const Touch touch : {Touch::READ, Touch::ATOMIC_READ, Touch::ATOMIC_WRITE}) {
      if (footprint != nullptr && !step.isOutput) read.add((*footprint)[touch]);
    }
    return {written, MappingAliases::withoutAliases(spanned), MappingAliases::withoutAliases(read)};
  }

  RangeSet bytesPointedInto() {
    RangeSet bytes;
    for (const auto& [pointer, type] : own().pointers) {
      if (const Block* block = blocks_.meantBy(*vertex_, pointer)) {
        bytes.add(block->bytes);
      } else if (const auto* allocation = allocations_.find(pointer)) {
        bytes.add(allocation->range);
      }
    }
    return bytes;
  }

  // What the work itself says of types.
  const PointerTypes::OfLaunch& own() {
    if (own_) return *own_;
    own_ = vertex_->work.isLaunch() ? flow_.pointerTypes_.of(vertex_->work.getLaunch()) : PointerTypes::OfLaunch();
    if (!isCollective(vertex_->work)) return *own_;
    for (const auto call : vertex_->work.getCollectives().getCalls())
      own_->pointers[call.getSend()] = own_->pointers[call.getReceive()] = elementTypeOf(call.getType());
    return *own_;
  }

  std::vector<const Block*> blocksIn(Range range) const {
    if (vertex_->node == kNoNode || blocks_.all().empty()) return blocks_.liveIn(range, vertex_->op->id);
    std::vector<const Block*> found;
    for (int misses = 0; !range.empty() && misses < kMostStridesToBlock;) {
      const Block* block = blocks_.meantBy(*vertex_, range.begin);
      if (block != nullptr) found.push_back(block);
      misses = block == nullptr ? misses + 1 : 0;
      range.begin =
          std::max(block == nullptr ? (range.begin | (kStrideToBlock - 1)) + 1 : block->room.end, range.begin + 1);
    }
    return found;
  }

  // A pointer speaks for the bytes from it up to the next, within the block or allocation.
  void typeByPointers(Range range, Range holder, const Block* block, std::vector<Typed>& into) {
    const auto& pointers = own().pointers;
    const bool isPointedInto = pointers.lower_bound(holder.begin) != pointers.lower_bound(holder.end);
    while (!range.empty()) {
      const auto next = pointers.upper_bound(range.begin);
      Typed typed{{range.begin, next == pointers.end() ? range.end : std::min(range.end, next->first)},
                  isPointedInto ? ElementType::UNKNOWN : own().elsewhere,
                  block,
                  holder.begin};
      if (next != pointers.begin() && holder.holds(std::prev(next)->first))
        std::tie(typed.base, typed.type) = *std::prev(next);
      into.push_back(typed);
      range.begin = typed.range.end;
    }
  }

  // Bytes that a rounded footprint takes in beyond a tensor or an allocation are left out.
  std::vector<Typed> typesIn(Range range) {
    std::vector<Typed> types;
    const auto addBare = [&](Range bare) {
      for (const auto& allocation : allocations_.overlapping(bare))
        typeByPointers(bare.clippedTo(allocation.range), allocation.range, nullptr, types);
      if (vertex_->work.isLaunch()) return;
      for (const Range pageable : allocations_.gaps(bare)) types.push_back({.range = pageable, .base = pageable.begin});
    };
    for (const Block* block : blocksIn(range)) {
      addBare({range.begin, block->room.begin});
      const Range inside = range.clippedTo(block->bytes);
      if (block->type == ElementType::UNKNOWN || block->type == ElementType::UINT8) {
        typeByPointers(inside, block->bytes, block, types);
      } else if (!inside.empty()) {
        types.push_back({inside, partOf(block->type), block, block->bytes.begin});
      }
      range.begin = block->room.end;
    }
    addBare(range);
    return types;
  }

  std::vector<Piece> typeWrites(const RangeSet& written) {
    Pieces pieces;
    for (const Range range : written.ranges()) {
      for (const Typed& typed : typesIn(range)) pieces.add(typed);
    }
    return pieces.take();
  }

  // The host's writes are noticed late, so they may seem to be older than their block.
  bool stillHolds(const LastWrite& write, const Block* block) const {
    return block == nullptr || write.block == nullptr || isSameBlock(write.block, block) ||
           program_.vertex(steps[write.step].vertex).isHostWrite();
  }

  std::vector<Piece> typeFinds(const ByRole& bytes) {
    RangeMap<Piece::Role> touched;
    for (std::size_t role = 0; role < bytes.size(); ++role) {
      for (const Range range : bytes.at(role).ranges()) touched.assign(range, static_cast<Piece::Role>(role));
    }
    Pieces pieces;
    for (const auto& [range, role] : touched.all()) {
      for (const Typed& typed : typesIn(range)) {
        const Block* block = typed.block;
        const auto counts = [this, block](const LastWrite& write) { return stillHolds(write, block); };
        for (const auto& [written, write] : writes_.overlapping(typed.range)) {
          if (!counts(write)) continue;
          Typed part = typed.type == ElementType::UNKNOWN ? Typed{{}, write.type, typed.block, write.base} : typed;
          part.range = written.clippedTo(typed.range);
          pieces.add(part, role, write.step);
        }
        for (const Range gap : writes_.gaps(typed.range, counts))
          pieces.add({gap, typed.type, typed.block, typed.base}, role);
      }
    }
    return pieces.take();
  }

  // What a copy writes has the types of its source, where no tensor says otherwise.
  void inheritTypes(Step& step) const {
    const auto copy = vertex_->work.getCopy();
    const bool isLinear = copy.getExtent().getHeight() == 1 && copy.getExtent().getDepth() == 1;
    const std::uint64_t shift = copy.getTo().getAddress() - copy.getFrom().getAddress();
    RangeMap<ElementType> sources;
    std::set<ElementType> all;
    for (const Piece& piece : step.found) {
      if (piece.role != Piece::Role::Read) continue;
      all.insert(piece.type);
      for (const Range range : piece.bytes.ranges())
        sources.assign({range.begin + shift, range.end + shift}, piece.type);
    }
    if (!isLinear) sources.assign({0, UINT64_MAX}, all.size() == 1 ? *all.begin() : ElementType::UNKNOWN);
    Pieces pieces;
    for (const Piece& piece : step.written) {
      for (const Range range : piece.bytes.ranges()) {
        const bool inherits = piece.type == ElementType::UNKNOWN;
        for (const auto& [source, type] : sources.overlapping(range))
          pieces.add({source.clippedTo(range), inherits ? type : piece.type, piece.block, piece.base});
        for (const Range gap : sources.gaps(range)) pieces.add({gap, piece.type, piece.block, piece.base});
      }
    }
    step.written = pieces.take();
  }

  FloatFlow& flow_;
  const Program& program_;
  const BlockHistory& blocks_;
  RangeMap<bool> allocations_;  // true for mappings
  RangeMap<LastWrite> writes_;
  const Vertex* vertex_ = nullptr;
  std::optional<PointerTypes::OfLaunch> own_;
};

FloatFlow::FloatFlow(const Program& program, const Footprints& footprints, std::optional<WorkKey> end)
    : program_(program), data_(program, footprints), pointerTypes_(program), order_(verticesInRecordedOrder(program)) {
  if (end) order_.erase(std::ranges::find(order_, program.find(*end)), order_.end());
  detail({});
}

void FloatFlow::detail(const std::set<StepId>& launches) {
  wanted_.insert(launches.begin(), launches.end());
  for (StepId step = 0; step < steps_.size(); ++step) {
    if (std::ranges::any_of(steps_[step].written, &Piece::isOpaque)) wanted_.insert(step);
  }
  Walk walk(*this);
  for (const VertexId id : order_) walk.visit(id);
  steps_ = std::move(walk.steps);
}

RangeSet FloatFlow::bytesWrittenBy(StepId step) const {
  return MappingAliases::withoutAliases(data_.writtenBy(steps_[step].vertex));
}

std::string_view FloatFlow::ptxOf(StepId launch) const {
  const std::uint32_t function = program_.vertex(steps_[launch].vertex).work.getLaunch().getFunction();
  const cpu::Function* kernel = pointerTypes_.findPtx(program_.graph().objects().function(function));
  return kernel == nullptr ? std::string_view() : kernel->body;
}

}  // namespace rewarp::first_nan
