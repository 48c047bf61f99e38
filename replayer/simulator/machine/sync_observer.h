#pragma once

#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

class Block;
struct Cluster;

// Is told of the synchronisation that the machine itself carries out for one launch. Only a watched launch has one.
class SyncObserver {
 public:
  virtual ~SyncObserver() = default;
  virtual void startBlock(const Block& block) = 0;
  virtual void endBlock(const Block& block) = 0;
  virtual void arriveAtBarrier(const Warp& warp, std::uint32_t barrier) = 0;
  // `waiting` has a bit for each warp.
  virtual void releaseBarrier(Block& block, std::uint32_t barrier, Mask waiting) = 0;
  virtual void releaseCluster(const Cluster& cluster) = 0;
  virtual void arriveAtCollective(const Warp& warp, const Instruction& instruction, Mask lanes) = 0;
  // The lanes have come together at a collective, such as a shuffle.
  virtual void converge(const Warp& warp, Mask lanes) = 0;
  // All live lanes wait at collectives, for each other.
  virtual void deadlock(const Warp& warp) = 0;
  virtual void exit(const Warp& warp, Mask lanes) = 0;
  // Of each instruction, while the warp `awaitsProducts`.
  virtual void beforeInstruction(Warp& warp, const Instruction& instruction, Mask lanes) = 0;
  // Lets all threads see the newest values. False if none has been given an older one since the last call.
  virtual bool catchUp() = 0;
};

}  // namespace rewarp::cpu
