#include "recorder/capture/memory/host_memory.h"

#include "format/base/hash.h"
#include "format/model/thresholds.h"
#include "recorder/capture/core/waits.h"
#include "recorder/capture/memory/downloads.h"

namespace rewarp {
namespace {

using Place = schema::Place::Kind;

constexpr std::uint64_t kHashedBlock = 64 * kKiB;
constexpr std::uint64_t kComparedBlock = 256;

// Cuts `range` at multiples of `block` and hands each run of changed blocks to `found`.
template <class Changed, class Found>
void forEachChangedRun(Range range, std::uint64_t block, Changed changed, Found found) {
  Range run{range.begin, range.begin};
  while (run.end < range.end) {
    const Range piece{run.end, std::min(roundDown(run.end, block) + block, range.end)};
    if (!changed(piece)) {
      if (!run.empty()) found(run);
      run.begin = piece.end;
    }
    run.end = piece.end;
  }
  if (!run.empty()) found(run);
}

// Applies `measure` to each hashed block of `range`, on the pool. The result looks up the block that holds a piece.
template <class Value, class Measure>
auto measureBlocks(Call& call, Range range, Measure measure) {
  const std::uint64_t first = range.begin / kHashedBlock;
  std::vector<Value> values(roundUp(range.end, kHashedBlock) / kHashedBlock - first);
  call.recording.pool.share(values.size(), kHashedBlock, [&](std::uint64_t begin, std::uint64_t end) {
    for (std::uint64_t i = begin; i < end; ++i)
      values[i] = measure(Range::sized((first + i) * kHashedBlock, kHashedBlock).clippedTo(range));
  });
  return [first, values = std::move(values)](Range piece) { return values[piece.begin / kHashedBlock - first]; };
}

bool staysOnDevice(Work::Reader work) {
  if (work.isCollectives()) {
    bool stays = true;
    for (const auto call : work.getCollectives().getCalls())
      stays &= call.getSendPlace() == Place::DEVICE && call.getReceivePlace() == Place::DEVICE;
    return stays;
  }
  if (work.isFill()) return work.getFill().getTo().getKind() == Place::DEVICE;
  return work.isCopy() && work.getCopy().getFrom().getKind() == Place::DEVICE &&
         work.getCopy().getTo().getKind() == Place::DEVICE;
}

std::pair<std::uint64_t, std::uint64_t> wordOf(const DeclaredAccess& store) {
  return {store.region.address, store.region.width};
}

}  // namespace

bool HostMemory::Buffer::differsAt(Range part) {
  return std::memcmp(shadowOf(part).data(), unprotectedPointerTo(part.begin), part.size()) != 0;
}

void HostMemory::pin(Range range, OpId since, Origin origin) {
  unpin(range);
  // A real driver moves managed pages, and protects them itself.
  const bool mayBeWatched = origin == Origin::Allocated || (origin == Origin::Managed && storeLog != nullptr);
  buffers_.assign(range, std::make_shared<Buffer>(Buffer{range, since, mayBeWatched}));
  if (origin == Origin::Managed) managed_.assign(range, true);
  pinnedHull_ = pinnedHull_.widenedTo(range);
  if (range.empty() || mayBePinned_.add(range)) return;
  for (const auto& buffer : buffers_.all()) mayBePinned_.add(buffer.range);
}

void HostMemory::unpin(Range range) {
  buffers_.erase(range);
  managed_.erase(range);
  hashes_.erase(range);
  landing_.erase(range);
  lookedAt_.erase(range);
  readGuard.removeBuffer(range);
}

void HostMemory::forgetContents() {
  hashes_ = {};
  lookedAt_ = {};
  for (const auto& [range, buffer] : buffers_.all()) {
    buffer->shadow.clear();
    if (buffer->watch) buffer->watch->stale = {};
  }
}

void HostMemory::setFreeing(std::uint64_t address, bool freeing) {
  if (const auto* buffer = buffers_.find(address)) buffer->value->freeing = freeing;
}

std::vector<HostMemory::Access> HostMemory::accessesOf(Work::Reader work) const {
  if (staysOnDevice(work)) return {};
  std::vector<Access> accesses;
  std::map<Region, std::vector<std::uint64_t>> shared;
  std::vector<DeclaredAccess> stores;
  const auto share = [&](std::uint64_t address) {
    if (const auto* buffer = bufferAt(address)) shared[Region::linear(buffer->range)].push_back(address);
  };

  if (work.isLaunch()) {
    forEachWord(view(work.getLaunch().getParameters()), share);
    for (const auto& buffer : managed_.all()) shared.try_emplace(Region::linear(buffer.range));
  } else if (work.isSharedChange()) {
    share(work.getSharedChange());
    for (auto& [whole, pointers] : shared) pointers.clear();  // it starts no kernel's slice
  }
  const auto declare = [&](const DeclaredAccess& access) {
    using Mode = DeclaredAccess::Mode;
    if (access.mode == Mode::AtomicWrite) stores.push_back(access);
    if (access.isAtomic()) return share(access.region.address);
    if (access.place != Place::PINNED && access.place != Place::PAGEABLE) return;
    const Use use = access.mode == Mode::Read ? Use::Read : access.mode == Mode::Copied ? Use::Download : Use::Fill;
    accesses.push_back({use, access.region, access.place == Place::PAGEABLE, {}, kNoNode, {}, {access.region.address}});
  };
  forEachDeclaredAccess(work, std::ref(declare));
  for (auto& [whole, pointers] : shared) {
    accesses.push_back({Use::Share, whole, false, {}, kNoNode, {}, std::move(pointers)});
    if (work.isLaunch())
      accesses.back().threads = volumeOf(work.getLaunch().getGrid()) * volumeOf(work.getLaunch().getBlock());
    for (const DeclaredAccess& store : stores) {
      if (whole.span().holds(store.region.address)) accesses.back().stores.push_back(store);
    }
  }
  return accesses;
}

bool HostMemory::touchesHost(Work::Reader work) const { return !accessesOf(work).empty(); }

bool HostMemory::isReachedBy(ByteView parameters) const {
  if (hasManaged() || !mayBePinned_.mayHoldWordOf(parameters)) return hasManaged();
  bool reached = false;
  forEachWord(parameters, [&](std::uint64_t word) { reached |= bufferAt(word) != nullptr; });
  return reached;
}

bool HostMemory::readable(const Access& access) const {
  const Range span = access.region.span();
  if (access.pageable) return true;
  return buffers_.covers(span) && std::ranges::all_of(buffers_.overlapping(span), [&](const auto& buffer) {
           const bool reallocated = access.mark.position != 0 && buffer.value->since > access.mark.position;
           return !buffer.value->freeing && !reallocated;
         });
}

// The work of another thread's unfinished call may be running already.
std::vector<Range> HostMemory::settled(const Call& call, Range range, const Callback* inside) const {
  const auto mayRun = [&](const Access& write) { return inside == nullptr || !write.after.covers(inside->mark); };
  RangeMap<bool> uncommitted;
  for (const auto& [thread, accesses] : entering_) {
    for (const Access& access : accesses) {
      const bool writes = access.use == Use::Download || access.use == Use::Fill;
      if (thread == call.thread.id() || !writes || !mayRun(access) || access.region.span().clippedTo(range).empty())
        continue;
      access.region.forEachRun([&](Range run) { uncommitted.assign(run, true); });
    }
  }
  std::vector<Range> parts = landing_.gaps(range, [&](const AccessPtr& write) { return mayRun(*write); });
  if (uncommitted.empty()) return parts;
  for (const Range part : std::exchange(parts, {})) {
    std::ranges::copy(uncommitted.gaps(part, [](bool) { return true; }), std::back_inserter(parts));
  }
  return parts;
}

bool HostMemory::isBeingShared(const Call& call, const Access& access) const {
  const auto overlaps = [&](const Access& other) {
    return other.use == Use::Share && !other.region.span().clippedTo(access.region.span()).empty();
  };
  return std::ranges::any_of(entering_, [&](const auto& entry) {
    return entry.first != call.thread.id() && std::ranges::any_of(entry.second, overlaps);
  });
}

// While the result lasts, what differs from a shadow is the host's doing.
std::shared_ptr<HostMemory::StoreLog> HostMemory::holdDevice(Call& call) {
  if (storeLog == nullptr) return nullptr;
  std::vector<StoreLog::Update> updates;
  const auto shadowDiffers = [&](Range word, const std::uint8_t* bytes) {
    const auto* buffer = buffers_.find(word.begin);
    if (buffer == nullptr || !buffer->range.contains(word) || buffer->value->shadow.empty()) return false;
    return std::memcmp(&buffer->value->shadow[word.begin - buffer->value->range.begin], bytes, word.size()) != 0;
  };
  const auto takeUpdate = [&](const StoreLog::Update& update) {
    updates.push_back(update);
    updates.back().hasForeignStore |= !update.first.empty() && shadowDiffers(update.word, update.first.data());
  };
  storeLog->pause(takeUpdate, [&](std::uint64_t address, ByteView bytes) {
    const Range stored = Range::sized(address, bytes.size());
    for (const auto& [extent, buffer] : buffers_.overlapping(stored)) {
      const Range part = stored.clippedTo(extent);
      if (buffer->shadow.empty()) continue;
      copyBytes(bytes.subspan(part.begin - address, part.size()), &buffer->shadow[part.begin - buffer->range.begin]);
    }
  });
  std::shared_ptr<StoreLog> held(storeLog, [](StoreLog* device) { device->resume(); });
  for (const StoreLog::Update& update : updates) {
    if (update.hasForeignStore || shadowDiffers(update.word, memoryAt(update.word).data()))
      noteContention(call, update);
  }
  return held;
}

// Whether a change to managed memory would most likely be that of a kernel in flight.
bool HostMemory::leaveAlone(const Access& access) const {
  if (storeLog != nullptr || managed_.find(access.region.address) == nullptr) return false;
  const Buffer& buffer = *buffers_.find(access.region.address)->value;
  const auto inFlight = [&](std::uint64_t pointer) { return buffer.pointersInFlight.contains(pointer); };
  return buffer.sharersInFlight > 0 && std::ranges::all_of(access.pointers, inFlight);
}

// There may be very many pointers, so only those are visited near which something has changed.
void HostMemory::lookBesideOthers(Call& call, const Access& access, const Clock& ended, Look how) {
  if (storeLog != nullptr || !readable(access)) return look(call, access, how);
  Buffer& buffer = *buffers_.find(access.region.address)->value;
  const Range all = access.region.span();
  if (buffer.pointersInFlight.empty() || buffer.shadow.empty())
    return lookBetweenPointers(call, access, all, ended, how);
  const auto mayHaveChanged = [&](Range piece) {
    return (buffer.watch && !buffer.watch->stale.overlapping(piece).empty()) || buffer.differsAt(piece);
  };
  RangeMap<bool> runs;
  forEachChangedRun(all, kComparedBlock, mayHaveChanged, [&](Range run) { runs.assign(run, true); });
  for (const Range unchanged : runs.gaps(all)) {
    noteLook(call, unchanged, how);
    if (buffer.watch) buffer.watch->written.erase(unchanged);
  }
  for (const auto& run : runs.all()) lookBetweenPointers(call, access, run.range, ended, how);
}

// What lies between a pointer and the next is most likely the slice of the kernel that has that pointer. If that kernel
// is not among `ended`, replay could adopt its stores before it makes them, so the slice is left for a later look.
void HostMemory::lookBetweenPointers(Call& call, const Access& access, Range range, const Clock& ended, Look how) {
  const auto& inFlight = buffers_.find(range.begin)->value->pointersInFlight;
  std::map<std::uint64_t, bool> isForeign = {{0, false}};
  auto first = inFlight.upper_bound(range.begin);
  if (first != inFlight.begin()) --first;
  for (; first != inFlight.end() && first->first < range.end; ++first)
    isForeign[first->first] = !ended.covers(first->second.last);
  for (const std::uint64_t pointer : access.pointers) isForeign[pointer] = false;
  isForeign[UINT64_MAX] = true;
  Access slice = access;
  for (auto from = isForeign.begin(); from != isForeign.end();) {
    const auto to = std::find_if(from, isForeign.end(), [](const auto& entry) { return entry.second; });
    if (const Range part = range.clippedTo({from->first, to->first}); !part.empty()) {
      slice.region = Region::linear(part);
      look(call, slice, how);
    }
    from = std::next(to);
  }
}

void HostMemory::look(Call& call, const Access& access, Look how) {
  if (!readable(access)) return;
  const auto lookAt = [&](Range range) {
    for (const Range part : settled(call, range, how.inside)) {
      if (access.pageable) lookByHash(call, part, how);
      for (const auto& [extent, buffer] : buffers_.overlapping(part)) {
        const Range inside = part.clippedTo(extent);
        buffer->shadow.empty() ? lookByHash(call, inside, how) : lookByShadow(call, *buffer, inside, how);
      }
    }
  };
  // The padding between rows is the host's, so it must not pass for something that the device wrote.
  how.silent ? access.region.forEachRun(lookAt) : lookAt(access.region.span());
}

void HostMemory::lookByHash(Call& call, Range range, Look how) {
  const auto hashOf = measureBlocks<std::uint64_t>(call, range, [](Range block) { return hash64(memoryAt(block)); });
  const auto changed = [&](Range piece) {
    const std::uint64_t hash = hashOf(piece);
    const auto* known = hashes_.find(piece.begin);
    if (known != nullptr && known->range == piece && known->value.range == piece && known->value.hash == hash) {
      return false;
    }
    hashes_.assign(piece, {piece, hash});
    return !how.silent;
  };
  forEachChangedRun(range, kHashedBlock, changed, [&](Range run) { emitHostWrite(call, run, memoryAt(run), how); });
  noteLook(call, range, how);
}

void HostMemory::lookByShadow(Call& call, Buffer& buffer, Range range, Look how) {
  if (how.late && buffer.sharersInFlight > 0) return;  // the look after the last of them will find it
  if (buffer.watch) freshen(call, buffer, range, how);
  const auto shadowOf = std::bind_front(&Buffer::shadowOf, &buffer);
  // The long pass is shared among threads, and leaves only the blocks that differ to be looked at closely.
  // Not `bool`, since threads cannot write neighbouring bits of a vector at once.
  const auto blockDiffers = measureBlocks<std::uint8_t>(call, range, std::bind_front(&Buffer::differsAt, &buffer));
  const auto changed = [&](Range piece) { return blockDiffers(piece) != 0 && buffer.differsAt(piece); };
  forEachChangedRun(range, kComparedBlock, changed, [&](Range run) {
    const bool ambiguous = !how.silent && buffer.sharersInFlight > 0;
    Bytes before;
    if (ambiguous) append(before, shadowOf(run));
    call.recording.pool.copy(shadowOf(run).data(), {unprotectedPointerTo(run.begin), run.size()});
    if (ambiguous) {
      if (storeLog == nullptr) creditStreams(buffer, run, before);
      if (std::ranges::equal(before, shadowOf(run))) return;
      call.thread.stage(before);
      call.thread.stage(shadowOf(run));
      emitSharedChange(call, run, how);
    } else if (!how.silent) {
      emitHostWrite(call, run, shadowOf(run), how);
    }
  });
  noteLook(call, range, how);
}

void HostMemory::creditStreams(const Buffer& buffer, Range run, Bytes& before) {
  for (auto at = buffer.storesInFlight.lower_bound({run.begin, 0}); at != buffer.storesInFlight.end(); ++at) {
    const auto [address, size] = at->first;
    if (address + size > run.end) break;
    std::uint64_t value = 0;
    std::memcpy(&value, &buffer.shadow[address - buffer.range.begin], size);
    if (at->second.contains(value)) std::memcpy(&before[address - run.begin], &value, size);
  }
}

void HostMemory::emitHostWrite(Call& call, Range range, ByteView bytes, Look how) {
  call.thread.stage(bytes);
  call.thread.emit([&](auto op) {
    op.setSince(lastSeenUnchanged(range, how));
    op.initHostWrite().setAddress(range.begin);
    op.getHostWrite().setLate(how.late);
  });
}

void HostMemory::emitSharedChange(Call& call, Range range, Look how) {
  const std::uint32_t stream = storeLog != nullptr ? 0 : how.stream;
  Draft<Operation> op;
  op.root().setStream(stream);
  op.root().setSince(lastSeenUnchanged(range, how));
  op.root().initWork().setSharedChange(range.begin);
  const OpId id = call.thread.commit(op);
  if (stream != 0) submitted(call, {stream, id}, kNoNode, op.reader().getWork());
}

void HostMemory::beforeSubmit(Call& call, std::uint32_t stream, Work::Reader work) {
  std::vector<Access> accesses = accessesOf(work);
  // Or what the other thread's kernel stores would enter the trace before that kernel does.
  const auto isFree = [&] {
    return std::ranges::none_of(accesses, [&](const auto& a) { return isBeingShared(call, a); });
  };
  if (!isFree()) {
    if (!call.thread.await(thresholds::kLongestTurnOnStream, isFree))
      call.thread.emit([](auto op) { op.setMissedTurn(); });
    accesses = accessesOf(work);
  }
  const auto still = accesses.empty() ? nullptr : holdDevice(call);
  for (const Access& access : accesses) {
    const Clock after = call.recording.order().streams().beforeNext(stream);
    if (access.use == Use::Read && !leaveAlone(access)) look(call, access, {.stream = stream});
    if (access.use == Use::Share && !leaveAlone(access)) lookBeforeSharing(call, access, after, {.stream = stream});
    entering_[call.thread.id()].emplace_back(access).after = after;
    if (access.use != Use::Share || !readable(access)) continue;
    Buffer& buffer = *buffers_.find(access.region.address)->value;
    if (buffer.shadow.empty()) append(buffer.shadow, memoryAt(buffer.range));
  }
}

void HostMemory::submitted(Call& call, Mark mark, std::int32_t node, Work::Reader work) {
  if (!work.isSharedChange()) endCall(call);
  for (Access& described : accessesOf(work)) {
    described.mark = mark;
    described.node = node;
    described.after = call.recording.order().streams().ofStream(mark.stream);
    const AccessPtr access = std::make_shared<Access>(std::move(described));
    pending_[mark.stream].push_back(access);
    if (access->use == Use::Share) {
      Buffer& buffer = *buffers_.find(access->region.address)->value;
      ++buffer.sharersInFlight;
      if (buffer.watch) std::ranges::for_each(nearPointers(*access), [&](Range part) { buffer.watch->near.add(part); });
      if (call.recording.options().hostReads && !work.isSharedChange())
        readGuard.guardShared(buffer.range, {mark.position, node});
      for (const DeclaredAccess& store : access->stores) buffer.storesInFlight[wordOf(store)].insert(store.value);
      for (const std::uint64_t pointer : access->pointers) {
        buffer.pointersInFlight[pointer] = {buffer.pointersInFlight[pointer].count + 1, mark};
      }
    } else if (access->use == Use::Read) {
      if (storeLog != nullptr) watchUpload(call, access);
    } else {
      const bool guarded = call.recording.options().hostReads && access->use == Use::Download;
      access->region.forEachRun([&](Range run) {
        landing_.assign(run, access);
        guarded ? readGuard.guardDownload(run, {mark.position, node}) : readGuard.releaseDownload(run);
      });
    }
  }
}

void HostMemory::forgetWrite(const AccessPtr& access) {
  for (const auto& write : landing_.overlapping(access->region.span())) {
    if (write.value != access) continue;
    landing_.erase(write.range);
    readGuard.releaseDownload(write.range);
  }
}

void HostMemory::takeBack(Mark mark) {
  std::erase_if(pending_[mark.stream], [&](const AccessPtr& access) {
    if (access->mark == mark) forgetWrite(access);
    return access->mark == mark;
  });
}

std::vector<HostMemory::AccessPtr> HostMemory::takeDone(const StreamOrder& order, const Callback* inside) {
  std::vector<AccessPtr> done;
  for (auto& [stream, queue] : pending_) {
    for (; !queue.empty() && order.isDone(queue.front()->mark); queue.pop_front()) done.push_back(queue.front());
    if (inside == nullptr || !inside->ancestors || stream != inside->mark.stream) continue;
    const auto launchEnd =
        std::ranges::find_if(queue, [&](const AccessPtr& next) { return next->mark != inside->mark; });
    const auto rest = std::stable_partition(
        queue.begin(), launchEnd, [&](const AccessPtr& access) { return inside->ancestors->at(access->node); });
    done.insert(done.end(), queue.begin(), rest);
    queue.erase(queue.begin(), rest);
  }
  std::erase_if(pending_, [](const auto& entry) { return entry.second.empty(); });
  std::ranges::stable_sort(done, {}, [](const AccessPtr& access) { return access->mark.position; });
  return done;
}

void HostMemory::check(Call& call, const Access& access, const Callback* inside) {
  bool stable = readable(access);
  access.region.forEachRun([&](Range run) { stable = stable && settled(call, run, inside) == std::vector{run}; });
  if (!stable) return;
  emitDownload(call, access.mark.position, access.node, access.pageable ? Place::PAGEABLE : Place::PINNED,
               access.region);
}

void HostMemory::endWait(Call& call) {
  const HostWait wait = *call.recording.order().openWaitOf(call.thread.id());
  if (call.result != CUDA_SUCCESS || !wait.isProof) return commitReturn(call);
  learnDone(call, wait.proven(), [&] { commitReturn(call); });
}

void HostMemory::learnDone(Call& call, const Clock& clock, const std::function<void()>& announce,
                           const Callback* inside) {
  call.recording.order().retire(clock);
  call.waited = true;
  if (inside != nullptr) ++openCallbacks_;
  const std::vector<AccessPtr> done = takeDone(call.recording.order().streams(), inside);
  const auto still = done.empty() ? nullptr : holdDevice(call);
  std::erase_if(uploads_, [&](const WatchedUpload& upload) { return std::ranges::count(done, upload.read) > 0; });
  // A loop uses the same bytes many times between two syncs; only its last use can still be seen.
  std::map<std::pair<Use, Region>, const Access*> last;
  for (const AccessPtr& access : done) last[{access->use, access->region}] = access.get();
  const auto forEachLast = [&](Use use, auto visit) {
    for (const AccessPtr& access : done) {
      if (access->use == use && last[{use, access->region}] == access.get()) visit(*access);
    }
  };

  forEachLast(Use::Read, [&](const Access& read) {
    if (!read.pageable && !isBeingShared(call, read)) look(call, read, {.late = true});
  });
  announce();

  for (const AccessPtr& access : done) {
    if (access->use == Use::Download || access->use == Use::Fill) forgetWrite(access);
  }
  forEachLast(Use::Fill, [&](const Access& fill) { look(call, fill, {.silent = true, .inside = inside}); });
  forEachLast(Use::Download, [&](const Access& download) {
    look(call, download, {.silent = true, .inside = inside});
    check(call, download, inside);
  });

  for (const AccessPtr& access : done) {
    if (access->use == Use::Share) endShare(call, *access, inside);
  }
}

void HostMemory::endShare(Call& call, const Access& access, const Callback* inside) {
  const auto* entry = buffers_.find(access.region.address);
  if (entry == nullptr || entry->value->since > access.mark.position) return;
  Buffer& buffer = *entry->value;
  for (const std::uint64_t pointer : access.pointers) {
    if (--buffer.pointersInFlight[pointer].count == 0) buffer.pointersInFlight.erase(pointer);
  }
  // Managed memory may have other sharers for good, and the host may now overwrite this one's results.
  const bool handedBack = managed_.find(access.region.address) != nullptr && !leaveAlone(access);
  const bool last = buffer.sharersInFlight == 1 && !isBeingShared(call, access);
  if (last) {
    lookAfterSharing(call, access, buffer, inside);
  } else if (handedBack && storeLog == nullptr) {
    lookBesideOthers(call, access, {}, {.inside = inside});
  }
  if (--buffer.sharersInFlight == 0 && call.recording.options().hostReads) readGuard.releaseShared(buffer.range);
  for (const DeclaredAccess& store : access.stores) {
    std::multiset<std::uint64_t>& values = buffer.storesInFlight[wordOf(store)];
    values.extract(store.value);
    if (values.empty()) buffer.storesInFlight.erase(wordOf(store));
  }
}

void HostMemory::afterCallback(Call& call, const Callback& callback) {
  --openCallbacks_;
  const auto still = holdDevice(call);
  std::set<Region> seen;
  const auto lookIfBehind = [&](const Access& access) {
    const bool reads = access.use == Use::Read || access.use == Use::Share;
    if (!reads || !access.after.covers(callback.mark) || !seen.insert(access.region).second) return;
    look(call, access, {.inside = &callback});
  };
  for (const auto& [stream, queue] : pending_) {
    for (const AccessPtr& access : queue) lookIfBehind(*access);
  }
  for (const auto& [thread, accesses] : entering_) std::ranges::for_each(accesses, lookIfBehind);
}

}  // namespace rewarp
