// What the search for the first NaN says beside its findings.
#pragma once

#include "replayer/values/nan_blame.h"

namespace rewarp::first_nan {

// A note for each line that makes NaNs or infinities in both surveys, the second of which is the blamer's and has none
// in an output. It takes two runs at most.
std::vector<std::string> notesOnAbsorbed(Surveyor& surveyor, const Survey& first, const Survey& last, Blamer& blamer);

// What has no known type or no footprint, and NaNs that only the recording has.
std::vector<std::string> gapsOfSurvey(const Surveyor& surveyor, const Survey& survey);

}  // namespace rewarp::first_nan
