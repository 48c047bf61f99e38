#include "replayer/core/strong_use.h"

#include <utility>

namespace rewarp {

bool isOrderSuspect(StrongUse a, StrongUse b) {
  using enum StrongUse;
  if (b < a) std::swap(a, b);
  if (a == Wait || b == Wait) return false;
  switch (a) {
    case Read:
      return b != Claim && b != Bound;  // a look ahead, which the atomic checks again
    case Store:
    case StoreConstant:
      return b != Claim;  // which takes the lock that the store gives up
    case Sum:
    case Ticket:
      return b > Ticket && (a != Ticket || b != Bound);  // a bound keeps the count within its list
    case Bound:
      return b != Bound;
    case Mark:
    case Claim:
      return false;
    default:
      return true;
  }
}

}  // namespace rewarp
