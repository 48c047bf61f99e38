#include "format/code/variables.h"

#include <algorithm>

#include "format/code/cubin.h"
#include "format/code/newer_code.h"

namespace rewarp {
namespace {

bool isPartOfName(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; }

// Numbers such as 0f3F800000 start with a digit.
bool holdsName(std::string_view value) {
  for (std::size_t i = 1; i < value.size(); ++i) {
    const bool starts = isPartOfName(value[i]) && !isPartOfName(value[i - 1]) && value[i - 1] != '.';
    if (starts && (value[i] < '0' || value[i] > '9')) return true;
  }
  return false;
}

// From statements such as `.visible .global .align 4 .b8 table[8] = {1, 2};`.
std::vector<std::string> plainVariablesOfPtx(std::string_view ptx) {
  constexpr std::string_view kSpace = ".global";
  constexpr std::string_view kBlank = " \t\r\n";
  std::vector<std::string> names;
  for (std::size_t at = 0; (at = ptx.find(kSpace, at)) != std::string_view::npos; at += kSpace.size()) {
    if (at > 0 && kBlank.find(ptx[at - 1]) == std::string_view::npos) continue;  // part of an instruction
    const std::string_view statement = ptx.substr(at, ptx.find(';', at) - at);
    std::string_view head = statement.substr(0, statement.find_first_of("[="));
    head = head.substr(0, head.find_last_not_of(kBlank) + 1);
    const std::string_view name = head.substr(head.find_last_of(kBlank) + 1);
    const std::string_view value = statement.substr(std::min(statement.find('='), statement.size()));
    if (std::ranges::all_of(name, isPartOfName) && !holdsName(value)) names.emplace_back(name);
    at += statement.size() - std::min(statement.size(), kSpace.size());
  }
  return names;
}

}  // namespace

std::set<std::string> variablesToSave(const std::vector<ByteView>& imageParts, std::uint32_t architecture) {
  std::set<std::string> names;
  for (const ByteView part : imageParts) {
    const std::vector<CodeForm> forms = codeForms(part);
    const CodeForm* form = formFor(forms, architectureToPickBy(forms, architecture));
    if (form == nullptr) continue;
    Bytes code = form->unpack();
    for (std::string& name :
         form->isPtx ? plainVariablesOfPtx(textOfBytes(code)) : Cubin(std::move(code)).plainVariables()) {
      if (!isCompilersString(name)) names.insert(std::move(name));
    }
  }
  return names;
}

}  // namespace rewarp
