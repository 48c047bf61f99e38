#pragma once

#include "replayer/values/nan_witness.h"

namespace rewarp::first_nan {

// The link of a trail that the user must look at.
struct Blame {
  Trail trail;
  std::size_t link = 0;  // the first, unless the trail starts with an infinity that is there on purpose
  Witness witness{};

  const Link& blamed() const { return trail.links[link]; }
};

// Tells the values that are wrong from those that a correct program has too.
class Blamer {
 public:
  Blamer(Surveyor& surveyor, const Survey& survey) : surveyor_(surveyor), survey_(survey), tracer_(surveyor, survey) {}

  // None if they are not to blame. `excuses` then says why.
  std::optional<Blame> judge(const Link& output);
  // Each with the first output that it holds for.
  const std::map<std::string, Link>& excuses() const { return excuses_; }
  // Whether its line was found to write such infinities on purpose.
  bool isDeliberate(const Link& origin) const { return deliberate_.contains(keyOf(origin)); }
  Tracer& tracer() { return tracer_; }

 private:
  // Empty if there is none. It makes no run.
  std::string excuseFor(const Trail& trail) const;
  bool isOfSkippedStep(const Trail& trail) const;
  bool isOnPurpose(const Trail& trail, const Witness& witness);
  std::string keyOf(const Link& origin) const;

  Surveyor& surveyor_;
  const Survey& survey_;
  Tracer tracer_;
  std::set<std::string> deliberate_;  // origins
  std::map<std::string, Link> excuses_;
};

// The first check of a loss scaler from this step on that finds values which `finds` accepts, before the scaler's step
// ends.
bool isSeenByScaler(const Surveyor& surveyor, const Survey& survey, StepId step,
                    const std::function<bool(StepId check, const Values&)>& finds);

}  // namespace rewarp::first_nan
