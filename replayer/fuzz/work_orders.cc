#include "replayer/fuzz/work_orders.h"

#include "format/base/hash.h"
#include "replayer/schedule/host_order.h"
#include "replayer/schedule/scheduler.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostVerticesKept = 4'000'000;

// Runs one stream only when nothing else can.
class StarvingScheduler final : public Scheduler {
 public:
  StarvingScheduler(const Program& program, std::uint32_t stream) : program_(program), stream_(stream) {}

  VertexId pick(std::uint64_t /*step*/, const Runnable& runnable) override {
    for (const Choice& choice : runnable) {
      if (program_.vertex(choice.vertex).op->get().getStream() != stream_) return choice.vertex;
    }
    return runnable.begin()->vertex;
  }

 private:
  const Program& program_;
  std::uint32_t stream_;
};

}  // namespace

WorkOrders::WorkOrders(const Program& program, std::vector<std::vector<Rule>> hostOrders, bool movesStreams)
    : program_(program), hostOrders_(std::move(hostOrders)), movesStreams_(movesStreams) {
  std::set<std::uint32_t> streams;
  for (VertexId id = 0; id < program.size(); ++id) {
    if (program.isChoice(id)) streams.insert(program.vertex(id).op->get().getStream());
  }
  streams_.assign(streams.begin(), streams.end());
}

const WorkOrders::PreparedOrder& WorkOrders::prepare(std::size_t hostOrder) {
  if (const auto known = prepared_.find(hostOrder); known != prepared_.end()) return known->second;
  if (prepared_.size() * program_.size() > kMostVerticesKept)
    prepared_.erase(prepared_.upper_bound(0), prepared_.end());
  PreparedOrder unprepared{reorderedProgram(program_, hostOrders_[hostOrder]), {}, {}, {}};
  PreparedOrder& prepared = prepared_.emplace(hostOrder, std::move(unprepared)).first->second;
  const Program& program = prepared.reordered ? *prepared.reordered : program_;
  prepared.atStart = program.walker();
  prepared.steps.resize(program.size());
  prepared.sites.resize(program.size());
  for (VertexId id = 0; id < program.size(); ++id) {
    if (!program.isChoice(id)) continue;
    prepared.steps[id] =
        program.vertex(id).work.isSharedChange() ? PreparedOrder::Step::Pinned : PreparedOrder::Step::Free;
    prepared.sites[id] = sites_.of(program, id).hash;
  }
  return prepared;
}

WorkOrders::Order WorkOrders::draw(Strategy strategy, std::uint64_t seed) {
  const std::size_t hostOrder = drawFrom(seed, 1) % 2 == 0 ? 0 : drawFrom(seed, 2) % hostOrders_.size();
  Order order{hostOrders_[hostOrder], {}};
  for (const Rule& rule : order.rules) {
    const bool isSwap = rule.kind == Rule::Kind::CallBefore;
    order.swaps.push_back(isSwap ? drawFrom(rule.work.operation, rule.other.operation) : drawFrom(rule.value));
  }
  if (streams_.empty() || (order.rules.empty() && !movesStreams_)) return order;

  const PreparedOrder& prepared = prepare(hostOrder);
  const Program& program = prepared.reordered ? *prepared.reordered : program_;
  constexpr std::array kMixed = {Strategy::Serial, Strategy::Random, Strategy::Pct, Strategy::Pct, Strategy::Starve};
  if (strategy == Strategy::Mix) strategy = kMixed.at(drawFrom(seed, 3) % kMixed.size());
  const std::unique_ptr<Scheduler> scheduler =
      strategy == Strategy::Serial   ? serialScheduler(program, seed)
      : strategy == Strategy::Random ? randomScheduler(seed)
      : strategy == Strategy::Pct
          ? pctScheduler(program, seed, [&](VertexId id) { return prepared.sites[id]; })
          : std::make_unique<StarvingScheduler>(program, streams_[drawFrom(seed, 4) % streams_.size()]);

  // As `dryRun` does, without the engine and the records of a run.
  GraphWalker walker = prepared.atStart;
  std::vector<VertexId> over;
  Runnable runnable;
  const auto release = [&](VertexId id) {
    if (prepared.steps[id] == PreparedOrder::Step::None) {
      over.push_back(id);
    } else {
      runnable.insert({program.recordedTime(id), id});
    }
  };
  release(0);
  for (std::uint64_t step = 1;; ++step) {
    while (!over.empty()) {
      const VertexId id = over.back();
      over.pop_back();
      walker.finish(id, release);
    }
    if (runnable.empty()) break;
    const VertexId usual = runnable.begin()->vertex;
    const VertexId picked = scheduler->pick(step, runnable);
    runnable.erase({program.recordedTime(picked), picked});
    over.push_back(picked);
    if (picked == usual || prepared.steps[picked] == PreparedOrder::Step::Pinned) continue;
    order.rules.push_back({Rule::Kind::Before, program.keyOf(picked), program.keyOf(usual)});
    order.swaps.push_back(drawFrom(prepared.sites[picked], prepared.sites[usual]));
  }
  std::ranges::sort(order.swaps);
  order.swaps.erase(std::ranges::unique(order.swaps).begin(), order.swaps.end());
  return order;
}

}  // namespace rewarp
