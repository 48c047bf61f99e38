#include "replayer/simulator/machine/async_queue.h"

#include "format/base/hash.h"
#include "format/model/thresholds.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

AsyncQueue::Key AsyncQueue::keyOf(const Issuer& issuer) {
  return {issuer.warp.block.number, issuer.agent, issuer.warp.index * kLanes + issuer.lane};
}

std::optional<AsyncQueue::Key> AsyncQueue::keyOf(const Warp& warp, const std::uint8_t* barrier) {
  for (const Block& block : warp.block.cluster.blocks) {
    const std::uint64_t offset = addressOf(barrier) - addressOf(block.shared.data());
    if (offset < block.shared.size()) return Key{block.number, Agent::Thread, offset};
  }
  return std::nullopt;
}

void AsyncQueue::land(Chain& chain, std::uint64_t upTo) {
  while (chain.landed < upTo && !chain.works.empty()) {
    const Work work = std::move(chain.works.front());
    chain.works.pop_front();
    ++chain.landed;
    --pending_;
    work.land();
  }
  chain.isAwaited &= !chain.works.empty();
}

void AsyncQueue::issue(const Issuer& issuer, Action land, Action read) {
  Chain& chain = chains_[keyOf(issuer)];
  chain.works.push_back({std::move(land), std::move(read), rounds_});
  ++pending_;
  if (chain.works.size() > thresholds::kMostLateWorkOfChain) this->land(chain, chain.landed + 1);
}

void AsyncQueue::signalBarrier(const Issuer& issuer, const std::uint8_t* barrier, Action signal) {
  const std::optional<Key> key = keyOf(issuer.warp, barrier);
  Chain& own = chains_[keyOf(issuer)];
  if (!key) {
    land(own, own.issued());
    return signal();
  }
  Chain& ofBarrier = chains_[*key];
  if (issuer.agent == Agent::BarrierCopy) {
    own.landed = own.issued();
    std::ranges::move(std::exchange(own.works, {}), std::back_inserter(ofBarrier.works));
  } else {  // these may be in groups too
    ofBarrier.works.push_back({[this, &own, upTo = own.issued()] { land(own, upTo); }, {}, rounds_});
    ++pending_;
  }
  ofBarrier.works.push_back({std::move(signal), {}, rounds_});
  ++pending_;
  if (ofBarrier.works.size() > thresholds::kMostLateWorkOfChain) land(ofBarrier, ofBarrier.issued());
}

void AsyncQueue::noteAwaited(const Warp& warp, const std::uint8_t* barrier) {
  const std::optional<Key> key = keyOf(warp, barrier);
  const auto chain = key ? chains_.find(*key) : chains_.end();
  if (chain != chains_.end()) chain->second.isAwaited = !chain->second.works.empty();
}

void AsyncQueue::commit(const Issuer& issuer) {
  Chain& chain = chains_[keyOf(issuer)];
  while (!chain.groups.empty() && chain.groups.front() <= chain.landed) chain.groups.pop_front();
  chain.groups.push_back(chain.issued());
}

void AsyncQueue::await(const Issuer& issuer, std::uint64_t groupsLeft, bool onlyReads) {
  const auto found = chains_.find(keyOf(issuer));
  if (found == chains_.end() || found->second.groups.size() <= groupsLeft) return;
  Chain& chain = found->second;
  const std::uint64_t upTo = chain.groups[chain.groups.size() - groupsLeft - 1];
  if (!onlyReads) return land(chain, upTo);
  for (std::uint64_t at = upTo; at > chain.landed; --at) {
    const Action read = std::exchange(chain.works[at - chain.landed - 1].read, {});
    if (!read) break;  // nor have those before it
    read();
  }
}

void AsyncQueue::awaitAll(const Issuer& issuer) {
  const auto found = chains_.find(keyOf(issuer));
  if (found != chains_.end()) land(found->second, found->second.issued());
}

bool AsyncQueue::afterRound(bool isIdle) {
  ++rounds_;
  const std::uint64_t before = pending_;
  const auto landDue = [&](Chain& chain, std::uint64_t name) {
    if (chain.works.empty()) return;
    const std::uint64_t age = rounds_ - chain.works.front().round;
    const bool isDue =
        chain.isAwaited ? isIdle || age > thresholds::kRoundsOfAwaitedWork : age > thresholds::kRoundsOfLongestHold;
    const std::uint64_t drawn = seed_ == 0 ? 1 : drawFrom(seed_, rounds_, name);
    if (isDue) {
      land(chain, chain.issued());
    } else if (drawn % thresholds::kRoundsOfLateWork == 0) {
      land(chain, chain.landed + 1 + (drawn >> 32) % chain.works.size());
    }
  };
  for (auto& [key, chain] : chains_) landDue(chain, drawFrom(std::get<0>(key), std::get<1>(key), std::get<2>(key)));
  landDue(ofEndedBlocks_, 0);
  return pending_ < before;
}

bool AsyncQueue::landAll() {
  if (empty()) return false;
  land(ofEndedBlocks_, ofEndedBlocks_.issued());
  for (auto& [key, chain] : chains_) land(chain, chain.issued());
  return true;
}

void AsyncQueue::endBlock(const Block& block) {
  const auto first = chains_.lower_bound({block.number, Agent::Thread, 0});
  const auto last = chains_.lower_bound({block.number + 1, Agent::Thread, 0});
  for (auto at = first; at != last; ++at) {
    Chain& chain = at->second;
    if (std::get<Agent>(at->first) != Agent::GroupCopy) land(chain, chain.issued());
    for (Work& work : chain.works) {
      if (work.read) work.read();
      ofEndedBlocks_.works.push_back(std::move(work));
    }
  }
  chains_.erase(first, last);
  if (ofEndedBlocks_.works.size() > thresholds::kMostLateWorkOfChain)
    land(ofEndedBlocks_, ofEndedBlocks_.issued() - thresholds::kMostLateWorkOfChain);
}

}  // namespace rewarp::cpu
