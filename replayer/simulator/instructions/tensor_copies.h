#pragma once

#include "replayer/simulator/instructions/decoder.h"

namespace rewarp::cpu {

// The rest of cp.async.bulk.tensor or cp.reduce.async.bulk.tensor, once "async", "bulk" and "tensor" are taken.
void decodeTensorCopy(Decoder& decoder);
// Which operand of its instruction is the address of the box.
unsigned boxOperandOfTensorCopy();

}  // namespace rewarp::cpu
