#include "format/model/initial_state.h"

#include "format/base/error.h"
#include "format/model/work_traits.h"

namespace rewarp {

// What is defined again keeps its place, as later operations may need it to be there.
void InitialState::keep(const Object& object, Operation::Reader op) {
  Draft<Operation> own(op);
  own.root().disownAfter();
  own.root().setStream(0);
  const auto [entry, isNew] = entries_.try_emplace(object);
  if (isNew) entry->second = {++places_, {id_, stamp_, {}}};
  entry->second.op.message = Owned<Operation>(own.reader());
}

std::ranges::subrange<InitialState::Entries::iterator> InitialState::all(Operation::Which kind, std::uint64_t first,
                                                                         std::uint64_t last) {
  return {entries_.lower_bound({kind, first, 0}), entries_.upper_bound({kind, std::max(first, last), UINT64_MAX})};
}

void InitialState::drop(Operation::Which kind, std::uint64_t id) {
  const auto found = all(kind, id, id);
  entries_.erase(found.begin(), found.end());
}

void InitialState::apply(OpId id, Stamp stamp, Operation::Reader op) {
  id_ = id;
  stamp_ = stamp;
  const auto define = [&](std::uint64_t object, std::uint64_t part = 0) { keep({op.which(), object, part}, op); };
  const auto set = [&](schema::Setting::Reader setting) { define(setting.getObject(), setting.getKey()); };
  switch (op.which()) {
    case Operation::WORK:
      return applyWork(op, op.getWork());
    case Operation::RANGE:
      return applyRange(op);
    case Operation::UNSUPPORTED:
    case Operation::LOST:
      return define(op.getCall());
    case Operation::CONTEXT_CREATE:
      return define(op.getContextCreate().getId());
    case Operation::CONTEXT_DESTROY:
      drop(Operation::LIMIT, op.getContextDestroy());
      return drop(Operation::CONTEXT_CREATE, op.getContextDestroy());
    case Operation::LIMIT:
      return set(op.getLimit());
    case Operation::STREAM_CREATE:
      return define(op.getStreamCreate().getId());
    case Operation::STREAM_DESTROY:
      return drop(Operation::STREAM_CREATE, op.getStreamDestroy());
    case Operation::EVENT_CREATE:
      return define(op.getEventCreate().getId());
    case Operation::EVENT_DESTROY:
      return drop(Operation::EVENT_CREATE, op.getEventDestroy());
    case Operation::MODULE_LOAD:
      return define(op.getModuleLoad().getId());
    case Operation::MODULE_UNLOAD:
      return dropModule(op.getModuleUnload());
    case Operation::FUNCTION:
      return define(op.getFunction().getModule(), op.getFunction().getId());
    case Operation::FUNCTION_ATTRIBUTE:
      return set(op.getFunctionAttribute());
    case Operation::GLOBAL:
      return define(op.getGlobal().getModule(), op.getGlobal().getAddress());
    case Operation::PHYSICAL_CREATE:
      return define(op.getPhysicalCreate().getId());
    case Operation::PHYSICAL_RELEASE:
      define(op.getPhysicalRelease());
      return dropIfUnused(op.getPhysicalRelease());
    case Operation::MAP:
      ++mappings_[op.getMap().getPhysical()];
      return define(op.getMap().getAddress());
    case Operation::UNMAP:
      return unmap(op.getUnmap());
    case Operation::ARRAY_CREATE: {  // a level goes with its mipmap
      const auto array = op.getArrayCreate();
      return define(array.getParent() != 0 ? array.getParent() : array.getId(), array.getId());
    }
    case Operation::ARRAY_DESTROY:
      return drop(Operation::ARRAY_CREATE, op.getArrayDestroy());
    case Operation::TEXTURE_CREATE:
      return define(op.getTextureCreate().getId());
    case Operation::TEXTURE_DESTROY:
      return drop(Operation::TEXTURE_CREATE, op.getTextureDestroy());
    case Operation::COMMUNICATOR_CREATE:
      communicators_.try_emplace(op.getCommunicatorCreate().getId(), op.getCommunicatorCreate());
      return define(op.getCommunicatorCreate().getId());
    case Operation::COMMUNICATOR_DESTROY:
      communicators_.erase(op.getCommunicatorDestroy());
      return drop(Operation::COMMUNICATOR_CREATE, op.getCommunicatorDestroy());
    case Operation::GRAPH_CREATE:
      dropGraph(op.getGraphCreate().getId());
      return define(op.getGraphCreate().getId());
    case Operation::GRAPH_NODE: {
      const auto node = op.getGraphNode();
      if (traitsOf(node.getWork()).managesMemory() || node.getWork().isCollectives())
        lastingNodes_[node.getGraph()].insert(node.getIndex());
      return define(node.getGraph(), node.getIndex());
    }
    case Operation::GRAPH_NODE_ENABLE:
      return set(op.getGraphNodeEnable());
    case Operation::GRAPH_DESTROY:
      return dropGraph(op.getGraphDestroy());
    default:
      return;
  }
}

void InitialState::applyWork(Operation::Reader op, Work::Reader work) {
  if (work.isAllocate()) {
    Draft<Operation> allocation(op);
    allocation.root().setWork(work);
    drop(Operation::WORK, work.getAllocate().getAddress());
    keep({Operation::WORK, work.getAllocate().getAddress(), 0}, allocation.reader());
  } else if (work.isFree()) {
    drop(Operation::WORK, work.getFree());
  } else if (work.isShare()) {  // it goes with its object
    const auto share = work.getShare();
    if (share.isAllocation()) keep({Operation::WORK, share.getAllocation(), share.getKey()}, op);
    if (share.isEvent()) keep({Operation::EVENT_CREATE, share.getEvent(), share.getKey()}, op);
    if (share.isPhysical()) keep({Operation::PHYSICAL_CREATE, share.getPhysical(), share.getKey()}, op);
  } else if (work.isCollectives()) {
    const auto communicator = communicators_.find(work.getCollectives().getCommunicator());
    if (communicator == communicators_.end()) return;
    for (const auto call : work.getCollectives().getCalls()) communicator->second.count(call);
  } else if (work.isGraphLaunch() && lastingNodes_.contains(work.getGraphLaunch())) {
    for (const std::uint32_t index : lastingNodes_.at(work.getGraphLaunch())) {
      const RecordedOp node = entries_.at({Operation::GRAPH_NODE, work.getGraphLaunch(), index}).op;
      if (const auto inner = node.get().getGraphNode().getWork(); !inner.isGraphLaunch()) applyWork(op, inner);
    }
  }
}

// A thread's pushes lie under its id, by age, and ranges that any thread may end under 0.
void InitialState::applyRange(Operation::Reader op) {
  using Action = schema::Range::Action;
  const auto range = op.getRange();
  if (range.getAction() == Action::PUSH) keep({Operation::RANGE, op.getThread(), id_}, op);
  if (range.getAction() == Action::START) keep({Operation::RANGE, 0, range.getId()}, op);
  if (range.getAction() == Action::END) entries_.erase({Operation::RANGE, 0, range.getId()});
  if (range.getAction() != Action::POP) return;
  const auto pushed = all(Operation::RANGE, op.getThread(), op.getThread());
  if (!pushed.empty()) entries_.erase(std::prev(pushed.end()));
}

void InitialState::dropGraph(std::uint32_t id) {
  for (const auto kind : {Operation::GRAPH_CREATE, Operation::GRAPH_NODE, Operation::GRAPH_NODE_ENABLE}) drop(kind, id);
  lastingNodes_.erase(id);
}

void InitialState::dropModule(std::uint32_t id) {
  std::vector<std::uint64_t> functions;
  for (const auto& [object, entry] : all(Operation::FUNCTION, id, id)) functions.push_back(std::get<2>(object));
  for (const std::uint64_t function : functions) drop(Operation::FUNCTION_ATTRIBUTE, function);
  for (const auto kind : {Operation::FUNCTION, Operation::GLOBAL, Operation::MODULE_LOAD}) drop(kind, id);
}

void InitialState::unmap(schema::Mapping::Reader range) {
  const auto gone = all(Operation::MAP, range.getAddress(), range.getAddress() + range.getSize() - 1);
  std::vector<std::uint32_t> physicals;
  for (const auto& [object, entry] : gone) physicals.push_back(entry.op.get().getMap().getPhysical());
  entries_.erase(gone.begin(), gone.end());
  for (const std::uint32_t physical : physicals) {
    --mappings_[physical];
    dropIfUnused(physical);
  }
}

// Released memory lasts as long as a mapping of it.
void InitialState::dropIfUnused(std::uint32_t physical) {
  if (mappings_[physical] > 0 || !entries_.contains({Operation::PHYSICAL_RELEASE, physical, 0})) return;
  mappings_.erase(physical);
  drop(Operation::PHYSICAL_CREATE, physical);
  drop(Operation::PHYSICAL_RELEASE, physical);
}

std::vector<RecordedOp> InitialState::operations() const {
  std::map<std::uint64_t, const RecordedOp*> byPlace;
  for (const auto& [object, entry] : entries_) byPlace[entry.place] = &entry.op;
  std::vector<RecordedOp> state;
  state.reserve(byPlace.size());
  for (const auto& [place, op] : byPlace) state.push_back(*op);
  for (RecordedOp& op : state) {
    if (!op.get().isCommunicatorCreate()) continue;
    Draft<Operation> counted(op.get());
    communicators_.at(op.get().getCommunicatorCreate().getId()).storeCounts(counted.root().getCommunicatorCreate());
    op.message = Owned<Operation>(counted.reader());
  }
  return state;
}

void numberBefore(OpId first, std::vector<RecordedOp>& state) {
  if (state.size() >= first)
    fail(Status::CannotRun, "the state before operation {} needs more ids than precede it", first);
  for (std::size_t i = state.size(); i-- > 0;) first = state[i].id = std::clamp<OpId>(state[i].id, i + 1, first - 1);
}

}  // namespace rewarp
