#pragma once

#include "replayer/debug/stopped_replay.h"
#include "replayer/debug/value.h"

namespace rewarp::debug {

// What names and addresses mean for one selected thread and frame. All throws Status::Usage, with the reason, for what
// is not there.
class Scope {
 public:
  Scope(StoppedReplay& within, const Selection& from)
      : replay(within), view(from), subject(within.subject(from.focus)) {}

  StoppedReplay& replay;
  const Selection view;
  const std::optional<ThreadView> subject;
  std::optional<Value> element;                              // that a search is at
  std::vector<const DebugVariable*>* localsNamed = nullptr;  // if set, `lookUp` adds each that it finds

  bool hasLiveThread() const { return subject && subject->state == ThreadView::State::Alive; }
  const ThreadView& liveThread() const;
  const KernelMap& map() const { return replay.mapOf(*liveThread().grid); }
  std::vector<SourceFrame> frames() const { return map().framesOf(liveThread().standing); }
  std::uint32_t level() const;
  // Of the frame at that level.
  const cpu::Warp::Activation& activation() const;
  // The one about to start, or else the subject's.
  std::optional<VertexId> launch() const;

  Value lookUp(const std::string& name) const;
  // Nothing if its row has gone to another.
  std::optional<Value> readRegister(const cpu::RoutineDraft::Register& wanted) const;
  std::vector<Value> parameters() const;
  Value sharedVariable(const cpu::Listing::Shared& variable) const;

  Place placeOf(Range generic) const;
  // An array becomes a pointer to its start. Throws for a struct.
  Value load(const Value& value) const;

 private:
  std::optional<Value> findBuiltIn(const std::string& name) const;
  Value findRegister(const std::string& name) const;
  Value findOwn(const std::string& name) const;
  Value findBuffer(OpId operation) const;
  Value findTensor(const std::string& name) const;
};

// Why a thread that is not alive cannot be looked at.
std::string explainState(const StoppedReplay& replay, const ThreadView& subject);

}  // namespace rewarp::debug
