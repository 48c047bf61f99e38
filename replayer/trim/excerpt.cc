#include "replayer/trim/excerpt.h"

#include "format/base/error.h"
#include "format/container/blocking.h"
#include "format/model/initial_state.h"
#include "format/model/region.h"
#include "format/model/work_traits.h"

namespace rewarp {
namespace {

bool definesObject(Operation::Reader op) {
  return (op.which() >= Operation::CONTEXT_CREATE && op.which() <= Operation::GRAPH_DESTROY) ||
         op.isCommunicatorCreate() || (op.isWork() && op.getWork().isAllocate());
}

// 0 for an operation that is about no graph.
std::uint32_t graphOf(Operation::Reader op) {
  if (op.isGraphCreate()) return op.getGraphCreate().getId();
  if (op.isGraphNode()) return op.getGraphNode().getGraph();
  if (op.isGraphNodeEnable()) return op.getGraphNodeEnable().getObject();
  return op.isGraphDestroy() ? op.getGraphDestroy() : 0;
}

}  // namespace

Cut withCallbacksWhole(const TraceReader& trace, Cut cut) {
  std::map<OpId, OpId> ends;  // by the operation that queued it
  trace.forEachOperation([&](const RecordedOp& op) {
    if (op.get().isCallbackEnd()) ends[op.get().getCallbackEnd().getOperation()] = op.id;
    return true;
  });
  const OpId asked = cut.first;
  for (const auto& [queued, end] : std::views::reverse(ends)) {
    if (queued < cut.first && end >= cut.first) cut.first = queued;
  }
  if (cut.only.empty() || cut.first == asked) return cut;
  trace.forEachOperation([&](const RecordedOp& op) {
    if (op.id >= cut.first) cut.only.insert(op.id);
    return op.id < asked;
  });
  return cut;
}

Excerpt::Excerpt(const TraceReader& trace, const Cut& cut) : first(cut.first) {
  InitialState live;
  bool hasCommunicator = false;  // what it received may stand behind the cut
  trace.forEachOperation([&](RecordedOp& recorded) {
    const Operation::Reader op = recorded.get();
    hasCommunicator |= op.isCommunicatorCreate();
    if (recorded.id > cut.last && !op.isReceived()) return hasCommunicator;
    if (recorded.id >= cut.first) {
      takeIntoBody(std::move(recorded), cut);
      return true;
    }
    if (op.isUnsupported() || op.isLost() || isShare(op)) {
      fail(Status::CannotRun, "replay stops at operation {}, so it cannot get to operation {}", recorded.id, cut.first);
    }
    touchesMemory |= op.isMemory() || op.isHostWrite() || (op.isWork() && !op.getWork().isAllocate());
    live.apply(recorded.id, recorded.stamp, op);
    return true;
  });
  state = live.operations();
  dropUnusedCode(cut.only.empty());
  for (const Work::Reader work : works) {
    if (!work.isCopy() || work.getCopy().getFrom().getKind() != schema::Place::Kind::PAGEABLE) continue;
    pageable.add(Region::of(work.getCopy().getFrom(), work.getCopy().getExtent()).span());
  }
}

// A return, a download or a callback is kept only if the call or work that it belongs to is.
void Excerpt::takeIntoBody(RecordedOp recorded, const Cut& cut) {
  const Operation::Reader op = recorded.get();
  if (op.isReturned()) {
    if (blockedThreads_.erase(op.getThread()) == 0) return;
  } else if (op.isDownload() || op.isHostRead()) {
    if (!keeps(checkOf(op).getSource().getOperation())) return;
  } else if (op.isReceived()) {
    if (!keeps(op.getReceived().getSource().getOperation())) return;
  } else if (op.isCallbackBegin() || op.isCallbackEnd()) {
    if (!keeps((op.isCallbackBegin() ? op.getCallbackBegin() : op.getCallbackEnd()).getOperation())) return;
    if (op.isCallbackBegin()) {
      threadsInCallbacks_.insert(op.getThread());
    } else {
      threadsInCallbacks_.erase(op.getThread());
    }
  } else if (!cut.only.empty() && !cut.only.contains(recorded.id) && !threadsInCallbacks_.contains(op.getThread()) &&
             (!definesObject(op) || recorded.id > *cut.only.rbegin())) {
    return;
  } else if (op.getBlocking() != schema::Blocking::NO) {
    blockedThreads_.insert(op.getThread());
  }
  body.push_back(std::move(recorded));
}

// A module that is not launched may still have a variable that is copied to, or pointed at.
void Excerpt::dropUnusedCode(bool keepsVariables) {
  const auto forEach = [&](const std::function<void(Operation::Reader)>& visit) {
    for (const auto* ops : {&state, &body}) std::ranges::for_each(*ops, visit, &RecordedOp::get);
  };
  std::set<std::uint32_t> graphs = {0};
  for (const RecordedOp& op : body) {
    if (op.get().isWork()) works.push_back(op.get().getWork());
    if (op.get().isWork() && works.back().isGraphLaunch()) graphs.insert(works.back().getGraphLaunch());
  }
  forEach([&](Operation::Reader op) {
    if (op.isGraphNode() && graphs.contains(graphOf(op))) works.push_back(op.getGraphNode().getWork());
  });
  std::set<std::uint32_t> functions;
  RangeSet named;
  for (const Work::Reader work : works) {
    if (work.isLaunch()) functions.insert(work.getLaunch().getFunction());
    forEachAddress(work, [&](Range range) { named.add(range); });
  }
  std::set<std::uint32_t> modules;
  forEach([&](Operation::Reader op) {
    if (op.isFunction() && functions.contains(op.getFunction().getId()))
      launchedModules.insert(op.getFunction().getModule());
    if (!op.isGlobal()) return;
    const Range variable = Range::sized(op.getGlobal().getAddress(), op.getGlobal().getSize());
    if (keepsVariables || named.meets(variable)) modules.insert(op.getGlobal().getModule());
  });
  modules.insert(launchedModules.begin(), launchedModules.end());

  const auto isUnused = [&](const RecordedOp& recorded) {
    const Operation::Reader op = recorded.get();
    if (op.isModuleLoad()) return !modules.contains(op.getModuleLoad().getId());
    if (op.isModuleUnload()) return !modules.contains(op.getModuleUnload());
    if (op.isGlobal()) return !modules.contains(op.getGlobal().getModule());
    if (op.isFunction()) return !functions.contains(op.getFunction().getId());
    if (op.isFunctionAttribute()) return !functions.contains(op.getFunctionAttribute().getObject());
    return !graphs.contains(graphOf(op));
  };
  std::erase_if(state, isUnused);
  std::erase_if(body, isUnused);
}

void forEachAddress(Work::Reader work, const std::function<void(Range)>& visit) {
  if (work.isLaunch()) {
    forEachWord(view(work.getLaunch().getParameters()), [&](std::uint64_t word) { visit(Range::sized(word, 1)); });
  }
  forEachDeclaredAccess(work, [&](const DeclaredAccess& access) {
    if (deviceReaches(access.place)) visit(access.region.span());
  });
}

}  // namespace rewarp
