// What the search for the first NaN tells the user.
#pragma once

#include "replayer/values/nan_blame.h"

namespace rewarp::first_nan {

constexpr std::string_view kKeyOfCollective = "nan of a collective";

// Its key is the same for all operations of one line.
Finding findingOf(const Surveyor& surveyor, const Survey& survey, const Blame& blame);

// Such as "3 NaNs in the f32 tensor [8, 128] made at model.py:41, the first at element [3, 17]".
std::string describeValues(const Surveyor& surveyor, StepId step, const Values& values);

}  // namespace rewarp::first_nan
