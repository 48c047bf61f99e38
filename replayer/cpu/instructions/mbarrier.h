#pragma once

#include "replayer/cpu/instructions/access.h"

namespace rewarp::cpu {

// Emits what tells the barrier that so many bytes have landed.
void emitCompleteBytes(Decoder& decoder, const AddressOperand& barrier, Operand bytes);
void emitArrival(Decoder& decoder, const AddressOperand& barrier);

}  // namespace rewarp::cpu
