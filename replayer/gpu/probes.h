#pragma once

#include "format/cubin.h"
#include "replayer/engine.h"
#include "replayer/gpu/code.h"
#include "replayer/gpu/probe_pool.h"
#include "replayer/gpu/transfers.h"
#include "replayer/observer.h"

namespace rewarp {

// Watches and delays the launches of one run.
class Probes {
 public:
  struct Parts {
    const Card& card;
    const Program& program;
    const GpuCode& code;
    const GpuMemory& memory;
    const Translation& translation;
    Transfers& transfers;
    Observer& observer;
  };

  Probes(ProbePool& pool, const Parts& parts);

  void beforeLaunch(VertexId id, const KernelOrder& order);
  // For any work that has ended.
  void afterWork(VertexId id);

 private:
  struct Open {
    ProbePool::Slot slot;
    RangeSet tensors;
    std::vector<Bytes> tensorsBefore;  // of each range, for an exact footprint
  };

  schema::Function::Reader functionOf(VertexId id) const;
  std::vector<Bytes> readAll(const RangeSet& bytes) const;
  cpu::ThreadSite siteOf(VertexId id, const probe::Probe& probe, const probe::Sighting& sighting);

  ProbePool& pool_;
  Parts parts_;
  std::unordered_set<std::uint32_t> patched_;  // modules
  std::unordered_map<VertexId, Open> open_;
};

}  // namespace rewarp
