#include "replayer/analysis/system_scope.h"

#include "format/code/ptx_text.h"

namespace rewarp {
namespace {

bool reachesHost(std::string_view opcode) {
  const auto has = [&](std::string_view part) { return opcode.find(part) != std::string_view::npos; };
  if (opcode.starts_with("st.")) return !has(".shared") && !has(".local") && (has(".volatile") || has(".sys"));
  return (opcode.starts_with("atom.") || opcode.starts_with("red.") || opcode.starts_with("fence.") ||
          opcode.starts_with("membar.")) &&
         has(".sys");
}

}  // namespace

bool SystemScope::isUsedBy(VertexId launch) {
  const auto function = program_.graph().objects().function(program_.vertex(launch).work.getLaunch().getFunction());
  const auto [entry, isNew] = byFunction_.try_emplace(function.getId(), false);
  if (!isNew) return entry->second;
  if (!ptx_.contains(function.getModule())) ptx_[function.getModule()] = program_.ptxOf(function.getModule());
  const std::string& ptx = ptx_.at(function.getModule());
  const std::string kernel = text(function.getName());
  bool uses = headOfKernel(ptx, kernel).empty();
  forEachWordOfKernel(ptx, kernel, [&](std::string_view word) { uses |= reachesHost(word); });
  entry->second = uses;
  return uses;
}

}  // namespace rewarp
