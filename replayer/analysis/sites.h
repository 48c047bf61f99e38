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

// What held the address at that time. Such as "element [0, 4] of the bf16 tensor [8, 512] made at model.py:41", or
// outside any pool's block "8 bytes into the allocation of 4.0 KiB (operation 3)". Empty if the trace does not know.
std::string allocationAt(const Program& program, std::uint64_t address, OpId time);
// The same as the work means it. For a graph's node that may be a block which is long gone.
std::string allocationFor(const Program& program, std::uint64_t address, WorkKey work);
// For two pieces of work. It names both blocks if they mean different ones.
std::string allocationFor(const Program& program, std::uint64_t address, VertexId older, VertexId newer);

}  // namespace rewarp
