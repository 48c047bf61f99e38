#pragma once

#include "replayer/values/nan_trail.h"

namespace rewarp::first_nan {

// A close look at how a launch comes to write one element.
struct Witness {
  std::optional<ThreadSite> writer;
  // By the `base` of each input: its element at the same place, if the thread that writes reads that.
  std::map<std::uint64_t, double> samePlace;
  std::optional<NonFiniteOrigin> instruction;  // if the kernel has PTX
  // Its literals may be what a math function returns, as for log(0). Those functions are inlined without a trace, and
  // select such a result just as a mask is selected. But each of them also has a positive infinity, and a mask has not.
  bool mayHaveMathLiterals = true;
  // It has a positive infinity, and nothing else of such a function.
  bool hasOwnInfinity = false;
};

// It takes one run, and on a GPU another for a kernel with PTX.
Witness witnessOf(Surveyor& surveyor, const Link& link);

}  // namespace rewarp::first_nan
