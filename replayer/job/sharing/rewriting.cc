#include "replayer/job/sharing/rewriting.h"

#include "format/base/error.h"

namespace rewarp {
namespace {

std::span<std::uint8_t> spanOf(capnp::Data::Builder data) { return {data.begin(), data.size()}; }

}  // namespace

Rewriter::Rewriter(Sharer& process, Sharers& sharers, TraceWriter& writer)
    : process_(process), sharers_(sharers), writer_(writer) {
  for (const IndexEntry& chunk : process.trace.chunks()) {
    if (chunk.kind == ChunkKind::Blob) blobs_.emplace(chunk.key, chunk);
  }
  for (const Sharer::Handle& handle : process.handles) {
    const Sharers::Export* source = sharers.exportOf(handle.key);
    if (source == nullptr || handle.physical != 0) continue;
    if (handle.imports) imports_[handle.definition] = &handle;
    if (handle.event != 0) sharedEvents_[handle.event] = source->process->idOf(source->handle->event);
  }
}

std::uint32_t Rewriter::event(std::uint32_t own) const {
  const auto shared = sharedEvents_.find(own);
  return shared == sharedEvents_.end() ? id(own) : shared->second;
}

std::uint32_t Rewriter::physical(std::uint32_t own) const {
  const Sharers::Export* origin = sharers_.originOf(process_, own);
  return origin == nullptr ? id(own) : origin->process->idOf(origin->handle->physical);
}

// All that precedes a snapshot falls behind operation 0, so steps count through the whole trace.
BlockTime Rewriter::time(BlockTime own) const {
  const bool isEarly = own.after < process_.trace.header().getFirstOperation();
  const auto step = std::ranges::upper_bound(blockTimes_, own) - blockTimes_.begin();
  return {isEarly ? 0 : process_.operationOf(own.after), static_cast<std::uint32_t>(step)};
}

std::vector<BlockEvent> Rewriter::rewriteBlockEvents() {
  std::vector<BlockEvent> events;
  process_.trace.forEachBlockEvent([&](BlockEvent event) {
    blockTimes_.push_back(event.time);
    event.time = time(event.time);
    event.address = address(event.address);
    event.site = id(event.site);
    event.pythonSite = id(event.pythonSite);
    events.push_back(std::move(event));
  });
  return events;
}

// True if nothing is left of the operation. A shared event is never destroyed, as the other side may still use it.
bool Rewriter::resolveHandles(std::size_t place, Operation::Reader op) {
  if (const auto import = imports_.find(place); import != imports_.end()) {
    const Sharer::Handle& handle = *import->second;
    process_.relocation.open(sharers_.commonPartOf(handle), sharers_.exportOf(handle.key)->jointAddress);
    return true;
  }
  if (isShare(op)) {
    const auto share = op.getWork().getShare();
    return (share.isPhysical() ? sharers_.originOf(process_, share.getPhysical())
                               : sharers_.exportOf(share.getKey())) != nullptr;
  }
  if (op.isPhysicalRelease()) {
    const Sharers::Export* origin = sharers_.originOf(process_, op.getPhysicalRelease());
    return origin != nullptr && !sharers_.release(*origin);
  }
  if (op.isEventDestroy()) return sharedEvents_.contains(op.getEventDestroy());
  return op.isWork() && op.getWork().isFree() && process_.relocation.close(op.getWork().getFree());
}

void Rewriter::rewrite(std::size_t place, Operation::Builder op) {
  op.setThread(id(op.getThread()));
  op.setSite(id(op.getSite()));
  op.setPythonSite(id(op.getPythonSite()));
  op.setStream(id(op.getStream()));
  op.setSince(process_.operationOf(op.getSince()));
  op.disownAfter();
  if (resolveHandles(place, op.asReader())) return op.setNoted();
  if (op.isMemory()) return;
  rewriteDefinition(op);
  rewriteCall(op);
  if (!op.hasPayload()) return;
  for (const Key& key : blobKeys(op.getPayload().asReader())) copyBlob(key);
}

void Rewriter::rewriteDefinition(Operation::Builder op) {
  const auto renumber = [&](auto object) {
    object.setId(id(object.getId()));
    return object;
  };
  const auto inContext = [&](auto object) { object.setContext(id(object.getContext())); };
  const auto rewriteSetting = [&](schema::Setting::Builder setting) { setting.setObject(id(setting.getObject())); };
  const auto rewriteMapping = [&](schema::Mapping::Builder mapping) {
    mapping.setAddress(address(mapping.getAddress()));
    mapping.setPhysical(physical(mapping.getPhysical()));
  };
  switch (op.which()) {
    case Operation::CONTEXT_CREATE:
      renumber(op.getContextCreate());
      return;
    case Operation::CONTEXT_DESTROY:
      return op.setContextDestroy(id(op.getContextDestroy()));
    case Operation::LIMIT:
      return rewriteSetting(op.getLimit());
    case Operation::STREAM_CREATE:
      return inContext(renumber(op.getStreamCreate()));
    case Operation::STREAM_DESTROY:
      return op.setStreamDestroy(id(op.getStreamDestroy()));
    case Operation::EVENT_CREATE:
      renumber(op.getEventCreate());
      return;
    case Operation::EVENT_DESTROY:
      return op.setEventDestroy(id(op.getEventDestroy()));
    case Operation::MODULE_LOAD:
      return inContext(renumber(op.getModuleLoad()));
    case Operation::MODULE_UNLOAD:
      return op.setModuleUnload(id(op.getModuleUnload()));
    case Operation::FUNCTION:
      return renumber(op.getFunction()).setModule(id(op.getFunction().getModule()));
    case Operation::FUNCTION_ATTRIBUTE:
      return rewriteSetting(op.getFunctionAttribute());
    case Operation::GLOBAL:
      return rewrite(op.getGlobal());
    case Operation::PHYSICAL_CREATE:
      renumber(op.getPhysicalCreate());
      return;
    case Operation::PHYSICAL_RELEASE:
      return op.setPhysicalRelease(physical(op.getPhysicalRelease()));
    case Operation::MAP:
      return rewriteMapping(op.getMap());
    case Operation::UNMAP:
      return rewriteMapping(op.getUnmap());
    case Operation::ARRAY_CREATE:
      return renumber(op.getArrayCreate()).setParent(id(op.getArrayCreate().getParent()));
    case Operation::ARRAY_DESTROY:
      return op.setArrayDestroy(id(op.getArrayDestroy()));
    case Operation::TEXTURE_CREATE: {
      auto texture = renumber(op.getTextureCreate());
      texture.setArray(id(texture.getArray()));
      texture.setAddress(address(texture.getAddress()));
      process_.relocation.words(spanOf(texture.getResource()));
      return;
    }
    case Operation::TEXTURE_DESTROY:
      return op.setTextureDestroy(id(op.getTextureDestroy()));
    case Operation::GRAPH_CREATE:
      renumber(op.getGraphCreate());
      return;
    case Operation::GRAPH_NODE:
      return rewrite(op.getGraphNode());
    case Operation::GRAPH_NODE_ENABLE:
      return rewriteSetting(op.getGraphNodeEnable());
    case Operation::GRAPH_DESTROY:
      return op.setGraphDestroy(id(op.getGraphDestroy()));
    case Operation::COMMUNICATOR_CREATE:
      renumber(op.getCommunicatorCreate());
      return;
    case Operation::COMMUNICATOR_DESTROY:
      return op.setCommunicatorDestroy(id(op.getCommunicatorDestroy()));
    default:
      return;
  }
}

void Rewriter::rewriteCall(Operation::Builder op) {
  switch (op.which()) {
    case Operation::WORK: {
      Work::Builder work = op.getWork();
      if (work.isCopy() && op.hasPayload()) rewritePayload(op.getPayload(), work.getCopy().getTo().getAddress());
      if (work.isSharedChange()) {
        rewriteWhole(op.getPayload(), [&](Bytes& both) {
          process_.relocation.words(std::span(both).first(both.size() / 2), work.getSharedChange());
          process_.relocation.words(std::span(both).last(both.size() / 2), work.getSharedChange());
        });
      }
      return rewrite(work);
    }
    case Operation::SYNC:
      return rewrite(op.getSync());
    case Operation::QUERY:
      op.getQuery().setUpTo(process_.operationOf(op.getQuery().getUpTo()));
      return rewrite(op.getQuery().getTarget());
    case Operation::HOST_WRITE:
      rewritePayload(op.getPayload(), op.getHostWrite().getAddress());
      return op.getHostWrite().setAddress(address(op.getHostWrite().getAddress()));
    case Operation::DOWNLOAD:
      return rewriteCheck(op.getDownload(), op.getPayload());
    case Operation::HOST_READ:
      return rewriteCheck(op.getHostRead(), op.getPayload());
    case Operation::CALLBACK_BEGIN:
      return rewrite(op.getCallbackBegin());
    case Operation::CALLBACK_END:
      return rewrite(op.getCallbackEnd());
    case Operation::RANGE:
      return op.getRange().setId(op.getRange().getId() * process_.count + process_.index);
    case Operation::MEMORY_AT_HANG:
      for (auto piece : op.getMemoryAtHang().getPieces()) rewrite(piece.getPlace());
      return;
    case Operation::HOST_ATOMICS:
      op.getHostAtomics().setAddress(address(op.getHostAtomics().getAddress()));
      return rewrite(op.getHostAtomics().getKernel());
    case Operation::RECEIVED:
      return rewrite(op.getReceived().getSource());
    default:
      return;
  }
}

void Rewriter::rewrite(Work::Builder work) const {
  switch (work.which()) {
    case Work::LAUNCH:
      process_.relocation.words(spanOf(work.getLaunch().getParameters()));
      return work.getLaunch().setFunction(id(work.getLaunch().getFunction()));
    case Work::COPY:
      rewrite(work.getCopy().getFrom());
      rewrite(work.getCopy().getTo());
      return rewrite(work.getCopy().getSerializes());
    case Work::FILL:
      return rewrite(work.getFill().getTo());
    case Work::EVENT_RECORD:
      return work.setEventRecord(event(work.getEventRecord()));
    case Work::EVENT_WAIT:
      return work.setEventWait(event(work.getEventWait()));
    case Work::TRIGGER_RECORD:
      return work.setTriggerRecord(event(work.getTriggerRecord()));
    case Work::VALUES:
      for (auto step : work.getValues()) {
        step.setAddress(address(step.getAddress()));
        step.setValue(process_.relocation.word(step.getValue()));
      }
      return;
    case Work::ALLOCATE:
      return work.getAllocate().setAddress(address(work.getAllocate().getAddress()));
    case Work::FREE:
      return work.setFree(address(work.getFree()));
    case Work::GRAPH_LAUNCH:
      return work.setGraphLaunch(id(work.getGraphLaunch()));
    case Work::SHARED_CHANGE:
      return work.setSharedChange(address(work.getSharedChange()));
    case Work::COLLECTIVES:
      for (auto call : work.getCollectives().getCalls()) {
        call.setSend(address(call.getSend()));
        call.setReceive(address(call.getReceive()));
      }
      return work.getCollectives().setCommunicator(id(work.getCollectives().getCommunicator()));
    case Work::SHARE: {  // one whose exporter has no trace, where replay stops
      auto share = work.getShare();
      if (share.isPhysical()) return share.setPhysical(id(share.getPhysical()));
      return share.isEvent() ? share.setEvent(id(share.getEvent()))
                             : share.setAllocation(address(share.getAllocation()));
    }
    case Work::NOTHING:
    case Work::CALLBACK:
      return;
  }
}

void Rewriter::rewrite(schema::GraphNode::Builder node) const {
  node.setGraph(id(node.getGraph()));
  node.setEndedFrame(id(node.getEndedFrame()));
  rewrite(node.getWork());
  if (!node.hasOrigin()) return;
  auto origin = node.getOrigin();
  const BlockTime captured = time(BlockTime::of(origin));
  origin.setSite(id(origin.getSite()));
  origin.setPythonSite(id(origin.getPythonSite()));
  origin.setAfter(captured.after);
  origin.setStep(captured.step);
}

void Rewriter::rewrite(schema::Place::Builder place) const {
  place.setAddress(address(place.getAddress()));
  place.setArray(id(place.getArray()));
}

void Rewriter::rewrite(schema::Global::Builder variable) const {
  variable.setModule(id(variable.getModule()));
  variable.setAddress(address(variable.getAddress()));
}

void Rewriter::rewrite(schema::Target::Builder target) const {
  if (target.isStream()) target.setStream(id(target.getStream()));
  if (target.isEvent()) target.setEvent(event(target.getEvent()));
  if (target.isContext()) target.setContext(id(target.getContext()));
}

void Rewriter::rewrite(schema::WorkRef::Builder work) const {
  work.setOperation(process_.operationOf(work.getOperation()));
}

void Rewriter::rewrite(capnp::List<std::uint32_t>::Builder ids) const {
  for (unsigned i = 0; i < ids.size(); ++i) ids.set(i, id(ids[i]));
}

void Rewriter::rewrite(schema::Ending::ThreadStop::Builder thread) const {
  thread.setThread(id(thread.getThread()));
  thread.setCallback(process_.operationOf(thread.getCallback()));
  rewrite(thread.getAwaits());
}

void Rewriter::rewrite(schema::Ending::StreamStop::Builder stream) const {
  stream.setStream(id(stream.getStream()));
  stream.setFirst(process_.operationOf(stream.getFirst()));
  stream.setLast(process_.operationOf(stream.getLast()));
  rewrite(stream.getAwaits());
}

// Only a download that was kept whole can be given the hash of its moved pointers.
void Rewriter::rewriteCheck(schema::Download::Builder download, schema::Payload::Builder payload) {
  rewriteWhole(payload, [&](Bytes& bytes) {
    const bool isWhole = hash64(bytes) == download.getHash();
    if (isWhole && process_.relocation.words(bytes, download.getPlace().getAddress())) download.setHash(hash64(bytes));
  });
  rewrite(download.getSource());
  rewrite(download.getPlace());
}

void Rewriter::rewritePayload(schema::Payload::Builder payload, std::uint64_t address) {
  if (!process_.relocation.movesAnything()) return;
  process_.relocation.words(spanOf(payload.getBytes()), address);
  Bytes keys;
  for (const Key& key : blobKeys(payload.asReader()))
    append(keys, bytesOf(writeBlob(key, process_.trace.blob(key), address)));
  if (!keys.empty()) payload.setBlobs(asData(keys));
}

void Rewriter::rewriteWhole(schema::Payload::Builder payload, const std::function<void(Bytes&)>& change) {
  if (!process_.relocation.movesAnything()) return;
  const Bytes recorded = process_.trace.payload(payload.asReader());
  Bytes bytes = recorded;
  change(bytes);
  if (bytes != recorded) writer_.storePayload(bytes, payload);
}

Key Rewriter::writeBlob(const Key& key, Bytes bytes, std::uint64_t address) {
  if (process_.relocation.words(bytes, address) || !blobs_.contains(key)) return writer_.addBlob(bytes);
  copyBlob(key);
  return key;
}

void Rewriter::copyBlob(const Key& key) {
  if (writer_.findBlob(key)) return;
  if (!blobs_.contains(key)) fail(Status::BadFile, "{} lacks a blob that it names", process_.log.path);
  writer_.copyChunk(process_.trace.file(), blobs_.at(key));
}

}  // namespace rewarp
