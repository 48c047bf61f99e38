#include "recorder/capture/memory/read_guard.h"

#include <sys/mman.h>

#include "recorder/capture/core/signals.h"
#include "recorder/capture/memory/downloads.h"

namespace rewarp {
namespace {

using Seen = schema::Download::Seen;

constexpr greg_t kWriteFault = 2;
constexpr greg_t kTrapFlag = 1 << 8;

ReadGuard* theGuard = nullptr;

// The traps that this thread has asked for, and the pages that are open until then. A handler of the program's may run
// before a trap, and ask for another.
thread_local unsigned dueTraps = 0;
thread_local Range steppedPages;

Range pagesOf(Range bytes) { return {roundDown(bytes.begin, getpagesize()), roundUp(bytes.end, getpagesize())}; }

void protect(Range bytes, int protection) {
  mprotect(pointerTo(pagesOf(bytes).begin), pagesOf(bytes).size(), protection);
}

}  // namespace

void ReadGuard::addBuffer(Range range) {
  const std::lock_guard lock(mutex_);
  buffers_.assign(range, true);
  lowest_ = std::min(lowest_.load(), range.begin);
  highest_ = std::max(highest_.load(), range.end);
}

void ReadGuard::removeBuffer(Range range) {
  const std::lock_guard lock(mutex_);
  release(downloads_, range);
  release(shared_, range);
  buffers_.erase(range);
}

void ReadGuard::guardDownload(Range bytes, Source source) {
  const std::lock_guard lock(mutex_);
  guard(downloads_, bytes, source);
}

void ReadGuard::releaseDownload(Range bytes) {
  const std::lock_guard lock(mutex_);
  release(downloads_, bytes);
}

void ReadGuard::guardShared(Range buffer, Source source) {
  const std::lock_guard lock(mutex_);
  if (shared_.covers(buffer)) return shared_.assign(buffer, source);
  guard(shared_, buffer, source);
}

void ReadGuard::releaseShared(Range buffer) {
  const std::lock_guard lock(mutex_);
  release(shared_, buffer);
}

void ReadGuard::guard(RangeMap<Source>& guarded, Range bytes, Source source) {
  if (!buffers_.covers(bytes)) return;
  if (std::exchange(theGuard, this) == nullptr) HostSync::watchSystemCalls(onSystemCall);
  interceptSignal(SIGSEGV, SEGV_ACCERR, onFault);
  guarded.assign(bytes, source);
  close(bytes);
}

void ReadGuard::release(RangeMap<Source>& guarded, Range bytes) {
  for (const auto& entry : guarded.overlapping(bytes)) open(entry.range.clippedTo(bytes));
  guarded.erase(bytes);
}

void ReadGuard::open(Range bytes) {
  protect(bytes, PROT_READ | PROT_WRITE);
  opened_.add(pagesOf(bytes));
}

void ReadGuard::close(Range pages) {
  const auto isInUse = [&](Range used) { return !used.clippedTo(pagesOf(pages)).empty(); };
  if (std::ranges::any_of(inSystemCalls_, isInUse)) return opened_.add(pages);
  for (const RangeMap<Source>* guarded : {&downloads_, &shared_}) {
    for (const auto& entry : guarded->overlapping(pages)) protect(entry.range.clippedTo(pages), PROT_NONE);
  }
}

void ReadGuard::rearm() {
  const std::lock_guard lock(mutex_);
  const RangeSet opened = std::exchange(opened_, {});
  for (const Range pages : opened.ranges()) close(pages);
}

RangeSet ReadGuard::takeWrittenPages() {
  const std::lock_guard lock(mutex_);
  allowance_ = std::min(allowance_ + thresholds::kFollowedAccessesPerCall, thresholds::kMostFollowedAccesses);
  if (!touched_.empty()) touched_ = {};
  repeats_ = 0;
  return std::exchange(written_, {});
}

std::optional<ReadGuard::Read> ReadGuard::follow(std::uint64_t address, bool writes, Source source,
                                                 ucontext_t& context) {
  const Range page = pagesOf(Range::sized(address, 1));
  const bool isNew = touched_.insert(2 * address + writes).second;
  repeats_ = isNew ? 0 : repeats_ + 1;
  const bool steps =
      allowance_ > 0 && repeats_ < thresholds::kRepeatsOfHostPoll && sigismember(&context.uc_sigmask, SIGTRAP) == 0;
  if (steps) {
    --allowance_;
    interceptSignal(SIGTRAP, TRAP_TRACE, onTrap);
    steppedPages = steppedPages.empty() ? page : steppedPages.widenedTo(page);
    greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
    if ((flags & kTrapFlag) == 0) ++dueTraps;
    flags |= kTrapFlag;
  }
  if (writes || !steps) written_.add(page);
  if (writes) return steps ? std::nullopt : std::optional(Read{source, {page.begin, page.begin}, Seen::PAGE});
  return isNew ? std::optional(Read{source, {address, address}, Seen::ADDRESS}) : std::nullopt;
}

bool ReadGuard::handle(std::uint64_t address, ucontext_t& context) {
  const Call* current = Call::startedOnThisThread();
  const bool isProgram = !InsideRewarp::now() && (current == nullptr || current->depth == 0);
  const bool writes = (context.uc_mcontext.gregs[REG_ERR] & kWriteFault) != 0;
  const InsideRewarp inside;
  const Range page = pagesOf(Range::sized(address, 1));
  std::unique_lock lock(mutex_);
  if (buffers_.overlapping(page).empty()) return false;
  open(page);
  std::optional<Read> read;
  if (const auto* download = downloads_.find(address)) {
    const auto [bytes, source] = *download;
    open(bytes);
    // A callback may read what an earlier download left where a later one will land.
    if (!isProgram || writes || (current != nullptr && current->inCallback)) return true;
    downloads_.erase(bytes);
    read = {source, Range::sized(address, thresholds::kCheckedBytesOfHostRead).clippedTo(bytes), Seen::BYTES};
  } else if (const auto* buffer = shared_.find(address); buffer != nullptr && isProgram) {
    read = follow(address, writes, buffer->value, context);
  } else if (buffer != nullptr) {
    open(buffer->range);
  }
  lock.unlock();
  if (read) record(*read, context.uc_mcontext.gregs[REG_RIP]);
  return true;
}

void ReadGuard::record(const Read& read, std::uint64_t instruction) {
  Recording* recording = Recording::active();
  if (recording == nullptr) return;
  Call& call = Call::ofThisThread(*recording);
  call.thread.beginFault(instruction);
  call.thread.locked([&] {
    const auto [work, node] = read.source;
    if (read.seen == Seen::BYTES)
      return emitDownload(call, work, node, schema::Place::Kind::PINNED, Region::linear(read.bytes), true);
    emitSharedRead(call, work, node, read.bytes.begin, read.seen);
  });
}

bool ReadGuard::onFault(const siginfo_t& info, ucontext_t& context) {
  const std::uint64_t address = addressOf(info.si_addr);
  return address >= roundDown(theGuard->lowest_, getpagesize()) &&
         address < roundUp(theGuard->highest_, getpagesize()) && theGuard->handle(address, context);
}

bool ReadGuard::onTrap(const siginfo_t& /*info*/, ucontext_t& context) {
  if (dueTraps == 0) return false;
  --dueTraps;
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  const InsideRewarp inside;
  const std::lock_guard lock(theGuard->mutex_);
  theGuard->close(std::exchange(steppedPages, {}));
  return true;
}

// The bytes stay open while the call lasts. Of those that it sends, the first counts as read.
void ReadGuard::onSystemCall(std::uint64_t address, std::uint64_t size, BufferUse use) {
  ReadGuard& guard = *theGuard;
  if (address < guard.lowest_ || address >= guard.highest_ || size == 0 || InsideRewarp::now()) return;
  const Range bytes = Range::sized(address, std::min(size, guard.highest_ - address));
  const auto keepErrno = kj::defer([saved = errno] { errno = saved; });
  const auto isBuffer = [&] {
    const InsideRewarp inside;
    const std::lock_guard lock(guard.mutex_);
    return guard.buffers_.find(address) != nullptr;
  };
  if (use == BufferUse::Sends && isBuffer()) {
    [[maybe_unused]] const std::uint8_t first = *pointerTo<volatile std::uint8_t>(address);
  }
  const InsideRewarp inside;
  const std::lock_guard lock(guard.mutex_);
  std::vector<Range>& inUse = guard.inSystemCalls_;
  if (use == BufferUse::Ended) {
    const auto entry = std::ranges::find(inUse, pagesOf(bytes).begin, &Range::begin);
    if (entry != inUse.end()) inUse.erase(entry);
    return;
  }
  inUse.push_back(pagesOf(bytes));
  if (use == BufferUse::Fills) guard.written_.add(pagesOf(bytes));
  for (const auto& buffer : guard.buffers_.overlapping(bytes)) guard.open(buffer.range.clippedTo(bytes));
}

}  // namespace rewarp
