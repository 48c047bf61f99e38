#pragma once

#include <map>
#include <vector>

#include "replayer/simulator/machine/kernel.h"

namespace rewarp::cpu {

// Numbers each instruction together with the calls that lead to it, so that a past access needs only a few bits for
// its whole stack. Such a number is a site.
//
// An instruction of the kernel's own routine is its own site. Each chain of calls gets a run of numbers above those,
// one for each instruction of the routine that it enters. When the numbers run out, an instruction's index stands in,
// and its callers are unknown.
class CallSites {
 public:
  static constexpr std::uint32_t kNone = (1U << 22) - 1;  // above every site

  explicit CallSites(const Kernel& kernel) : next_(kernel.code.size()) {}

  // The site of the routine's first instruction when it is called from that site, or kNone.
  std::uint32_t enter(std::uint32_t caller, const Kernel::Routine& routine);
  // The instruction, and then the calls that lead to it.
  std::vector<std::uint32_t> callsOf(std::uint32_t site) const;

 private:
  struct Chain {
    std::uint32_t firstSite = 0;
    std::uint32_t entry = 0;
    std::uint32_t caller = 0;
  };

  std::uint32_t next_;
  std::vector<Chain> chains_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> firstSites_;  // by caller and entry
};

}  // namespace rewarp::cpu
