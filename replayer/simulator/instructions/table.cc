#include "replayer/simulator/instructions/table.h"

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/control.h"
#include "replayer/simulator/instructions/families.h"

namespace rewarp::cpu {
namespace {

void decodeByTable(FunctionBuilder& function, std::string_view words) {
  // An unknown instruction is refused before its operands are read, since they may have a syntax of their own.
  const InstructionTable::Decode decode = InstructionTable::instance().find(words);
  if (decode == nullptr) Decoder(function, words, {}).unsupported();
  const std::vector<Term> terms = function.readOperands(words);
  Decoder decoder(function, words, terms);
  decode(decoder);
  decoder.finish();
}

}  // namespace

const InstructionSet& instructionSet() {
  static constexpr InstructionSet kSet{decodeByTable, runBranch, runReturn, runExit};
  return kSet;
}

const InstructionTable& InstructionTable::instance() {
  static const InstructionTable& table = *[] {
    auto* filled = new InstructionTable;  // never destroyed: an emulated program may launch from an exit handler
    for (const auto addFamily : {
             addApproximateInstructions,   addAsyncInstructions,      addAtomicInstructions,
             addBarrierInstructions,       addBitInstructions,        addCompareInstructions,
             addControlInstructions,       addConvertInstructions,    addDependentLaunchInstructions,
             addFenceInstructions,         addFloatInstructions,      addIntegerInstructions,
             addLaunchControlInstructions, addMatrixMoveInstructions, addMatrixProductInstructions,
             addMemoryBarrierInstructions, addMemoryInstructions,     addMoveInstructions,
             addSurfaceInstructions,       addTensorMapInstructions,  addTextureInstructions,
             addVideoInstructions,         addWarpgroupInstructions,  addWarpInstructions,
         }) {
      addFamily(*filled);
    }
    return filled;
  }();
  return table;
}

void InstructionTable::add(std::string_view opcode, Decode decode, For types) {
  rows_[opcode].at(static_cast<std::size_t>(types)) = decode;
}

InstructionTable::Decode InstructionTable::find(std::string_view words) const {
  const auto row = rows_.find(words.substr(0, words.find('.')));
  if (row == rows_.end()) return nullptr;
  std::optional<Type> last;
  for (std::size_t dot = words.rfind('.'); !last && dot != std::string_view::npos; dot = words.rfind('.')) {
    last = typeNamed(words.substr(dot + 1));
    words = words.substr(0, dot);
  }
  const Decode typed =
      row->second.at(static_cast<std::size_t>(last && isFloating(*last) ? For::Floats : For::Integers));
  return typed != nullptr ? typed : row->second.front();
}

}  // namespace rewarp::cpu
