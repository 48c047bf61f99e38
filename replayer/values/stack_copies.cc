#include "replayer/values/stack_copies.h"

#include <fmt/core.h>

#include "format/model/names.h"
#include "format/model/region.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

// Inlined functions stand before it, at the same address.
std::string ownerOfFrame(capnp::List<schema::Frame>::Reader site) {
  unsigned owner = 0;
  while (owner + 1 < site.size() && site[owner + 1].getAddress() == site[0].getAddress() &&
         site[owner + 1].getObject() == site[0].getObject())
    ++owner;
  if (site.size() == 0 || !site[owner].hasFunction()) return "a function";
  const std::string symbol = text(site[owner].getFunction());
  return briefName(shortKernelName(symbol.substr(0, symbol.find('.'))));  // without the suffix of an optimised copy
}

Finding describeStackCopy(const Program& program, VertexId id) {
  using Place = schema::Place::Kind;
  const Vertex& vertex = program.vertex(id);
  const auto copy = vertex.work.getCopy();
  const auto isOnHost = [](Place kind) { return kind == Place::PAGEABLE || kind == Place::PINNED; };
  const bool reads = copy.getFrom().getKind() == Place::PAGEABLE || !isOnHost(copy.getTo().getKind());
  const Range bytes = Region::of(reads ? copy.getFrom() : copy.getTo(), copy.getExtent()).span();
  const std::string owner = ownerOfFrame(program.trace().site(vertex.graphNode().getEndedFrame()));

  Finding finding;
  finding.details = LifetimeDetails{{.bytes = bytes, .allocation = "in the stack frame of " + owner}};
  finding.sites.push_back(siteOf(program, id));
  finding.sites.back().access = reads ? AccessKind::Read : AccessKind::Write;
  finding.summary = fmt::format("a graph copies {} {} a local variable of {}, which had returned by the launch",
                                formatBytes(bytes.size()), reads ? "from" : "into", owner);
  finding.fix = fmt::format(
      "a graph keeps the address of a copy's host memory, and {} there at each launch. Give it memory that lives as "
      "long as the graph{}",
      reads ? "reads" : "writes", reads ? ", or pass the values as a kernel's arguments" : "");
  return finding;
}

}  // namespace

void checkStackCopies(const CheckContext& context, CheckResult& result) {
  if (!context.wants(Analysis::Lifetime)) return;
  const Program& program = context.program;
  std::map<std::uint32_t, std::size_t> bySite;  // places among the findings
  std::map<std::string, std::size_t> byKey;
  for (VertexId id = 0; id < program.size(); ++id) {
    const auto node = program.vertex(id).graphNode();
    if (node.getEndedFrame() == 0 || !program.vertex(id).work.isCopy()) continue;
    const auto origin = node.getOrigin();
    const auto [known, isNewSite] = bySite.try_emplace(origin.getSite());
    if (isNewSite) {
      const std::string key = "stack copy " + describeOrigin(program.trace().site(origin.getSite()), {});
      const auto [entry, isNewLine] = byKey.try_emplace(key, result.findings.size());
      known->second = entry->second;
      if (isNewLine) {
        result.findings.push_back(describeStackCopy(program, id));
        result.findings.back().key = key;
        continue;
      }
    }
    ++result.findings[known->second].occurrences.count;
  }
}

}  // namespace rewarp
