#pragma once

#include "replayer/analysis/report.h"
#include "replayer/core/program.h"

namespace rewarp {

// The work, and the call that queued it.
Site siteOf(const Program& program, VertexId id);
// The same, down to one thread of a kernel.
Site siteOf(const Program& program, VertexId id, const ThreadSite& thread);

// A finding about a job has sites in several traces.
inline bool isOfProgram(const Site& site, const Program& program) {
  return !site.rank || !program.rank() || site.rank == program.rank();
}

// Equal for the same work from the same line, as in each turn of a loop.
std::string siteKeyOf(const Program& program, VertexId id);

// The same for many vertices of one trace. A site is slow to put into words, and the same ids give the same words.
class SiteKeys {
 public:
  struct SiteKey {
    std::string text;
    std::uint64_t hash = 0;
  };

  const SiteKey& of(const Program& program, VertexId id);

 private:
  std::unordered_map<std::uint64_t, SiteKey> byIds_;
};

// The allocation, mapping or variable that held the address at that time, if the trace knows.
std::optional<VertexId> allocationHolding(const Program& program, std::uint64_t address, OpId time);

// Such as "8 bytes into the allocation of 4.0 KiB (operation 3)", for what held the address at that time. Empty if the
// trace does not know.
std::string allocationAt(const Program& program, std::uint64_t address, OpId time);

}  // namespace rewarp
