#pragma once

#include "replayer/simulator/instructions/warp_product.h"
#include "replayer/simulator/values/launch_tracker.h"

namespace rewarp::cpu {

// The shadow of one warp's registers and local memory, and how each instruction changes that and the shadow of the
// rest.
//
// Nearly all values are defined. So a register's shadow is a mask of the lanes that have any undefined bit, and an
// instruction whose inputs have none only clears the masks of its results. A frame that has never had one skips even
// that.
//
// Many rules need no knowledge of their instruction. They run its own handler on other rows: on the shadows, if it only
// moves bits, or else on the extremes that the undefined bits could take.
//
// The shadows of the results are written first, while the inputs are still there, and the instruction runs last. So an
// address may be one on which it is about to fault, and nothing here may trust it.
class WarpTracker final : public ValueObserver {
 public:
  WarpTracker(LaunchTracker& launch, Warp& warp, ShadowBytes& shared);
  void restart();

  void run(const Instruction& instruction, Mask running, Mask lanes) override;
  void runCollective(const Instruction& instruction, Mask lanes, std::span<const Part> parts) override;
  void enterCall(U32 frame, const Kernel::Routine& routine, U32 stackBase, Mask lanes) override;
  void copyLocal(Mask lanes, U32 from, U32 to, U32 size) override;
  void copy(const Instruction& instruction, unsigned lane, const Copy& piece) override;
  void noteWrite(const Instruction& instruction, unsigned lane, Space space, Range bytes) override;
  void noteAllocation(Range bytes) override;

 private:
  static constexpr unsigned kWidestAccess = 32;
  static constexpr unsigned kMostProbed = 8;  // operands
  using Kind = ValueRule::Kind;
  using Variant = ValueRule::Variant;
  using Pointer = ValueRule::Pointer;
  using Cause = BadAccess::Cause;
  using Values = Row<U64>;
  using Tags = Row<Tag>;
  using Probe = std::array<Values, kMostProbed>;

  struct Frame {
    void makeRoom(U32 count);

    bool isTainted = false;       // some row may be
    std::vector<Mask> undefined;  // for each row
    std::vector<RowShadow> rows;  // of use only in those lanes
    std::vector<Tags> tags;
  };
  // Where an address of any space leads.
  struct Spot {
    Space space{};
    U64 offset = 0;
    ShadowBytes* shared = nullptr;  // null if the block does not run
  };
  // The shadow from some byte on, as far as it lies together.
  struct Stretch {
    ShadowBytes* bytes = nullptr;  // null if they are defined, or not there
    U64 at = 0;
    U64 size = 0;
  };
  // What one lane reads or writes at once.
  struct Access {
    unsigned lane = 0;
    Space space{};
    U64 address = 0;
    U32 size = 0;
    Tag tag = kNoPointer;
  };
  struct Piece {
    bool isDefined() const { return areZero(bits.data(), bits.size()); }

    std::array<U8, kWidestAccess> bits{};
    std::array<Origin, kWidestAccess> origins;  // of use where there are bits
  };
  // The accesses of all lanes of one instruction.
  struct Accesses {
    Access of(unsigned lane) const {
      return {lane, space, addresses[lane], size, tags != nullptr ? (*tags)[lane] : kNoPointer};
    }

    Values addresses;
    Mask lanes = 0;
    Space space{};
    U32 size = 0;
    U64 lowest = 0;
    U64 highest = 0;
    const Tags* tags = nullptr;
  };
  // Undefined lines of a factor: rows of A, or columns of B.
  using Lines = std::vector<Origin>;

  // warp_tracker.cc
  void begin(const Instruction& instruction, const Instruction& own);
  void runFollowed(const Instruction& instruction, Mask running, Mask lanes);
  void propagate(Mask lanes);
  void startFrame(Frame& frame, const KernelRules::Routine& routine, Mask lanes);
  void nameUnset(Mask running, Mask lanes);
  void nameUnset(const OperandRule& operand, std::optional<unsigned> index, Mask lanes);
  unsigned operandCount() const { return instruction_->operandCount; }
  bool isOutput(unsigned index) const { return (*instruction_)[index].output; }
  Mask undefinedIn(unsigned index) const { return frame_->undefined[operands_[index].row]; }
  Mask undefinedInputs() const;
  RowShadow read(const OperandRule& operand, Mask lanes) const;
  RowShadow read(unsigned index, Mask lanes) const { return read(operands_[index], lanes); }
  // It goes by the bits, and not by `shadow.lanes`.
  void write(const OperandRule& operand, Mask lanes, const RowShadow& shadow);
  void write(unsigned index, Mask lanes, const RowShadow& shadow) { write(operands_[index], lanes, shadow); }
  void defineOutputs(Mask lanes);
  // Gives `into` these bits, with the origins that `from` has in their lanes.
  void merge(RowShadow& into, const Values& bits, const RowShadow& from);
  void mergeWhole(RowShadow& into, const RowShadow& from);
  void add(RowShadow& into, unsigned lane, U64 bits, Origin origin);
  void use(const OperandRule& operand, Mask lanes, BadAccess::Use kind);
  void useInputs(Mask lanes, BadAccess::Use kind);
  void use(Origin origin, unsigned lane, BadAccess::Use kind);
  Origin addOrigin(unsigned lane, const LaunchTracker::Source& source);
  void refillOutputs(Mask lanes);
  Values valuesOf(unsigned index) const;
  void overwrite(Operand operand, unsigned lane, U64 bits);

  // computing.cc
  void compute(Mask lanes);
  Probe operandValues() const;
  // Runs the handler on these inputs, and leaves the outputs among them.
  void probe(Probe& values, Handler handler);
  RowShadow mixed(Mask lanes);
  RowShadow moved(Mask lanes);
  void tryExtremes(Mask lanes);
  RowShadow equated(Mask lanes);
  RowShadow multiplied(Mask lanes);
  RowShadow inFields(Mask lanes);
  void writeResult(unsigned index, Mask lanes, RowShadow shadow);

  // memory_shadow.cc
  Spot spotOf(Space space, U64 address);
  Stretch stretchAt(const Spot& spot, unsigned lane, bool makes);
  void growLocal();
  Accesses accessesOf(unsigned operand, Space space, U64 offset, U32 size, Mask lanes);
  // The lanes that need a closer look: they may read undefined bytes, or are out of bounds.
  Mask suspectReads(const Accesses& all);
  void define(const Accesses& all, Mask lanes);
  void define(Space space, Range bytes, unsigned lane);
  bool isDefined(Space space, Range bytes, unsigned lane);
  Piece readPiece(const Access& access, bool refillsMemory);
  void nameUnwritten(const Access& access, const Spot& spot, Piece& piece, bool refillsMemory);
  void writePiece(const Access& access, const Piece& piece);
  void unpack(const Piece& piece, unsigned at, unsigned size, RowShadow& into, unsigned lane, unsigned shift);
  static void pack(Piece& piece, unsigned at, unsigned size, const RowShadow& from, unsigned lane, unsigned shift);
  U8* bytesAt(const Access& access);

  // accessing.cc
  void load(Mask lanes);
  void store(Mask lanes);
  void update(Mask lanes);
  void updateLane(const Access& access, const RowShadow& value, const RowShadow& swapped, RowShadow& result);
  void copyChunk(const Access& from, const Access& to, U32 reducedBytes);
  void moveTiles(Mask lanes);
  void moveFragment(Mask lanes);

  // pointers.cc
  const Tags* tagsOf(unsigned index, Tags& room) const;
  void followPointers(Mask lanes);
  Tags derivedTags();
  void moveStoredTags(Mask lanes);
  // The bytes of the access that are within its bounds.
  Range insideOf(const Access& access);
  Mask outsideLanes(const Accesses& all);
  Origin addOutside(const Access& access);
  void checkWrite(const Access& access);

  // exchanging.cc
  void propagateCollective(Mask lanes);
  void shuffle(Mask lanes);
  void vote(Mask lanes);
  void reduce(Mask lanes);
  RowShadow transposed(const RowShadow& tile);

  // products.cc
  void addLines(Lines& lines, unsigned first, unsigned operand);
  void addSharedLines(const WarpProduct& product, unsigned lane, Lines& rows, Lines& columns);
  void writeSums(const ProductForm& form, const Lines& rows, const Lines& columns, std::array<Range, 2> operands,
                 Mask lanes);
  void multiplyMatrices(Mask lanes);
  void multiplyInGroup(Mask lanes);
  void multiplyQuads(Mask lanes);

  // non_finite.cc
  NonFiniteTrail::Record recordHere(NonFiniteStep::Kind kind, unsigned lane) const;
  void computeFloats(Mask lanes);
  Origin blame(unsigned lane, unsigned field, double result, const Probe& values, std::span<const RowShadow> inputs);
  void siftResults(Mask lanes, Type type, NonFiniteStep::Kind kind);
  void markLoaded(const Access& access, Piece& piece);

  LaunchTracker& launch_;
  Warp& warp_;
  ShadowBytes& shared_;
  const Instruction* const code_;
  const ValueRule* const rules_;
  std::deque<Frame> frames_;  // by their numbers
  Frame& root_;
  std::vector<ShadowBytes> local_;            // for each lane, or none
  std::vector<std::vector<Tag>> storedTags_;  // likewise; one for each word
  Mask swappedPart_ = 0;  // lanes that have yet to test a compare-and-swap of a word that is partly undefined

  // The instruction that is running. The first may be a copy, for lanes that were gathered.
  const Instruction* instruction_ = nullptr;
  const Instruction* own_ = nullptr;
  const ValueRule* rule_ = nullptr;
  const OperandRule* operands_ = nullptr;
  Frame* frame_ = nullptr;
  Tags constantTags_{};
  Mask refilled_ = 0;  // lanes whose results get other bits once it has run
};

}  // namespace rewarp::cpu
