// One file for each family of instructions.
#pragma once

#include "replayer/cpu/instructions/decoder.h"

namespace rewarp::cpu {

void addAsyncInstructions(InstructionTable& table);
void addAtomicInstructions(InstructionTable& table);
void addBarrierInstructions(InstructionTable& table);
void addControlInstructions(InstructionTable& table);
void addMemoryInstructions(InstructionTable& table);
void addMoveInstructions(InstructionTable& table);
void addWarpInstructions(InstructionTable& table);

}  // namespace rewarp::cpu
