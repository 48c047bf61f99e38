#pragma once

#include <unordered_set>

#include "format/model/ring_layout.h"
#include "recorder/capture/core/call.h"

namespace rewarp {

// The layout of a call among the parameters of the kernel that NCCL has launched for it, if it is there.
std::optional<RingLayout> findRingLayout(ByteView parameters, Collective::Reader call);

// Tells the trace how NCCL cuts up all-reduces, once for each shape.
//
// No call of NCCL's says that, so it is read from the parameters of its kernels. Those are no interface, and differ
// among its versions. So only numbers that stand behind the call's own pointers and add up to its count are taken. A
// layout that is missed or wrong costs little: replay then calls the last digits rounding.
class RingLayouts {
 public:
  // At entry. Asks the frontend for NCCL's launches if the work has a new shape.
  void expect(Call& call, std::uint64_t communicatorKey, Collectives::Reader work);
  // Once NCCL has returned.
  void learn(Call& call);

 private:
  struct Expected {
    std::uint64_t shape = 0;
    Owned<Collectives> work;
  };

  std::unordered_set<std::uint64_t> shapes_;
  std::unordered_map<std::uint32_t, std::vector<Expected>> expected_;  // by thread
  std::uint32_t lastNote_ = 0;
};

}  // namespace rewarp
