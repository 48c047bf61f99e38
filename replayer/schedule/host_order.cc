#include "replayer/schedule/host_order.h"

#include "format/base/error.h"
#include "format/model/work_traits.h"
#include "replayer/schedule/sorting.h"

namespace rewarp {
namespace {

enum class Role : std::uint8_t { Moves, Defines, Stays, Dropped };

std::optional<std::uint32_t> indexOf(const std::deque<RecordedOp>& ops, OpId id) {
  const auto found = std::ranges::lower_bound(ops, id, {}, &RecordedOp::id);
  return found != ops.end() && found->id == id ? std::optional<std::uint32_t>(found - ops.begin()) : std::nullopt;
}

Role roleOf(const std::deque<RecordedOp>& ops, Operation::Reader op) {
  switch (op.which()) {
    case Operation::WORK: {
      const Work::Reader work = op.getWork();
      if (work.isAllocate() && op.getStream() == 0) return Role::Defines;
      const bool stays = traitsOf(work).managesMemory() || work.isSharedChange() || work.isCallback();
      return stays ? Role::Stays : Role::Moves;
    }
    case Operation::DOWNLOAD: {
      const auto source = indexOf(ops, op.getDownload().getSource().getOperation());
      const Operation::Reader copy = source ? ops[*source].get() : Operation::Reader();
      return copy.isWork() && copy.getWork().isCopy() && copy.getThread() == op.getThread() ? Role::Moves : Role::Stays;
    }
    case Operation::NOTED:
    case Operation::MISSED_TURN:
    case Operation::FAILED:
    case Operation::SYNC:
    case Operation::RETURNED:
    case Operation::QUERY:
    case Operation::RANGE:
      return Role::Moves;
    case Operation::CONTEXT_CREATE:
    case Operation::LIMIT:
    case Operation::STREAM_CREATE:
    case Operation::EVENT_CREATE:
    case Operation::MODULE_LOAD:
    case Operation::FUNCTION:
    case Operation::FUNCTION_ATTRIBUTE:
    case Operation::GLOBAL:
      return Role::Defines;
    case Operation::STREAM_DESTROY:
    case Operation::EVENT_DESTROY:
      return Role::Dropped;  // ids are never used again
    default:
      return Role::Stays;
  }
}

// If one operation of a call stays, all do: what the recorder saw in memory holds only after the sync that made it
// look.
std::vector<Role> rolesOf(const std::deque<RecordedOp>& ops) {
  const auto callOf = [](const RecordedOp& op) { return std::pair(op.get().getThread(), op.stamp.entry); };
  std::vector<Role> roles;
  std::set<std::pair<std::uint32_t, std::uint64_t>> staying;
  for (const RecordedOp& op : ops) {
    if (roles.emplace_back(roleOf(ops, op.get())) == Role::Stays) staying.insert(callOf(op));
  }
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (i == 0 || (roles[i] == Role::Moves && staying.contains(callOf(ops[i])))) roles[i] = Role::Stays;
  }
  return roles;
}

std::vector<std::vector<std::uint32_t>> dependenciesOf(const std::deque<RecordedOp>& ops,
                                                       const std::vector<Role>& roles) {
  std::vector<std::vector<std::uint32_t>> before(ops.size());
  std::vector<std::set<std::uint32_t>> standsFor(
      ops.size());  // the movable calls that are known to precede whatever follows it
  std::unordered_map<std::uint32_t, std::uint32_t> newestCall;  // by thread
  std::map<std::uint32_t, std::uint32_t> newestMoving;          // by thread, since the last that stays
  std::uint32_t anchor = 0;
  for (std::uint32_t i = 0; i < ops.size(); ++i) {
    const Operation::Reader op = ops[i].get();
    std::set<std::uint32_t> known = standsFor[std::exchange(newestCall[op.getThread()], i)];
    for (const OpId id : op.getAfter()) {
      if (const auto other = indexOf(ops, id)) known.insert(standsFor[*other].begin(), standsFor[*other].end());
    }
    if (i > 0) before[i].push_back(anchor);
    if (roles[i] == Role::Moves) {
      before[i].insert(before[i].end(), known.begin(), known.end());
      standsFor[newestMoving[op.getThread()] = i] = {i};
    } else if (roles[i] == Role::Stays) {
      for (const auto& [thread, newest] : std::exchange(newestMoving, {})) before[i].push_back(newest);
      anchor = i;
    } else {
      standsFor[i] = std::move(known);
      if (roles[i] == Role::Defines) anchor = i;
    }
  }
  return before;
}

}  // namespace

std::optional<Program> reorderedProgram(const Program& recorded, const std::vector<Rule>& rules) {
  if (std::ranges::none_of(rules, &Rule::movesCalls)) return std::nullopt;
  if (recorded.trace().header().getHostSyncObserved().size() == 0) {
    fail(Status::BadFile, "the schedule reorders host threads, but the trace does not say how they synchronise");
  }
  for (const Rule& rule : rules) {
    const auto isOf = [&](const RecordedOp& op) { return op.get().getThread() == rule.value; };
    if (rule.kind == Rule::Kind::HoldThread && std::ranges::none_of(recorded.graph().operations(), isOf)) {
      fail(Status::BadFile, "the schedule holds thread {}, which made no call in this trace", rule.value);
    }
  }
  return Program(recorded, reorderCalls(recorded.graph().operations(), rules));
}

CallOrder::CallOrder(const std::deque<RecordedOp>& recorded) : recorded_(recorded) {
  const std::vector<Role> roles = rolesOf(recorded);
  const auto before = dependenciesOf(recorded, roles);
  const auto nothing = std::make_shared<const Clock>();
  for (std::uint32_t call = 0, floor = 0; call < recorded.size(); ++call) {
    moves_.push_back(roles[call] == Role::Moves);
    if (roles[call] == Role::Stays) floor = call;
    floors_.push_back(floor);
    std::shared_ptr<const Clock> own = nothing;
    Clock learnt;
    for (const std::uint32_t earlier : before[call]) {
      if (!moves_[call] || !moves_[earlier] || earlier < floor) continue;
      const std::uint32_t thread = recorded[earlier].get().getThread();
      if (thread == recorded[call].get().getThread() && own == nothing) {
        own = clocks_[earlier];
        continue;
      }
      learnt[thread] = std::max(learnt[thread], earlier);
      for (const auto& [other, newest] : *clocks_[earlier]) learnt[other] = std::max(learnt[other], newest);
    }
    if (!learnt.empty()) {
      for (const auto& [other, newest] : *own) learnt[other] = std::max(learnt[other], newest);
      own = std::make_shared<const Clock>(std::move(learnt));
    }
    clocks_.push_back(std::move(own));
  }
}

bool CallOrder::canPass(std::uint32_t later, std::uint32_t earlier) const {
  const std::uint32_t thread = recorded_[earlier].get().getThread();
  if (thread == recorded_[later].get().getThread() || earlier <= floors_[later]) return false;
  const auto known = clocks_[later]->find(thread);
  return known == clocks_[later]->end() || known->second < earlier;
}

std::vector<std::uint32_t> movableThreads(const std::deque<RecordedOp>& recorded) {
  std::set<std::uint32_t> threads;
  for (const RecordedOp& op : recorded) {
    const bool orders = op.get().isWork() || op.get().isSync() || op.get().isQuery();
    if (orders && roleOf(recorded, op.get()) == Role::Moves) threads.insert(op.get().getThread());
  }
  return threads.size() < 2 ? std::vector<std::uint32_t>() : std::vector(threads.begin(), threads.end());
}

std::vector<OrderedCall> reorderCalls(const std::deque<RecordedOp>& recorded, const std::vector<Rule>& rules) {
  const std::vector<Role> roles = rolesOf(recorded);
  const auto before = dependenciesOf(recorded, roles);
  std::vector<Precedence> edges;
  for (std::uint32_t i = 0; i < before.size(); ++i) {
    for (const std::uint32_t earlier : before[i]) edges.push_back({earlier, i});
  }
  const std::size_t given = edges.size();
  std::set<std::uint64_t> held;
  for (const Rule& rule : rules) {
    if (rule.kind == Rule::Kind::HoldThread) held.insert(rule.value);
    if (rule.kind != Rule::Kind::CallBefore) continue;
    const auto first = indexOf(recorded, rule.work.operation);
    const auto second = indexOf(recorded, rule.other.operation);
    if (!first || !second) {
      fail(Status::BadFile, "the schedule names operation {}, which this trace lacks",
           (first ? rule.other : rule.work).operation);
    }
    edges.push_back({*first, *second});
  }
  if (const auto edge = firstContradiction(recorded.size(), edges, given)) {
    fail(Status::BadFile,
         "the schedule makes call {} before call {}, but the program's threads, or another rule, order them the other "
         "way",
         recorded[edge->from].id, recorded[edge->to].id);
  }

  std::vector<OrderedCall> calls;
  const auto isHeld = [&](std::uint32_t i) {
    return roles[i] == Role::Moves && held.contains(recorded[i].get().getThread());
  };
  for (const std::uint32_t i : sortTopologically(recorded.size(), edges, isHeld)) {
    if (roles[i] == Role::Dropped) continue;
    OrderedCall& call = calls.emplace_back(OrderedCall{&recorded[i], {}});
    for (const std::uint32_t earlier : before[i]) call.after.push_back(recorded[earlier].id);
  }
  return calls;
}

}  // namespace rewarp
