// From a statement of wgmma.mma_async to an instruction, and from that to a WarpProduct.
#pragma once

#include "replayer/simulator/instructions/decoder.h"
#include "replayer/simulator/instructions/warp_product.h"

namespace rewarp::cpu {

// Emits one collective of the whole warp, with that handler. "mma_async" has been taken.
Instruction& emitWarpProduct(Decoder& decoder, Handler run);

// For that handler. Throws Fault if a descriptor leads out of the block's shared memory. No observer is told of a read.
WarpProduct issuedProduct(Warp& warp, const Instruction& instruction, Mask lanes);
// The registers of the sums, as inputs and as outputs.
std::span<const Operand> sumsRead(const Instruction& instruction);
std::span<const Operand> sumsWritten(const Instruction& instruction);

}  // namespace rewarp::cpu
