#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

class Block;

// The copies and products of one launch that have been issued and have not landed. By default there are none: each
// lands at its issue, and only a schedule makes some late.
//
// Work waits in chains, each of which lands in order. A thread has a chain for each agent, and an mbarrier has one for
// the copies that end on it. A wait for a group lands its thread's chain as far as it must. An mbarrier's chain lands
// once some thread has asked after it and no thread can do anything but wait, so that all who skip the wait have run
// first. With a seed, any work may also land at the end of any round.
//
// Nothing is late for ever: threads may wait for it in ways that the engine does not know.
class AsyncQueue {
 public:
  using Action = std::function<void()>;
  // A thread, or for products the first of a warp.
  struct Issuer {
    const Warp& warp;
    unsigned lane = 0;
    Agent agent{};
  };

  explicit AsyncQueue(const MemoryTiming& timing) : lateAgents_(timing.lateAgents), seed_(timing.lateSeed) {}

  bool delays(Agent agent) const { return agent != Agent::Thread && (lateAgents_ & MemoryTiming::bitOf(agent)) != 0; }
  bool empty() const { return pending_ == 0; }

  // `read` takes the source, if that must be done before the rest. It may be called more than once.
  void issue(const Issuer& issuer, Action land, Action read = {});
  // `signal` follows the issuer's work so far. The barrier lies in the shared memory of its cluster.
  void signalBarrier(const Issuer& issuer, const std::uint8_t* barrier, Action signal);
  void noteAwaited(const Warp& warp, const std::uint8_t* barrier);
  void commit(const Issuer& issuer);
  // For all but the newest groups.
  void await(const Issuer& issuer, std::uint64_t groupsLeft, bool onlyReads);
  // For all, committed or not.
  void awaitAll(const Issuer& issuer);

  // These two return whether anything landed.
  bool afterRound(bool isIdle);
  bool landAll();
  // Its copies to global memory may still land later.
  void endBlock(const Block& block);

 private:
  struct Work {
    Action land;
    Action read;
    std::uint64_t round = 0;  // of its issue
  };
  struct Chain {
    std::deque<Work> works;
    std::uint64_t landed = 0;
    std::deque<std::uint64_t> groups;  // how many had been issued at each commit
    bool isAwaited = false;

    std::uint64_t issued() const { return landed + works.size(); }
  };
  // The block, and the agent with its thread. An mbarrier has no agent, and its offset.
  using Key = std::tuple<std::uint64_t, Agent, std::uint64_t>;

  static Key keyOf(const Issuer& issuer);
  static std::optional<Key> keyOf(const Warp& warp, const std::uint8_t* barrier);
  void land(Chain& chain, std::uint64_t upTo);

  std::uint8_t lateAgents_;
  std::uint64_t seed_;
  std::map<Key, Chain> chains_;
  Chain ofEndedBlocks_;
  std::uint64_t pending_ = 0;
  std::uint64_t rounds_ = 0;
};

}  // namespace rewarp::cpu
