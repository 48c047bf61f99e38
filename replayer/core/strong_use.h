#pragma once

#include <cstdint>

namespace rewarp {

// What a kernel does with a volatile or atomic access, as far as its code tells.
enum class StrongUse : std::uint8_t {
  None,           // a plain access
  Read,           // a load, or an atomic that cannot change the word; also a plain load before a compare-and-swap
  Wait,           // such a read, in a loop that waits for the word to change
  Store,          // also an exchange whose result is dropped
  StoreConstant,  // the same value from every thread
  Sum,            // an addition whose result is dropped, or one of floats
  Ticket,         // an addition of integers whose result is used
  Bound,          // a minimum or maximum
  Mark,           // a change of bits, or a compare-and-swap, whose result is dropped
  Claim,          // such a change, or an exchange, whose result is used
};

// Of two accesses to one word that nothing orders: whether one order of them may be a mistake. It is not if each thread
// learns from its own atomic where it came in the order, as with tickets and locks, or if the two commute.
bool isOrderSuspect(StrongUse a, StrongUse b);

}  // namespace rewarp
