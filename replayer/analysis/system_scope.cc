#include "replayer/analysis/system_scope.h"

#include "format/code/fatbin.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

template <class Predicate>
bool anyWordOfPtx(std::string_view ptx, Predicate holds) {
  while (!ptx.empty()) {
    const std::string_view word = ptx.substr(0, ptx.find_first_of(" \t\n{;"));
    if (holds(word)) return true;
    ptx.remove_prefix(std::min(ptx.size(), word.size() + 1));
  }
  return false;
}

bool reachesHost(std::string_view opcode) {
  const auto has = [&](std::string_view part) { return opcode.find(part) != std::string_view::npos; };
  if (opcode.starts_with("st.")) return !has(".shared") && !has(".local") && (has(".volatile") || has(".sys"));
  return (opcode.starts_with("atom.") || opcode.starts_with("red.") || opcode.starts_with("fence.") ||
          opcode.starts_with("membar.")) &&
         has(".sys");
}

}  // namespace

const std::vector<std::string>& SystemScope::ptxOf(std::uint32_t module) {
  const auto [entry, isNew] = ptx_.try_emplace(module);
  if (!isNew) return entry->second;
  for (const RecordedOp& op : program_.graph().operations()) {
    if (moduleLoadedBy(op.get()) != module) continue;
    for (const Bytes& part : imageParts(program_.trace(), op)) {
      for (const CodeForm& form : codeForms(part)) {
        const Bytes ptx = form.isPtx ? form.unpack() : Bytes();
        if (!ptx.empty()) entry->second.emplace_back(ptx.begin(), ptx.end());
      }
    }
  }
  return entry->second;
}

bool SystemScope::isUsedBy(VertexId launch) {
  const auto function = program_.graph().objects().function(program_.vertex(launch).work.getLaunch().getFunction());
  const auto [entry, isNew] = byFunction_.try_emplace(function.getId(), false);
  if (!isNew) return entry->second;
  const std::vector<std::string>& texts = ptxOf(function.getModule());
  bool isFound = false;
  bool uses = false;
  bool calls = false;
  for (const std::string_view ptx : texts) {
    const std::size_t start = ptx.find(".entry " + text(function.getName()) + "(");
    if (start == std::string_view::npos) continue;
    const std::string_view body = ptx.substr(start, ptx.find(".entry ", start + 1) - start);
    isFound = true;
    uses |= anyWordOfPtx(body, reachesHost);
    calls |= anyWordOfPtx(body, [](std::string_view word) { return word == "call" || word.starts_with("call."); });
  }
  // What it calls may be anywhere in the module.
  const auto hasAny = [](const std::string& ptx) { return anyWordOfPtx(ptx, reachesHost); };
  return entry->second = !isFound || uses || (calls && std::ranges::any_of(texts, hasAny));
}

}  // namespace rewarp
