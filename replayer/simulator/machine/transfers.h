#pragma once

#include "format/model/region.h"
#include "replayer/core/pageable_memory.h"
#include "replayer/simulator/machine/host_stores.h"
#include "replayer/simulator/machine/images.h"

namespace rewarp::cpu {

// Copies, fills and stream memory operations. Memory that is not there throws Fault.
class Transfers {
 public:
  using Place = schema::Place::Reader;
  using Extent = schema::Extent::Reader;
  using Source = std::function<void(const ByteSink&)>;

  Transfers(Memory& memory, const Images& images, bool liveHost)
      : memory_(memory), images_(images), liveHost_(liveHost) {}

  void read(Place from, Extent extent, const ByteSink& sink);
  void write(Place to, Extent extent, const Source& source);
  void copy(schema::Copy::Reader copy, const Source& staged);
  void fill(schema::Fill::Reader fill);
  // False for a wait that is not over.
  bool tryStep(schema::ValueStep::Reader step, HostStores* hostStores);

 private:
  Region regionOf(Place place, Extent extent) const;
  void readRun(Place from, Range run, const ByteSink& sink);
  void writeRun(Place to, std::uint64_t address, ByteView bytes);

  Memory& memory_;
  const Images& images_;
  bool liveHost_;
  PageableMemory pageable_;
};

}  // namespace rewarp::cpu
