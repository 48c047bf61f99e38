#include "replayer/simulator/machine/call_sites.h"

#include <algorithm>

namespace rewarp::cpu {

std::uint32_t CallSites::enter(std::uint32_t caller, const Kernel::Routine& routine) {
  const std::pair key(caller, routine.entry);
  if (const auto found = firstSites_.find(key); found != firstSites_.end()) return found->second;
  if (next_ + routine.size > kNone) return kNone;
  chains_.push_back({next_, routine.entry, caller});
  next_ += routine.size;
  return firstSites_[key] = chains_.back().firstSite;
}

std::vector<std::uint32_t> CallSites::callsOf(std::uint32_t site) const {
  std::vector<std::uint32_t> calls;
  while (!chains_.empty() && site >= chains_.front().firstSite) {
    const Chain& chain = *std::prev(std::ranges::upper_bound(chains_, site, {}, &Chain::firstSite));
    calls.push_back(chain.entry + site - chain.firstSite);
    site = chain.caller;
  }
  calls.push_back(site);
  return calls;
}

}  // namespace rewarp::cpu
