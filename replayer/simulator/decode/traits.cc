#include "replayer/simulator/decode/traits.h"

#include <algorithm>

#include "format/base/bytes.h"

namespace rewarp::cpu {

std::string_view opcodeOf(const RoutineDraft::Step& step) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::string_view text = step.statement;
  if (text.starts_with('@')) {
    text.remove_prefix(std::min(text.find_first_of(kSpaces), text.size()));
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  }
  return text.substr(0, text.find_first_of(kSpaces));
}

bool hasWord(std::string_view opcode, std::string_view word) {
  for (std::size_t begin = 0; begin < opcode.size();) {
    const std::size_t end = std::min(opcode.find('.', begin), opcode.size());
    if (opcode.substr(begin, end - begin) == word) return true;
    begin = end + 1;
  }
  return false;
}

bool isPinned(const RoutineDraft::Step& step) {
  const std::string_view opcode = opcodeOf(step);
  const bool accesses = (opcode.starts_with("ld.") || opcode.starts_with("st.")) && !hasWord(opcode, "param");
  return accesses || step.instruction.ordering.strong || opcode.starts_with("bar") || opcode.starts_with("call");
}

std::optional<std::uint32_t> literalOf(Operand operand, const Kernel& kernel) {
  if (operand.bank != Operand::Bank::Constants ||
      std::ranges::count(kernel.parameterRows, operand.offset, &Kernel::ParameterRow::offset) > 0)
    return std::nullopt;
  return loadUnaligned<std::uint32_t>(reinterpret_cast<const std::uint8_t*>(kernel.constants.data()) + operand.offset);
}

}  // namespace rewarp::cpu
