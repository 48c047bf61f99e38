// One file for each family of instructions.
#pragma once

#include "replayer/simulator/instructions/decoder.h"

namespace rewarp::cpu {

void addApproximateInstructions(InstructionTable& table);
void addAsyncInstructions(InstructionTable& table);
void addAtomicInstructions(InstructionTable& table);
void addBarrierInstructions(InstructionTable& table);
void addBitInstructions(InstructionTable& table);
void addCompareInstructions(InstructionTable& table);
void addControlInstructions(InstructionTable& table);
void addConvertInstructions(InstructionTable& table);
void addDependentLaunchInstructions(InstructionTable& table);
void addFenceInstructions(InstructionTable& table);
void addFloatInstructions(InstructionTable& table);
void addIntegerInstructions(InstructionTable& table);
void addLaunchControlInstructions(InstructionTable& table);
void addMatrixMoveInstructions(InstructionTable& table);
void addMatrixProductInstructions(InstructionTable& table);
void addMemoryBarrierInstructions(InstructionTable& table);
void addMemoryInstructions(InstructionTable& table);
void addMoveInstructions(InstructionTable& table);
void addSurfaceInstructions(InstructionTable& table);
void addTensorMapInstructions(InstructionTable& table);
void addTextureInstructions(InstructionTable& table);
void addVideoInstructions(InstructionTable& table);
void addWarpgroupInstructions(InstructionTable& table);
void addWarpInstructions(InstructionTable& table);

}  // namespace rewarp::cpu
