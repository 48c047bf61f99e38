#pragma once

#include "replayer/analysis/data_flow.h"
#include "replayer/analysis/kernel_traits.h"
#include "replayer/run/replay_session.h"

namespace rewarp {

// A kernel that gives other bytes from the same input.
struct VaryingKernel {
  enum class Cause : std::uint8_t {
    FloatAtomics,
    AtomicOrder,  // the same values land in other places, as when threads append to a list
    HostAtomics,  // the host changed the same words meanwhile, at moments that the trace does not hold
    Unknown,      // most likely a race
  };

  Cause cause{};
  VertexId launch = 0;  // that showed it
  // Null if it adds floats atomically, and was not seen to vary because it could not be run again alone.
  std::optional<ControlResult> shown{};
};

// Finds out which kernels of a program vary by themselves, and which outputs descend from them.
//
// It costs runs with footprints and controls, so nothing is done until an output differs, and the search stops as soon
// as those that differ are explained. Kernels that add floats atomically are few, and are tried first. A few launches
// stand for all of their kernel's.
class Variation final : public RunExecutor {
 public:
  Variation(const Program& program, RunExecutor& executor, const ReplayOptions& options)
      : program_(program), executor_(executor), options_(options), traits_(program) {}

  // Spares the runs the measuring of outputs that are known to drift.
  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;

  // These two save runs. The search stops short of a hang or fault of the recorded order.
  void noteRecordedOrder(const Outcome& outcome);
  void useFootprints(const Footprints& footprints);

  // The first knows its launches from the trace. The others search until the outputs have a source.
  // None makes a run that it has made before.
  void searchHostAtomics();
  void searchFloatAtomics(const std::set<OpId>& outputs);
  void searchOtherKernels(const std::set<OpId>& outputs);

  // Null if the output descends from no kernel that is known to vary.
  const VaryingKernel* sourceOf(OpId output) const;
  // The first launch that adds floats atomically and that the output descends from, whether or not it varies.
  std::optional<VertexId> floatAtomicsBefore(OpId output);

  // Takes footprints, if that is still to do.
  const DataFlow& flow();
  // If not, every launch may have touched anything, and none can be run again.
  bool hasFootprints() const { return !footprints_.places.empty(); }
  KernelTraits traitsOf(VertexId work) { return traits_.of(work); }
  // Nothing for work that cannot be done again in place.
  std::optional<Control> controlOf(Control::Kind kind, const std::vector<VertexId>& works);
  // The thread and line that first writes the byte.
  std::optional<ThreadSite> findWriter(VertexId launch, std::uint64_t address);

 private:
  // Each kernel's launches, in the order of its first.
  using Kernels = std::vector<std::vector<VertexId>>;

  Kernels kernelsWhere(const std::function<bool(VertexId)>& wanted);
  bool explains(const std::set<OpId>& outputs) const;
  // Returns those that vary.
  std::vector<VaryingKernel> tryLaunches(Control::Kind kind, const Kernels& kernels, std::size_t samples);
  bool addsBesideAnotherStream(const std::vector<VertexId>& launches, const Kernels& all);
  VaryingKernel::Cause causeOf(VertexId launch, const ControlResult& shown);
  void adopt(const std::vector<VaryingKernel>& found);
  std::uint32_t functionOf(VertexId launch) const { return program_.vertex(launch).work.getLaunch().getFunction(); }

  const Program& program_;
  RunExecutor& executor_;
  const ReplayOptions& options_;
  TraitsOfKernels traits_;
  std::optional<WorkKey> failing_;
  Footprints footprints_;
  std::optional<DataFlow> flow_;
  std::set<std::pair<VertexId, Control::Kind>> tried_;
  std::map<std::uint32_t, VaryingKernel> varying_;  // by function
  std::map<OpId, VertexId> sources_;
  std::optional<std::map<OpId, VertexId>> afterFloatAtomics_;
};

}  // namespace rewarp
