#pragma once

#include "replayer/diff/alignment.h"
#include "replayer/fuzz/variation.h"

namespace rewarp::diff {

// One of the two recordings: its runs, and what the first of them showed.
class Recording final : public RunExecutor {
 public:
  using MakeExecutor = std::function<std::unique_ptr<RunExecutor>()>;

  Recording(std::string name, const Program& program, const ReplayOptions& options, MakeExecutor makeExecutor);

  // "A" or "B".
  const std::string& name() const { return name_; }
  const Program& program() const { return program_; }
  const ReplayOptions& options() const { return options_; }
  Variation& variation() { return variation_; }
  // If a card has no room for both, each ends the other's worker before it runs.
  void shareCardWith(Recording& other) { rival_ = &other; }

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;
  std::uint64_t runs() const { return runs_; }

  // Makes the first run, with footprints. What follows needs it.
  void watch();
  const Outcome& firstRun() const { return first_; }
  // The work that faults or hangs in replay.
  std::optional<VertexId> failing() const { return failing_; }
  // Whether replay does it to its end.
  bool finishes(VertexId step) const;
  // All vertices, as they run.
  const std::vector<VertexId>& order() const { return order_; }
  std::size_t positionOf(VertexId id) const { return positions_[id]; }

  // Empty for a launch that fails.
  Footprint footprintOf(VertexId id) const;
  RangeSet writtenBy(VertexId id) const;
  // With the constants and textures that a launch may read, which no footprint shows.
  RangeSet readBy(VertexId id) const;
  bool waits(VertexId id) const;

  // Those of the bytes that the trace has allocated at any time.
  RangeSet named(const RangeSet& bytes) const;
  bool isNamed(std::uint64_t address) const { return memory_.meets(Range::sized(address, 1)); }
  // Whether the word points into the trace's memory, or to something that the driver or the host has put nearby.
  bool mayBeAddress(std::uint64_t word) const;
  bool isTexture(std::uint64_t word) const { return textures_.contains(word); }
  bool hasArrays() const { return hasArrays_; }
  // In the order in which they were made.
  const std::vector<Range>& allocations() const { return allocations_; }
  // Null if the copy has none.
  const RecordedOp* downloadOf(VertexId copy) const;

  // A run that ends behind the last of them. Their results are by place, with none where there is none.
  std::vector<std::optional<InspectionResult>> inspect(std::vector<Inspection> inspections);

 private:
  void listMemory();

  std::string name_;
  const Program& program_;
  ReplayOptions options_;
  MakeExecutor makeExecutor_;
  std::unique_ptr<RunExecutor> executor_;
  Recording* rival_ = nullptr;
  bool takesTurns_ = false;
  std::uint64_t runs_ = 0;
  Variation variation_;
  Outcome first_;
  std::optional<VertexId> failing_;
  std::vector<VertexId> order_;
  std::vector<std::size_t> positions_;
  RangeSet memory_;
  std::vector<Range> allocations_;
  std::unordered_map<std::uint32_t, RangeSet> variables_;  // by module
  RangeSet textureMemory_;
  std::set<std::uint64_t> textures_;
  bool hasArrays_ = false;
  std::unordered_map<VertexId, const RecordedOp*> downloads_;
};

// The first is the one in which experiments are made. That is A, unless its replay fails sooner.
using Recordings = Both<Recording*>;

}  // namespace rewarp::diff
