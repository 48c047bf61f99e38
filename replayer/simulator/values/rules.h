// How each instruction of a kernel passes on what is known of its operands. It is read from the statements' text once
// for each kernel, apart from decoding, so a run that follows no values pays nothing for it.
#pragma once

#include "replayer/simulator/decode/listing.h"
#include "replayer/simulator/instructions/lanewise.h"

namespace rewarp::cpu {

// What a pointer may derive from, as bits.
enum PointerFamily : U8 { kOfArrays = 1, kOfParameters = 2 };

struct OperandRule {
  static constexpr U32 kNoSource = UINT32_MAX;

  U64 bits = 0;            // that count. The rest of a row may hold anything
  U32 row = 0;             // of the frame's shadow. Row 0 stands for all constants, and is always defined
  U32 source = kNoSource;  // of a constant that may be a pointer: the index of an array, or behind those of a parameter
  U8 families = 0;         // none unless it may be a pointer, and may come to be an address
  bool mayBeUnset = false;
};

struct ValueRule {
  enum class Kind : U8 {
    // These only compute.
    Mixes,       // any undefined bit makes the whole result so
    Moves,       // bits of the `data` operands, to where the others say
    Selects,     // the same, and if the choice is undefined, so are only the bits in which the two differ
    Bitwise,     // each bit depends on the same bit of the inputs
    Adds,        // integers
    Orders,      // compares integers by size
    Equates,     // or for equality
    Multiplies,  // integers, and may add a third
    Halves,      // each half of the result depends on that half of the inputs
    Packs,       // the first input gives the high field of the result, and the second the low one
    Defines,     // its results are taken for defined
    // These use their inputs.
    Steers,
    Addresses,
    Calls,
    // These reach memory.
    Loads,
    Stores,
    Updates,
    Copies,
    CopiesTensor,
    // These are collectives.
    MovesTiles,
    MovesFragment,
    Transposes,
    Shuffles,
    Votes,
    Reduces,
    MultipliesMatrices,
    MultipliesQuads,
    MultipliesInGroup,
  };
  // What becomes of the array or block from which a pointer derives.
  enum class Pointer : U8 { Clears, Keeps, Adds, Subtracts, MultipliesAndAdds, Masks, Selects, Loses, Loads, Stores };
  enum class Variant : U8 { None, And, Or, Exchange, Swap, All, Any, Ballot, LowFirst };
  static constexpr U8 kNoOperand = UINT8_MAX;

  bool computes() const { return kind <= Kind::Defines; }
  bool isCollective() const { return kind >= Kind::MovesTiles; }
  bool reachesMemory() const { return kind >= Kind::Loads && kind <= Kind::MovesFragment; }

  Kind kind{};
  Pointer pointer{};
  Variant variant{};
  U8 families = 0;   // for which `pointer` must be followed
  U8 data = 0;       // a bit for each operand
  U8 inputBits = 0;  // of a number, or of a field
  U8 outputBits = 0;
  U8 size = 0;  // of one element in memory
  U8 address = kNoOperand;
  Space space{};
  Type resultType{};
  Type inputType{};
  bool isSigned = false;
  bool onlyMoves = false;    // nothing counts as computed from what it passes on
  bool hasEffect = false;    // besides its results, so that its guard is as good as a branch
  bool readsUnset = false;   // some operand or the guard may be a register that nothing wrote
  bool makesFloats = false;  // of `resultType`
  OperandRule guard;
  U32 firstOperand = 0;
};

class KernelRules {
 public:
  struct Routine {
    U32 rows = 1;
    std::vector<U32> unsetRows;
  };

  explicit KernelRules(const Kernel& kernel);

  const OperandRule* operandsOf(const ValueRule& rule) const { return operands.data() + rule.firstOperand; }
  // Whether it may be one of several loads that copy a struct.
  bool mayLoadPadding(const Kernel& kernel, U32 instruction) const;
  // Whether the thread also loads other bytes near by, as it does for the members of a struct.
  bool mayLoadMember(const Kernel& kernel, U32 instruction) const;
  // The static one that holds the offset, or else the dynamic one if that may. Null if there is none.
  const Listing::Shared* arrayAt(U64 offset) const;
  std::string_view nameOfRegister(U32 instruction, std::optional<unsigned> operand) const;

  Listing listing;
  std::vector<ValueRule> rules;  // one for each instruction
  std::vector<OperandRule> operands;
  std::vector<Routine> routines;
  bool hasStack = false;

 private:
  mutable std::map<U32, bool> loadsPadding_;
  mutable std::map<U32, bool> loadsMember_;
};

// Sets all but the operands' rows and what has to do with pointers. `earlier` counts the steps of its statement that
// came before it, helpers aside.
void classify(const RoutineDraft::Step& step, unsigned earlier, ValueRule& rule, std::span<OperandRule> operands);
// Sets what has to do with pointers.
void findPointers(const Kernel& kernel, KernelRules& rules);

// Such as "ld" of "ld.global.f32".
inline std::string_view stemOf(std::string_view opcode) { return opcode.substr(0, opcode.find('.')); }

inline bool isAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

constexpr U64 lowBits(unsigned count) { return count >= 64 ? UINT64_MAX : (U64{1} << count) - 1; }

}  // namespace rewarp::cpu
