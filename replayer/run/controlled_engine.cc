#include "replayer/run/controlled_engine.h"

#include "format/model/thresholds.h"
#include "replayer/core/distance.h"
#include "replayer/run/fills.h"
#include "replayer/run/packed_memory.h"

namespace rewarp {

ControlledEngine::ControlledEngine(const Program& program, Engine& engine, std::span<const Control> controls,
                                   Duration longestWork, std::function<void(OpId)> onProgress,
                                   std::vector<ControlResult>& results)
    : program_(program),
      engine_(engine),
      controls_(controls),
      longestWork_(longestWork),
      onProgress_(std::move(onProgress)),
      results_(results) {
  for (std::size_t i = 0; i < controls.size(); ++i) {
    for (const ControlledWork& one : controls[i].works) controlOf_[program.find(one.work).value_or(0)] = i;
  }
}

void ControlledEngine::start(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  const bool takesAway = vertex.work.isFree() || vertex.op->get().isUnmap() || vertex.op->get().isModuleUnload();
  if (open_ && !open_->unfinished.contains(id) && (program_.isChoice(id) || takesAway)) open_.reset();
  if (const auto control = controlOf_.find(id); control != controlOf_.end()) open(control->second);
  if (open_) {
    for (const ControlledWork& one : controls_[open_->control].works) {
      if (program_.find(one.work) == id) noteDownload(one, own_);
    }
  }
  if (program_.isChoice(id)) running_.insert(id);
  engine_.orderThreads(takeOrder());
  engine_.start(id);
}

Engine::State ControlledEngine::poll(VertexId id) {
  const State state = engine_.poll(id);
  if (state != State::Done) return state;
  running_.erase(id);
  if (open_ && open_->unfinished.erase(id) > 0 && open_->unfinished.empty()) {
    const std::size_t control = open_->control;
    open_.reset();
    close(control);
  }
  return state;
}

void ControlledEngine::open(std::size_t control) {
  std::set<VertexId> works;
  RangeSet needed = controls_[control].written;
  needed.add(controls_[control].refilled);
  for (const ControlledWork& one : controls_[control].works) {
    works.insert(program_.find(one.work).value_or(0));
    needed.add(one.downloaded);
  }
  for (const VertexId id : works) controlOf_.erase(id);
  if (!running_.empty() || !holdsAll(*engine_.memory(), needed)) return;
  savePacked(*engine_.memory(), controls_[control].written, before_);
  own_.downloaded.clear();
  open_ = {control, std::move(works)};
}

void ControlledEngine::close(std::size_t index) {
  const Control& control = controls_[index];
  savePacked(*engine_.memory(), control.written, own_.written);
  ControlResult result{index};
  const int repeats = engine_.isExact() ? 0 : thresholds::kRepeatsOfControl;
  const auto repeat = [&](const Result& plain) {
    for (int i = 0; i < repeats && result.natural != Spread::Gross; ++i) {
      execute(control, {}, other_);
      result.natural = std::max(result.natural, compare(control, plain, other_, result));
      if (result.natural != Spread::None && control.kind != Control::Kind::Compare &&
          control.kind != Control::Kind::Refill)
        break;
    }
  };
  if (control.kind == Control::Kind::Compare) {
    execute(control, {}, plain_);
    result.steered = compare(control, plain_, own_, result);
    if (result.steered != Spread::None) repeat(plain_);
  } else if (control.kind == Control::Kind::Refill) {
    refill(control, result);
    if (result.steered != Spread::None) repeat(own_);
  } else {
    repeat(own_);
  }
  const std::uint64_t shuffles = control.kind == Control::Kind::Shuffle ? thresholds::kShufflesOfControl : 0;
  for (std::uint64_t seed = 1; seed <= shuffles && !result.varies(); ++seed) {
    KernelOrder order{seed};
    if (!engine_.isExact()) order.level = seed % 2 == 0 ? Level::Warps : Level::Blocks;
    execute(control, order, other_);
    result.steered = compare(control, own_, other_, result);
  }
  if (result.varies()) restorePacked(*engine_.memory(), control.written, own_.written);
  results_.push_back(std::move(result));
}

void ControlledEngine::refill(const Control& control, ControlResult& result) {
  savePacked(*engine_.memory(), control.refilled, beforeRefill_);
  for (const std::uint8_t value : kFills) {
    execute(control, {}, other_, value);
    result.steered = std::max(result.steered, compare(control, own_, other_, result));
    if (result.steered == Spread::Gross) break;
  }
  restorePacked(*engine_.memory(), control.refilled, beforeRefill_);
  restorePacked(*engine_.memory(), control.written, own_.written);
}

void ControlledEngine::noteDownload(const ControlledWork& work, Result& result) {
  Bytes bytes;
  savePacked(*engine_.memory(), work.downloaded, bytes);
  append(result.downloaded, bytes);
}

void ControlledEngine::execute(const Control& control, const KernelOrder& order, Result& result,
                               std::optional<std::uint8_t> fill) {
  restorePacked(*engine_.memory(), control.written, before_);
  if (fill) engine_.memory()->fill(control.refilled, *fill);
  result.downloaded.clear();
  for (const ControlledWork& one : control.works) {
    noteDownload(one, result);
    const VertexId id = program_.find(one.work).value_or(0);
    if (!one.downloaded.empty() && !program_.vertex(id).work.isCollectives()) continue;
    engine_.orderThreads(order);
    engine_.start(id);
    for (Duration began = engine_.now(); engine_.poll(id) != State::Done;) {
      onProgress_(one.work.operation);
      const Duration waited = engine_.now() - began;
      if (waited > longestWork_ || engine_.isStuck() || engine_.quietSteps() > thresholds::kStepBudget)
        fail(Status::CannotRun, "{} does not end when it is run again", program_.describe(id));
      if (engine_.pass(waited)) began = engine_.now();
    }
  }
  savePacked(*engine_.memory(), control.written, result.written);
}

Spread ControlledEngine::compare(const Control& control, const Result& plain, const Result& other,
                                 ControlResult& noted) const {
  if (plain == other) return Spread::None;
  if (!noted.varies()) {
    noted.changesDownload = plain.downloaded != other.downloaded;
    noteChanges(control.written, plain.written, other.written, noted);
  }
  const bool isSlight =
      mayBeRounding(plain.written, other.written) && mayBeRounding(plain.downloaded, other.downloaded);
  return isSlight ? Spread::Slight : Spread::Gross;
}

}  // namespace rewarp
