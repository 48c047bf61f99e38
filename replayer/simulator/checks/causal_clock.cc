#include "replayer/simulator/checks/causal_clock.h"

namespace rewarp::cpu {

void CausalClock::joinViews(const CausalClock& other) {
  Views joined = hasViews() ? *views_ : Views();
  for (std::size_t view = 0; view < joined.size(); ++view) joined[view].join((*other.views_)[view]);
  if (hasViews() && joined == *views_) return;
  views_ = joined == *other.views_ ? other.views_ : std::make_shared<const Views>(joined);
}

CausalClock CausalClock::restrictedTo(View view) const {
  using enum View;
  if (empty()) return {};
  Views kept;
  const auto carry = [&](View from, View to) {
    if (hasViews()) kept[static_cast<std::size_t>(to)].join((*views_)[static_cast<std::size_t>(from)]);
  };
  kept[static_cast<std::size_t>(view)] = all_;
  carry(view, view);
  if (view == Shared) carry(BarrierInits, BarrierInits);
  if (view == BarrierInits || view >= AsyncShared) carry(Shared, view);
  if (view >= AsyncShared) carry(ButStores, view);
  if (view <= Executed) {
    kept[static_cast<std::size_t>(Executed)].join(all_);
    for (const View ordering : {ButStores, Shared, BarrierInits, Executed}) carry(ordering, Executed);
    for (const View proxy : {AsyncShared, AsyncGlobal, TensorMap}) carry(proxy, proxy);
  }
  CausalClock result;
  result.views_ = std::make_shared<const Views>(std::move(kept));
  return result;
}

}  // namespace rewarp::cpu
