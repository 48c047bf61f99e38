#pragma once

#include "replayer/debug/expression.h"
#include "replayer/debug/local_watch.h"
#include "replayer/engines/common/mapping_aliases.h"

namespace rewarp::debug {

// Checks the breakpoints of one search, moment by moment. Whether one is hit depends only on the state of the replay,
// not on where the search began. So a reverse search, which runs forwards from a checkpoint, finds the same hits as a
// forward one.
//
// Most breakpoints are decided by what is about to run. A watchpoint must show the new value, so it takes two moments:
// the access is noted as pending with the old value, and checked at the next moment. Kernels' accesses are seen as they
// happen. Those of copies and fills follow from their arguments. What a GPU's kernels write is known only by comparing
// the bytes.
//
// It is called before every instruction of every warp, so it works out once for each kernel which instructions can be a
// hit.
class BreakpointMatcher final : public cpu::AccessObserver {
 public:
  BreakpointMatcher(StoppedReplay& replay, Search wanted);
  BreakpointMatcher(const BreakpointMatcher&) = delete;
  ~BreakpointMatcher() override;

  const Search search;
  std::vector<Hit> hits;
  std::uint64_t passedOver = 0;

  // To be called at each moment in this order, the last only before a vertex. A search for the first hit skips
  // `checkThisMoment` where it begins, so that it does not stop at the same breakpoint again.
  void checkLastMoment();
  void checkThisMoment();
  void noteVertexAccesses();
  // On a GPU: whether the search steps into this launch, or has a breakpoint at one of its lines. A reverse search
  // never does, since it must count moments as the run before it did.
  bool needsThreadsOf(VertexId work) const;

  void access(const cpu::Warp& warp, const Access& access) override;

 private:
  // An access whose new value is yet to be seen.
  struct PendingAccess {
    Hit hit;
    Place element;
    std::optional<Value> before;
    std::string who;
    bool writes = false;
    bool onlyIfChanged = false;
    std::string place{};  // in a tensor, as it was at the access
  };

  void add(Hit hit);
  bool passes(Hit& hit);
  cpu::Mask lanesOfFocus(const cpu::Warp& warp, cpu::Mask lanes) const;
  void checkVertex(VertexId id);
  void checkInstruction();
  bool mayHit(const Breakpoint& breakpoint, const KernelMap& map, std::uint32_t instruction) const;
  bool chooseLevel(const Breakpoint& breakpoint, Hit& hit) const;
  // The watched bytes that an access to `range` touches.
  Range watchedPartOf(std::size_t breakpoint, Range range) const;
  void noteAccess(std::size_t breakpoint, const Place& place, PendingAccess pending);
  std::optional<Value> valueAt(std::size_t breakpoint, const Place& element) const;
  void checkPendingAccesses();
  std::optional<GpuThread> findRace(const Breakpoint& breakpoint) const;

  StoppedReplay& replay_;
  std::vector<Expression> conditions_;  // by breakpoint
  // By breakpoint: the bytes that it watches, and then where other mappings show them.
  std::vector<std::vector<MappingAliases::Twin>> views_;
  std::vector<PendingAccess> pending_;
  std::map<std::size_t, LocalWatch> localWatches_;  // by breakpoint
  std::size_t wrongOutputs_;
  std::optional<GpuThread> justRan_;  // the thread in focus, if it ran in the last moment
  bool skips_ = false;
  bool checksInstructions_ = false;
  std::map<const cpu::Kernel*, std::vector<bool>> mayHitByKernel_;
  const cpu::Kernel* lastKernel_ = nullptr;
  const std::vector<bool>* mayHitInLastKernel_ = nullptr;
};

// The level of the frame that is at the line, among those that start one.
std::optional<std::uint32_t> levelOfLine(const KernelMap& map, std::uint32_t instruction, const SourceLine& line);
// Whether `nextop` stops before it.
bool isStepOf(const Program& program, VertexId id);
bool endsInPath(std::string_view path, std::string_view end);

}  // namespace rewarp::debug
