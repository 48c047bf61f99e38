#include "replayer/debug/local_watch.h"

#include "replayer/debug/value_text.h"

namespace rewarp::debug {
namespace {

std::vector<std::uint64_t> idsOf(const std::vector<const DebugVariable*>& variables) {
  std::vector<std::uint64_t> ids(variables.size());
  std::ranges::transform(variables, ids.begin(), &DebugVariable::id);
  return ids;
}

}  // namespace

std::optional<Breakpoint> LocalWatch::plan(const Scope& scope, const std::string& text, bool reads) {
  Breakpoint breakpoint{.kind = Breakpoint::Kind::Access, .expression = text, .writes = true};
  const auto [locals, value] = Evaluation(scope, parseExpression(text));
  breakpoint.declarations = idsOf(locals);
  const std::uint64_t window = roundDown(value.address.value_or(0), cpu::kAreaBytes);
  const bool isLocal = value.address ? window == cpu::kLocalWindow || window == cpu::kParameterWindow
                                     : value.type.pointers == 0 || !value.variable.empty();
  if (breakpoint.declarations.empty() || !isLocal) return std::nullopt;
  if (reads) fail(Status::Usage, "of a local variable only changes can be watched, with `watch`");
  breakpoint.place.owner = scope.liveThread().id;
  breakpoint.level = scope.level();
  breakpoint.label = fmt::format("{} (of {})", text, breakpoint.place.owner.describe());
  return breakpoint;
}

LocalWatch::LocalWatch(StoppedReplay& replay, const Breakpoint& breakpoint)
    : replay_(replay),
      breakpoint_(breakpoint),
      expression_(parseExpression(breakpoint.expression)),
      last_(sample()),
      mayHaveChanged_(mayChange()) {}

std::optional<LocalWatch::Sample> LocalWatch::sample() const try {
  const Scope scope(replay_, {breakpoint_.place.owner, breakpoint_.level, std::nullopt});
  if (!scope.hasLiveThread() || scope.subject->id != breakpoint_.place.owner) return std::nullopt;
  const auto [locals, value] = Evaluation(scope, expression_);
  if (idsOf(locals) != breakpoint_.declarations || scope.level() != breakpoint_.level) return std::nullopt;
  Sample sample{std::nullopt, formatValueOrReason(scope, value)};
  if (value.whyUnavailable != nullptr) return sample;
  // The text of a large object is cut, and that of a NaN leaves out its bits.
  const bool isWhole = value.address && value.bitCount == 0;
  sample.bytes =
      isWhole ? replay_.read(scope.placeOf(Range::sized(*value.address, value.count.value_or(1) * value.type.size())))
              : Bytes();
  append(*sample.bytes, bytesOfText(sample.text));
  return sample;
} catch (const Error&) {
  return std::nullopt;
}

// Through its own instruction, or through another lane's that ends its wait at a barrier or a collective.
bool LocalWatch::mayChange() const {
  const GpuThread& owner = breakpoint_.place.owner;
  const cpu::Warp* warp = replay_.warp;
  if (warp == nullptr || warp->grid.launch.work != owner.launch || warp->block.index != owner.block) return false;
  const ThreadView thread = replay_.find(owner);
  return thread.state == ThreadView::State::Alive && thread.standing.state != cpu::Warp::LaneState::State::Ready;
}

std::optional<Hit> LocalWatch::checkLastMoment() {
  if (!std::exchange(mayHaveChanged_, mayChange())) return std::nullopt;
  const std::optional<Sample> before = std::exchange(last_, sample());
  if (!before || !last_ || !last_->bytes || last_->bytes == before->bytes) return std::nullopt;
  return Hit{.moment = replay_.now - 1,
             .thread = breakpoint_.place.owner,
             .lines = {"Old value = " + before->text, "New value = " + last_->text}};
}

}  // namespace rewarp::debug
