#include "replayer/debug/symbols/symbol_names.h"

#include "format/model/names.h"

namespace rewarp::debug {

std::string sourceNameOf(const std::string& symbol) {
  std::string name = demangle(symbol);
  if (name.starts_with("_INTERNAL_") && name.find("::") != std::string::npos) name.erase(0, name.find("::") + 2);
  return printable(name);
}

std::string lastPartOf(std::string_view name) {
  std::string part;
  int depth = 0;
  for (const char c : name) {
    depth += (c == '<' || c == '(') - (c == '>' || c == ')');
    if (c == ':' && depth == 0) {
      part.clear();
    } else if (c != ' ') {
      part += c;
    }
  }
  return part;
}

}  // namespace rewarp::debug
