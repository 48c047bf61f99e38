#pragma once

#include "replayer/core/engine.h"
#include "replayer/run/control.h"

namespace rewarp {

// Stands between the runner and an engine, and makes the experiments of `Control`.
//
// When the first work of a control starts, the bytes that it may write are saved. Once the last has ended, they are put
// back and the work is done plainly, perhaps several times. Then the run's own result is restored, and the run goes on.
// A control gives no result if other work runs or memory goes away meanwhile, or if its bytes are not all the trace's.
//
// Work that also writes where no footprint sees, such as a surface, leaves other memory behind than it should. So only
// the results of the controls count in such a run, and not its outputs.
class ControlledEngine final : public Engine {
 public:
  // The controls must not share any work. `results` outlasts a run that faults.
  ControlledEngine(const Program& program, Engine& engine, std::span<const Control> controls, Duration longestWork,
                   std::function<void(OpId)> onProgress, std::vector<ControlResult>& results);

  bool hasControlsLeft() const { return !controlOf_.empty() || open_; }

  void start(VertexId id) override;
  State poll(VertexId id) override;
  bool isExact() const override { return engine_.isExact(); }
  Duration now() const override { return engine_.now(); }
  bool pass(Duration waited) override { return engine_.pass(waited); }
  std::optional<ThreadSite> whereIs(VertexId id) const override { return engine_.whereIs(id); }
  bool isStuck() const override { return engine_.isStuck(); }
  std::uint64_t quietSteps() const override { return engine_.quietSteps(); }
  Stall explainHang() override { return engine_.explainHang(); }

 private:
  struct Result {
    Bytes written;
    Bytes downloaded;
    bool operator==(const Result&) const = default;
  };
  struct Open {
    std::size_t control = 0;
    std::set<VertexId> unfinished;
  };

  void open(std::size_t control);
  void close(std::size_t index);
  void refill(const Control& control, ControlResult& result);
  void noteDownload(const ControlledWork& work, Result& result);
  void execute(const Control& control, const KernelOrder& order, Result& result, std::optional<std::uint8_t> fill = {});
  // Notes the first difference in `noted`.
  Spread compare(const Control& control, const Result& plain, const Result& other, ControlResult& noted) const;

  const Program& program_;
  Engine& engine_;
  std::span<const Control> controls_;
  Duration longestWork_;
  std::function<void(OpId)> onProgress_;
  std::vector<ControlResult>& results_;
  std::unordered_map<VertexId, std::size_t> controlOf_;  // of work that has not started
  std::set<VertexId> running_;
  std::optional<Open> open_;
  // All controls share these, since fresh pages cost more than the copies.
  Bytes before_;
  Bytes beforeRefill_;
  Result own_;
  Result plain_;
  Result other_;
};

}  // namespace rewarp
