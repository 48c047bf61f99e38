#pragma once

#include <initializer_list>
#include <map>

#include "recorder/capture/core/call.h"

namespace rewarp {

// SYNC_MEMOPS, as a flag of a context or an attribute of an allocation, makes every copy and fill without "Async" in
// its name wait until it has ended. The driver knows where it holds, and is asked only once the program has used it.
class SyncMemops {
 public:
  void noteContextFlags(unsigned flags) { onSomeContext_ |= (flags & CU_CTX_SYNC_MEMOPS) != 0; }
  // That call also waits for the copies and fills that have returned early.
  void notePointerAttribute(Call& call);

  // For such a call that `call.work` describes and that would not wait otherwise. An array has the address 0.
  bool makesWait(Call& call, std::initializer_list<std::uint64_t> addresses);

 private:
  bool onSomeContext_ = false;
  bool onSomePointer_ = false;
  std::map<std::uint32_t, OpId> returnedEarly_;  // the newest of each stream
};

}  // namespace rewarp
