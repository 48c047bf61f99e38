#pragma once

#include "replayer/simulator/instructions/decoder.h"

namespace rewarp::cpu {

// The forms of cvt that came with sm_100: floats of four and six bits, scales, and stochastic rounding. False, with
// nothing taken, for any other.
bool emitIfNarrowConversion(Decoder& decoder);

}  // namespace rewarp::cpu
